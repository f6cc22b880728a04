/* Playing given policies. Several episodes take their steps in turn, so that none waits for its own
 * last one. */
#include "play.h"

#include "calls.h"
#include "clock.h"

#include "../core/scalar.h"

#include "../environments/table.h"
#include "../learners/prediction.h"

/* A step's generator starts this far past the last step's. */
#define NEXT_STEP 0xD1B54A32D192ED03u

/* The environment draws from the stream itself, and each player from a stream that is apart. */
INLINE uint32_t players_draw(const struct ql_episode *episode, uint32_t player)
{
    return (uint32_t)(split_mix(~episode->stream, player) >> 32);
}

INLINE int32_t best_allowed(const float *row, uint32_t actions, const uint8_t *mask)
{
    int32_t best = -1;
    float most = -INFINITE;
    for (uint32_t a = 0; a < actions; a++) {
        bool better = (!mask || mask[a]) & (row[a] > most || best < 0);
        best = better ? (int32_t)a : best;
        most = better ? row[a] : most;
    }
    return best;
}

static const float *tiled_values(const struct ql_policy *policy, const float *weights,
                                 uint32_t actions, const float *variables, float *sums)
{
    words rows[QL_MAX_TILINGS];
    find_tiles(&policy->tiles, actions, (const floats *)variables, 0, rows);
    for (uint32_t a = 0; a < actions; a++) {
        float sum = 0;
        for (uint32_t k = 0; k < policy->tiles.tilings; k++)
            sum += weights[rows[k].all + a];
        sums[a] = sum;
    }
    return sums;
}

INLINE int32_t choose_action(const struct ql_match *match, struct ql_lanes *lanes, uint32_t lane,
                             uint32_t player, const uint8_t *mask)
{
    const struct ql_policy *policy = &match->policies[player];
    const struct ql_episode *episode = &lanes->episodes[lane];
    uint32_t actions = match->choices, slot = policy->slots > 1 ? episode->state : 0;
    uint64_t run = policy->by_run ? episode->run : 0, cells = (uint64_t)policy->slots * actions;
    float variables[QL_MAX_DIMENSIONS];
    for (uint32_t d = 0; UNLIKELY(d < match->dimensions); d++)
        variables[d] = lanes->variables[d][lane];
    lanes->unknown_steps += policy->unknown && policy->unknown[slot];

    if (policy->code)
        return ((ql_policy_code *)(uintptr_t)policy->code)(
            lanes->records[lane], episode->state, variables, mask, players_draw(episode, player));
    if (policy->chances) {
        struct ql_prediction given = {policy->chances + run * cells, actions, actions};
        if (given.policy[(uint64_t)slot * actions] < 0)
            return -1;
        return (int32_t)given_action(&given, slot, mask, players_draw(episode, player));
    }
    if (policy->actions) {
        if (policy->horizon && episode->step >= policy->horizon)
            return -1;
        uint64_t row = policy->horizon ? episode->step : run;
        int32_t action = policy->actions[row * policy->slots + slot];
        if (action < 0 || !mask || mask[action] || !policy->values)
            return action;
    }
    const float *table = policy->values + run * cells;
    if (policy->tiles.tilings)
        return best_allowed(tiled_values(policy, table, actions, variables, lanes->scratch),
                            actions, mask);
    return best_allowed(table + (uint64_t)slot * actions, actions, mask);
}

/* Returns whether the player has an action that is allowed. */
INLINE bool take_action(const struct ql_match *match, struct ql_lanes *lanes, uint32_t lane,
                        uint32_t player, uint32_t *into)
{
    const struct ql_episode *episode = &lanes->episodes[lane];
    const uint8_t *mask = NULL;
    if (match->environment.masked_records)
        mask = mask_of(lanes->records[lane]);
    else if (match->mask)
        mask = match->mask + episode->first_pair + (uint64_t)episode->state * match->choices;
    uint32_t count = match->games ? match->games[player].own_actions : match->choices;
    int32_t action = choose_action(match, lanes, lane, player, mask);
    *into = (uint32_t)action;
    if (*into < count && (!mask || mask[action]))
        return true;
    lanes->failed_lane = lane, lanes->failed_player = player, lanes->refused_action = action;
    return false;
}

