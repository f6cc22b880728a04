/* One team's part of a crowd's step, in a backend's vectors. See crowd.h. */
#ifndef QL_TEAMS_H
#define QL_TEAMS_H
#include "crowd.h"

#include "../core/step.h"

INLINE const uint8_t *mask_at(const struct context *context, const struct sitting *sitting,
                              uint32_t place)
{
    return mask_of(sitting->seats[place / sitting->members].record) +
           (size_t)(place % sitting->members) * context->is.actions;
}

/* Gives the lane the variables that the environment has just shown its player. */
INLINE void copy_variables(const struct context *context, const struct sitting *sitting,
                           struct pack *pack, int lane, uint32_t place)
{
    size_t members = sitting->members, dimensions = context->job->features.tiles.dimensions;
    const float *own = sitting->variables + place / members * dimensions * members + place % members;
    for (size_t d = 0; d < dimensions; d++)
        pack->tiles->observation[d].at[lane] = own[d * members];
}

INLINE void hand_over(const struct context *context, const struct team *team,
                      const struct sitting *sitting, struct pack *pack, uint32_t first,
                      unsigned live)
{
    struct exchange *exchange = pack->exchange;
    const uint32_t *places = team->places + first;
    if (team->whole) {
        copy_bytes(&exchange->next, sitting->next + first, sizeof exchange->next);
        copy_bytes(exchange->rewards, sitting->rewards + first, sizeof *exchange->rewards);
    } else {
        exchange->next.all = bits_of(gather((const float *)sitting->next, places));
        exchange->rewards->all = gather(sitting->rewards, places);
    }
    for (unsigned lane = 0; tiled(context) && lane < live; lane++)
        copy_variables(context, sitting, pack, (int)lane, places[lane]);
    for (unsigned lane = 0; uses(context, QL_CHANGING_MASKS) && lane < live; lane++)
        exchange->masks[lane] = mask_at(context, sitting, places[lane]);
}

/* The first of a run's players to come here starts its next episode, if this one is over. */
INLINE void handle_player(const struct context *context, struct sitting *sitting, struct pack *pack,
                          int i, struct lane *lane, uint32_t place)
{
    uint32_t number = place / sitting->members, round = sitting->round;
    struct seat *seat = &sitting->seats[number];
    if (seat->examined != round) {
        uint64_t age = lane->steps_at_round_0 + round - lane->run->episode_start;
        seat->examined = round;
        seat->restarted = pack->next.at[i] & QL_TERMINATED || pack->truncated.at[i] ||
                          age >= cap_of(context, lane->run);
        if (seat->restarted && !seat->record[QL_FAILURE]) {
            sitting->actions[number * sitting->members] = QL_NO_ACTION;
            ql_step_seat(sitting, number);
        }
        sitting->finished |= seat->record[QL_FAILURE] != 0;
    }
    if (seat->restarted && !seat->record[QL_FAILURE]) {
        uint32_t state = sitting->next[place] < context->job->features.slots ? sitting->next[place] : 0;
        pack->state.at[i] = state;
        pack->row.at[i] = pack->base.at[i] + state * context->is.actions;
        if (tiled(context))
            copy_variables(context, sitting, pack, i, place), find_rows(context, pack);
        if (uses(context, QL_CHANGING_MASKS))
            note_mask(context, pack, i, mask_at(context, sitting, place), false);
    }
    sitting->finished |= !handle_events(context, pack, i, lane, sitting->stop, round);
}

INLINE void load_team(const struct context *context, const struct team *team,
                      const struct sitting *sitting)
{
    struct pack *packs = team->packs;
    struct lane *lanes = team->lanes;
    for (uint32_t j = 0; j < team->size; j++) {
        struct pack *pack = &packs[j / WIDTH];
        int i = (int)(j % WIDTH);
        if (i == 0) {
            pack->exchange = (struct exchange *)team->exchanges + j / WIDTH % PACKS;
            if (tiled(context))
                pack->tiles = ready((struct tile_rows *)team->tiles + j / WIDTH);
        }
        uint32_t members = sitting->members, place = team->places[j];
        uint64_t row = sitting->seats[place / members].index * members + place % members;
        load_lane(context, pack, i, &lanes[j], &team->job->learner.runs[row], sitting->stop,
                  sitting->round);
        make_ready(context, pack, i, &lanes[j], sitting->round);
        team->due[j / LANES] = 1; /* They have yet to choose. */
    }
}

/* Takes the players from `first` on through a phase of the step. Choosing an action changes nothing,
 * so players without an event choose their next as soon as they have learned, from a warm cache. */
INLINE void work_on_lanes(const struct context *context, struct team *team, struct sitting *sitting,
                          enum phase phase, uint32_t first, unsigned live)
{
    struct pack *packs = (struct pack *)team->packs + first / WIDTH;
    const struct lane *lanes = (struct lane *)team->lanes + first;
    words joint[PACKS] = ZEROS;
    uint64_t *due = &team->due[first / LANES];
    if (phase == LEARN) {
        uint64_t events = 0;
        for (unsigned p = 0; p < packs_for(live); p++)
            hand_over(context, team, sitting, &packs[p], first + p * WIDTH, live_in(p, live));
        receive(context, NULL, joint, packs, lanes, live, sitting->round, &events);
        uint64_t stale = learn(context, joint, packs, lanes, live, sitting->round);
        for (; keeps_greedy(context) && stale; stale &= stale - 1)
            refresh_greedy(context, LANE_OF(0, LOWEST(stale)), sitting->round);
        *due = among_live(events, live);
    }
    if ((phase == MOVE) != (*due || uses(context, QL_OWN_CHOICE)))
        return;
    move(context, NULL, joint, packs, lanes, live, sitting->round);
    for (unsigned p = 0; p < packs_for(live); p++) {
        const words *action = &packs[p].exchange->action;
        if (team->whole)
            copy_bytes(sitting->actions + first + p * WIDTH, action, sizeof *action);
        else
            for (unsigned i = 0; i < live_in(p, live); i++)
                sitting->actions[team->places[first + p * WIDTH + i]] = action->at[i];
    }
}

INLINE void work_as_team(struct team *team, struct sitting *sitting, enum phase phase,
                         struct ql_configuration compiled, vf *row)
{
    struct context own = context_of(team->job, compiled, sitting->first_row, row), *context = &own;
    struct pack *packs = team->packs;
    struct lane *lanes = team->lanes;
    if (phase == LOAD) {
        load_team(context, team, sitting);
    } else if (phase == STORE) {
        for (uint32_t j = 0; j < team->size; j++)
            store_lane(context, &packs[j / WIDTH], (int)(j % WIDTH), &lanes[j], sitting->round);
    } else if (phase == EVENTS) {
        for (uint32_t first = 0; first < team->size; first += LANES)
            for (uint64_t due = team->due[first / LANES]; due; due &= due - 1) {
                uint32_t j = first + LOWEST(due);
                handle_player(context, sitting, &packs[j / WIDTH], (int)(j % WIDTH), &lanes[j],
                              team->places[j]);
            }
    } else {
        for (uint32_t first = 0; first < team->size; first += LANES)
            if (compiled.actions != ANY && team->size - first >= LANES)
                work_on_lanes(context, team, sitting, phase, first, LANES);
            else
                work_on_lanes(context, team, sitting, phase, first,
                              (unsigned)least(team->size - first, LANES));
    }
}

#endif