INLINE struct ql_outcome table_step(const struct ql_table *table, uint32_t pair, uint64_t stream)
{
    if (table->shared == 1)
        return table->outcomes[pair];
    uint32_t random = (uint32_t)(split_mix(stream, 0) >> 32), which = 0;
    if (!table->shared)
        return table->outcomes[guided_outcome(table, pair, random)];
    UNROLL(3)
    for (uint32_t k = 0; k < QL_MAX_SHARED - 1; k++)
        which += (int32_t)random > table->shared_bounds[k];
    return table->outcomes[pair * table->shared + which];
}

static float noise_of(float deviation, uint64_t stream)
{
    uint64_t halves[2] = {split_mix(stream, 1), split_mix(stream, 2) | 1};
    uint32_t random[4] = {(uint32_t)halves[0], (uint32_t)(halves[0] >> 32), (uint32_t)halves[1],
                          (uint32_t)(halves[1] >> 32)};
    return (float)(deviation * ql_normal(random));
}

static void trace(const struct ql_match *match, struct ql_lanes *lanes, uint32_t next,
                  uint32_t mover, const float *rewards, const uint32_t *actions)
{
    uint32_t players = match->environment.players;
    uint64_t *entry = lanes->trace + lanes->traced;
    struct ql_entry head = {lanes->episodes[0].step, next, mover};
    copy_bytes(entry, &head, sizeof head);
    char *rest = (char *)entry + sizeof head;
    copy_bytes(rest, rewards, 4 * players);
    copy_bytes(rest + 4 * players, actions, 4 * players);
    for (uint32_t d = 0; d < match->dimensions; d++)
        copy_bytes(rest + 8 * players + 4 * d, lanes->variables[d], 4);
    lanes->traced += lanes->entry_words;
    for (uint32_t k = 0; k < lanes->kept_words; k++)
        lanes->trace[lanes->traced - lanes->kept_words + k] =
            lanes->records[0][lanes->first_kept_word + k];
}

/* A state that is out of range counts as state 0, as in training. */
INLINE uint32_t state_in(const struct ql_match *match, uint32_t next)
{
    return next < match->states ? next : 0;
}

/* Starts the next item in the lane. Returns QL_GO_ON if it has. */
static int begin(struct ql_match *match, struct ql_lanes *lanes, uint32_t lane)
{
    if (lanes->next == lanes->end) {
        uint64_t first = __atomic_fetch_add(&match->next, match->claim, __ATOMIC_RELAXED);
        if (first >= match->end)
            return QL_ALL_PLAYED;
        lanes->next = first, lanes->end = least(first + match->claim, match->end);
    }
    const struct ql_environment *environment = &match->environment;
    struct ql_episode *episode = &lanes->episodes[lane];
    uint64_t item = lanes->next++, run = item < match->episodes ? 0 : item / match->episodes;
    uint64_t number = match->first_episode + item - run * match->episodes;
    uint32_t problem = environment->problem_index ? environment->problem_index[run] : 0;
    episode->item = item, episode->run = run, episode->step = 0;
    episode->stream = split_mix(match->keys[run], number);
    episode->first_pair = problem * match->states * match->choices;
    episode->returns[0] = 0;
    for (uint32_t k = 1; k < environment->players; k++)
        episode->returns[k] = 0;
    if (match->plain)
        episode->actions = match->policies->actions + match->policies->by_run * run * match->states;

    if (match->kind == QL_COMPILED) {
        uint64_t *record = lanes->records[lane];
        uint32_t action = QL_NO_ACTION, next = 0;
        float rewards[QL_MAX_AGENTS];
        if (number == 0)
            copy_bytes(record, match->first_record, 8 * (size_t)environment->record_words);
        record[QL_GENERATOR] = episode->stream;
        call_environment(environment->code, 1, match->dimensions ? QL_LANES : 0, &record, &action,
                         rewards, &next, &lanes->variables[0][lane]);
        episode->state = state_in(match, next);
        if (record[QL_FAILURE])
            return lanes->failed_lane = lane, QL_ENVIRONMENT_FAILED;
    } else if (match->first_states) {
        episode->state = match->first_states[run];
    } else {
        const struct ql_table *table = &environment->table;
        const struct ql_starts *starts = table->starts + problem;
        uint32_t place = 0;
        if (starts->count > 1) {
            uint32_t draw = (uint32_t)(split_mix(episode->stream, 0) >> 32);
            place = starts->uniform
                        ? scale_word(draw, starts->count)
                        : search(table->start_bounds + starts->first, starts->count, draw);
        }
        episode->state = table->start_states[starts->first + place];
    }
    if (lanes->trace) {
        float rewards[QL_MAX_AGENTS] = {0};
        uint32_t actions[QL_MAX_AGENTS] = {0};
        trace(match, lanes, episode->state, 0, rewards, actions);
    }
    return QL_GO_ON;
}

/* Keeps the lane's episode, and starts another. If none is left, the last lane moves to this one. */
static int finish(struct ql_match *match, struct ql_lanes *lanes, uint32_t lane, uint32_t next)
{
    struct ql_episode *episode = &lanes->episodes[lane];
    uint32_t players = match->environment.players;
    for (uint32_t k = 0; k < players; k++)
        match->returns[episode->item * players + k] = episode->returns[k];
    match->lengths[episode->item] = episode->step;
    match->last[episode->item] = next;
    int status = begin(match, lanes, lane);
    if (status != QL_ALL_PLAYED)
        return status;
    uint32_t last = --lanes->live;
    uint64_t *record = lanes->records[lane];
    *episode = lanes->episodes[last];
    lanes->records[lane] = lanes->records[last], lanes->records[last] = record;
    for (uint32_t d = 0; d < match->dimensions; d++)
        lanes->variables[d][lane] = lanes->variables[d][last];
    return QL_GO_ON;
}

/* Takes a step in every lane, `rounds` times. A game and a trace have one lane. */
INLINE int play_rounds(struct ql_match *match, struct ql_lanes *lanes, uint32_t rounds,
                       uint32_t kind, bool plain)
{
    const struct ql_environment environment = match->environment;
    const uint32_t players = plain ? 1 : environment.players, choices = match->choices;
    const uint64_t uncounted = match->uncounted;
    uint32_t actions[QL_MAX_AGENTS] = {0}, next[QL_LANES] = {0}, mover = 0;
    float rewards[QL_MAX_AGENTS] = {0};
    for (uint32_t live; rounds > 0 && (live = lanes->live) > 0; rounds--) {
        if (!plain && lanes->trace && lanes->traced + 2 * lanes->entry_words > lanes->trace_room)
            return QL_ALL_PLAYED;
        if (kind == QL_COMPILED) {
            if (players > 1)
                mover = (uint32_t)(lanes->records[0][environment.player_word] % players);
            for (uint32_t i = 0; i < live; i++) {
                struct ql_episode *episode = &lanes->episodes[i];
                lanes->records[i][QL_GENERATOR] = episode->stream += NEXT_STEP;
                if (plain)
                    actions[i] = (uint32_t)episode->actions[episode->state];
                else if (!take_action(match, lanes, i, mover, actions + i))
                    return QL_POLICY_FAILED;
            }
            call_environment(environment.code, live, match->dimensions ? QL_LANES : 0,
                             lanes->records, actions, rewards, next, lanes->variables[0]);
        }
        for (uint32_t i = live; i-- > 0;) {
            struct ql_episode *episode = &lanes->episodes[i];
            struct ql_outcome outcome = {next[i], rewards[i]};
            bool truncated = false;
            if (kind == QL_COMPILED) {
                if (UNLIKELY(lanes->records[i][QL_FAILURE]))
                    return lanes->failed_lane = i, QL_ENVIRONMENT_FAILED;
                truncated =
                    !plain && match->truncated_word && lanes->records[i][match->truncated_word];
            } else if (kind == QL_TABLE) {
                uint64_t stream = episode->stream += NEXT_STEP;
                if (!plain && !take_action(match, lanes, i, 0, actions))
                    return QL_POLICY_FAILED;
                uint32_t pair = episode->first_pair + episode->state * choices +
                                (plain ? (uint32_t)episode->actions[episode->state] : *actions);
                outcome = table_step(&environment.table, pair, stream);
                if (!plain && environment.table.noise && environment.table.noise[pair] > 0)
                    outcome.reward += noise_of(environment.table.noise[pair], stream);
            } else {
                uint32_t joint = 0, joints = match->games->joint_actions;
                episode->stream += NEXT_STEP;
                for (uint32_t k = 0; k < players; k++) {
                    if (!take_action(match, lanes, i, k, actions + k))
                        return QL_POLICY_FAILED;
                    joint += actions[k] * match->games[k].stride;
                }
                for (uint32_t k = 0; k < players; k++)
                    rewards[k] = match->games[k].payoffs[joint];
                outcome.next = (uint32_t)(((uint64_t)episode->state * joints + joint) % match->states);
                outcome.reward = rewards[0];
            }

            episode->state = kind == QL_COMPILED ? state_in(match, outcome.next) : outcome.next;
            episode->returns[0] += outcome.reward;
            for (uint32_t k = 1; k < players; k++)
                episode->returns[k] += rewards[k];
            uint64_t step = ++episode->step;
            for (uint32_t k = 0; UNLIKELY(step == uncounted) && k < players; k++)
                episode->returns[k] = 0;
            if (!plain && lanes->trace)
                rewards[0] = outcome.reward, trace(match, lanes, outcome.next, mover, rewards, actions);
            if (UNLIKELY(outcome.next & QL_TERMINATED || step >= environment.cap || truncated)) {
                int status = finish(match, lanes, i, outcome.next);
                if (status != QL_GO_ON)
                    return status;
            }
        }
    }
    return QL_GO_ON;
}

static int play_some(struct ql_match *match, struct ql_lanes *lanes, uint32_t rounds)
{
    bool plain = match->plain && !lanes->trace;
    if (match->kind == QL_TABLE)
        return plain ? play_rounds(match, lanes, rounds, QL_TABLE, true)
                     : play_rounds(match, lanes, rounds, QL_TABLE, false);
    if (match->kind == QL_COMPILED)
        return plain ? play_rounds(match, lanes, rounds, QL_COMPILED, true)
                     : play_rounds(match, lanes, rounds, QL_COMPILED, false);
    return play_rounds(match, lanes, rounds, QL_REPEATED, false);
}

int ql_play(struct ql_match *match, struct ql_lanes *lanes, double seconds)
{
    struct slice slice = {now(), seconds};
    while (lanes->live < lanes->width) {
        int status = begin(match, lanes, lanes->live);
        if (status == QL_ALL_PLAYED)
            break;
        if (status != QL_GO_ON)
            return status;
        lanes->live++;
    }
    uint32_t rounds = 1 + (uint32_t)((1 << 16) / (match->step_cost * lanes->width));
    while (lanes->live) {
        int status = play_some(match, lanes, rounds);
        if (status < QL_GO_ON)
            return status;
        if (status == QL_ALL_PLAYED || slice_over(slice)) /* The former means a full trace here. */
            break;
    }
    return lanes->live ? QL_GO_ON : QL_ALL_PLAYED;
}
