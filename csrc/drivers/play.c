/* Playing given policies. Several episodes take their steps in turn, so that none waits for its own
 * last one. */
#include "play.h"

#include "calls.h"
#include "clock.h"
#include "episodes.h"

#include "../core/scalar.h"

#include "../environments/table.h"
#include "../features/sparse.h"
#include "../learners/prediction.h"

/* The environment draws from the stream itself, and each player from a stream that is apart. */
INLINE uint32_t players_draw(const struct ql_episode *episode, uint32_t player)
{
    return (uint32_t)(split_mix(~episode->stream, player) >> 32);
}

static const float *tiled_values(const struct ql_policy *policy, const float *weights,
                                 uint32_t actions, const float *variables, float *sums)
{
    words rows[QL_MAX_TILINGS];
    find_tiles(&policy->tiles, policy->tiles.tilings, actions, (const floats *)variables, 0, rows);
    for (uint32_t a = 0; a < actions; a++) {
        float sum = 0;
        for (uint32_t k = 0; k < policy->tiles.tilings; k++)
            sum += weights[rows[k].all + a];
        sums[a] = sum;
    }
    return sums;
}

INLINE uint64_t *key_in(const struct ql_match *match, const struct ql_lanes *lanes, uint32_t column)
{
    return (uint64_t *)(void *)lanes->variables + (size_t)column * match->key_words;
}

/* `column` is where the player's variables lie. */
INLINE int32_t choose_action(const struct ql_match *match, struct ql_lanes *lanes, uint32_t lane,
                             uint32_t player, uint32_t state, uint32_t column, const uint8_t *mask)
{
    const struct ql_policy *policy = &match->policies[player * match->policy_stride];
    const struct ql_episode *episode = &lanes->episodes[lane];
    uint32_t actions = match->choices, slot = policy->slots > 1 ? state : 0;
    uint64_t row = (policy->by_run ? episode->run : 0) * policy->members;
    row += policy->members > 1 ? player : 0;
    float variables[QL_MAX_DIMENSIONS];
    for (uint32_t d = 0; UNLIKELY(d < match->dimensions); d++)
        variables[d] = lanes->variables[(size_t)d * lanes->columns + column];
    if (policy->index.bucket_count) {
        struct ql_index own = row_of_index(policy->index, policy->slots, row);
        uint64_t number = state;
        const uint64_t *key = own.packed ? key_in(match, lanes, column) : &number;
        slot = slot_of(&own, policy->slots, key, probe_for(&own, key), false);
        lanes->unknown_steps += slot == policy->slots - 1;
    }
    lanes->unknown_steps += policy->unknown && policy->unknown[slot];

    if (policy->code)
        return ((ql_policy_code *)(uintptr_t)policy->code)(
            lanes->records[lane], state, variables, mask, players_draw(episode, player), player);
    if (policy->chances) {
        const float *own = policy->chances + (row * policy->slots + slot) * actions;
        struct ql_prediction given = {own, actions, 0};
        if (*own >= 0)
            return (int32_t)given_action(&given, 0, mask, players_draw(episode, player));
        if (*own > -2)
            return -1;
    }
    if (policy->actions) {
        if (policy->horizon && episode->step >= policy->horizon)
            return -1;
        int32_t action = policy->actions[(policy->horizon ? episode->step : row) * policy->slots + slot];
        if (action < 0 || !mask || mask[action] || !policy->values)
            return action;
    }
    const float *table = policy->values + row * policy->slots * actions;
    if (policy->tiles.tilings)
        return best_allowed(tiled_values(policy, table, actions, variables, lanes->scratch),
                            actions, mask);
    return best_allowed(table + (uint64_t)slot * actions, actions, mask);
}

/* Sets the column's action, and returns whether the player has one that is allowed. */
INLINE bool take_action(const struct ql_match *match, struct ql_lanes *lanes, uint32_t lane,
                        uint32_t player, uint32_t state, uint32_t column)
{
    const uint8_t *mask = NULL;
    uint64_t choices = match->choices;
    if (match->environment.masked_records)
        mask = mask_of(lanes->records[lane]) + match->together * player * choices;
    else if (match->mask)
        mask = match->mask + lanes->episodes[lane].first_pair +
               ((uint64_t)player * match->states + state) * choices;
    uint32_t count = match->games ? match->games[player].own_actions : match->choices;
    int32_t action = choose_action(match, lanes, lane, player, state, column, mask);
    if ((lanes->actions[column] = (uint32_t)action) < count && (!mask || mask[action]))
        return true;
    lanes->failed_lane = lane, lanes->failed_player = player, lanes->refused_action = action;
    lanes->seen[column] = state;
    return false;
}

INLINE uint32_t outcome_of(const struct ql_table *table, uint32_t pair, uint64_t stream)
{
    if (table->shared == 1)
        return pair;
    uint32_t random = (uint32_t)(split_mix(stream, 0) >> 32);
    return table->shared ? shared_outcome(table, pair, random) : guided_outcome(table, pair, random);
}

static float noise_of(float deviation, uint64_t stream)
{
    uint64_t halves[2] = {split_mix(stream, 1), split_mix(stream, 2) | 1};
    uint32_t random[4] = {(uint32_t)halves[0], (uint32_t)(halves[0] >> 32), (uint32_t)halves[1],
                          (uint32_t)(halves[1] >> 32)};
    return (float)(deviation * ql_normal(random));
}

static void trace(const struct ql_match *match, struct ql_lanes *lanes, uint32_t next,
                  uint32_t mover)
{
    size_t players = match->environment.players;
    uint64_t *entry = lanes->trace + lanes->traced;
    struct ql_entry head = {lanes->episodes[0].step, next & ~(uint32_t)QL_TRUNCATED, mover};
    copy_bytes(entry, &head, sizeof head);
    char *rest = (char *)entry + sizeof head;
    copy_bytes(rest, lanes->rewards, 4 * players);
    copy_bytes(rest + 4 * players, lanes->actions, 4 * players);
    for (size_t d = 0; d < match->dimensions; d++)
        copy_bytes(rest + 8 * players + 4 * d, lanes->variables + d * lanes->columns, 4);
    lanes->traced += lanes->entry_words;
    for (uint32_t k = 0; k < lanes->kept_words; k++)
        lanes->trace[lanes->traced - lanes->kept_words + k] =
            lanes->records[0][lanes->first_kept_word + k];
}

INLINE bool trace_is_full(const struct ql_lanes *lanes)
{
    return lanes->trace && lanes->traced + 2 * lanes->entry_words > lanes->trace_room;
}

/* A state that is out of range counts as state 0, as in training. */
INLINE uint32_t state_in(const struct ql_match *match, uint32_t next)
{
    return (next &= ~(uint32_t)QL_TRUNCATED) < match->states ? next : 0;
}

/* Calls a compiled environment for `count` lanes, from the one given. */
INLINE void call(const struct ql_match *match, struct ql_lanes *lanes, uint32_t lane, uint32_t count)
{
    uint32_t stride = match->key_words ? QL_KEYS : match->dimensions ? lanes->columns : 0;
    call_environment(match->environment.code, count, stride, lanes->records + lane,
                     lanes->actions + lane, lanes->rewards + lane, lanes->seen + lane,
                     match->key_words ? (float *)key_in(match, lanes, lane) : lanes->variables + lane);
}

static uint32_t drawn_start(const struct ql_table *table, uint32_t problem, uint64_t stream)
{
    const struct ql_starts *starts = table->starts + problem;
    uint32_t draw = (uint32_t)(split_mix(stream, 0) >> 32);
    uint32_t place = starts->uniform
                         ? scale_word(draw, starts->count)
                         : search(table->start_bounds + starts->first, starts->count, draw);
    return table->start_states[starts->first + place];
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
    episode->item = item, episode->run = run, episode->step = 0, episode->earned = 0;
    episode->stream = split_mix(match->keys[run], number);
    episode->first_pair = problem * match->states * match->choices;
    if (match->plain)
        episode->actions = match->policies->actions + match->policies->by_run * run * match->states;

    if (match->kind != QL_COMPILED) {
        episode->state = match->first_states
                             ? *match->first_states
                             : drawn_start(&environment->table, problem, episode->stream);
    } else {
        uint64_t *record = lanes->records[lane];
        if (number == 0 || match->first_states)
            copy_bytes(record, match->first_record, 8 * (size_t)environment->record_words);
        record[QL_GENERATOR] = episode->stream, lanes->actions[lane] = QL_NO_ACTION;
        if (match->first_states)
            copy_bytes(lanes->seen, match->first_states, 4 * (size_t)environment->players);
        else
            call(match, lanes, lane, 1);
        episode->state = state_in(match, lanes->seen[lane]);
        if (record[QL_FAILURE])
            return lanes->failed_lane = lane, QL_ENVIRONMENT_FAILED;
    }
    if (lanes->trace)
        trace(match, lanes, episode->state, 0);
    return QL_GO_ON;
}

/* Keeps the lane's episode, and starts another. If none is left, the last lane moves to this one. */
static int finish(struct ql_match *match, struct ql_lanes *lanes, uint32_t lane, uint32_t next)
{
    struct ql_episode *episode = &lanes->episodes[lane];
    uint32_t players = match->environment.players;
    if (players == 1)
        match->returns[episode->item] = episode->earned;
    for (uint32_t k = 0; players > 1 && k < players; k++)
        match->returns[episode->item * players + k] = lanes->totals[k], lanes->totals[k] = 0;
    match->lengths[episode->item] = episode->step;
    match->last[episode->item] = next & ~(uint32_t)QL_TRUNCATED;
    int status = begin(match, lanes, lane);
    if (status != QL_ALL_PLAYED)
        return status;
    uint32_t last = --lanes->live;
    uint64_t *record = lanes->records[lane];
    *episode = lanes->episodes[last];
    lanes->records[lane] = lanes->records[last], lanes->records[last] = record;
    for (size_t d = 0; d < match->dimensions; d++)
        lanes->variables[d * lanes->columns + lane] = lanes->variables[d * lanes->columns + last];
    for (size_t k = 0; k < match->key_words; k++)
        key_in(match, lanes, lane)[k] = key_in(match, lanes, last)[k];
    return QL_GO_ON;
}

/* Takes a lone player's step in every lane, `rounds` times. A trace has one lane. */
INLINE int play_alone(struct ql_match *match, struct ql_lanes *lanes, uint32_t rounds, uint32_t kind,
                      bool plain)
{
    const struct ql_table table = match->environment.table;
    const uint64_t uncounted = match->uncounted, cap = match->environment.cap;
    const uint32_t choices = match->choices;
    for (uint32_t live; rounds > 0 && (live = lanes->live) > 0; rounds--) {
        if (!plain && trace_is_full(lanes))
            return QL_ALL_PLAYED;
        for (uint32_t i = 0; (kind == QL_COMPILED || !plain) && i < live; i++) {
            struct ql_episode *episode = &lanes->episodes[i];
            episode->stream += NEXT_STEP;
            if (kind == QL_COMPILED)
                lanes->records[i][QL_GENERATOR] = episode->stream;
            if (plain)
                lanes->actions[i] = (uint32_t)episode->actions[episode->state];
            else if (!take_action(match, lanes, i, 0, episode->state, i))
                return QL_POLICY_FAILED;
        }
        if (kind == QL_COMPILED)
            call(match, lanes, 0, live);
        for (uint32_t i = live; i-- > 0;) {
            struct ql_episode *episode = &lanes->episodes[i];
            struct ql_outcome outcome;
            if (kind == QL_COMPILED) {
                if (UNLIKELY(lanes->records[i][QL_FAILURE]))
                    return lanes->failed_lane = i, QL_ENVIRONMENT_FAILED;
                outcome = (struct ql_outcome){lanes->seen[i], lanes->rewards[i]};
                episode->state = state_in(match, outcome.next);
            } else {
                uint64_t stream = plain ? episode->stream += NEXT_STEP : episode->stream;
                uint32_t action = plain ? (uint32_t)episode->actions[episode->state] : lanes->actions[i];
                uint32_t pair = episode->first_pair + episode->state * choices + action;
                outcome = table.outcomes[outcome_of(&table, pair, stream)];
                if (!plain && table.noise && table.noise[pair] > 0)
                    outcome.reward += noise_of(table.noise[pair], stream);
                episode->state = outcome.next;
            }
            uint64_t step = ++episode->step;
            episode->earned = UNLIKELY(step == uncounted) ? 0 : episode->earned + outcome.reward;
            if (!plain && lanes->trace)
                *lanes->rewards = outcome.reward, trace(match, lanes, outcome.next, 0);
            if (UNLIKELY(outcome.next & (QL_TERMINATED | QL_TRUNCATED) || step >= cap)) {
                int status = finish(match, lanes, i, outcome.next);
                if (status != QL_GO_ON)
                    return status;
            }
        }
    }
    return QL_GO_ON;
}

/* Has those who are to move choose. Returns whether all could. */
static bool choose_actions(const struct ql_match *match, struct ql_lanes *lanes, uint32_t *mover)
{
    const struct ql_environment *game = &match->environment;
    uint32_t state = lanes->episodes->state;
    for (uint32_t k = 0; k < game->players; k++) {
        uint32_t seen = match->kind == QL_STAGED ? match->games[k].views[state] : state;
        if (match->kind == QL_COMPILED && match->together)
            seen = state_in(match, lanes->seen[k]);
        else if (match->kind == QL_COMPILED && lanes->records[0][game->player_word] % game->players == k)
            seen |= QL_TURN;
        if (!match->together && !(seen & QL_TURN))
            continue;
        *mover = k;
        if (!take_action(match, lanes, 0, k, seen % QL_TURN, match->together ? k : 0))
            return false;
    }
    return true;
}

/* Sets each player's reward, and returns the game's next state. */
static uint32_t step_game(const struct ql_match *match, struct ql_lanes *lanes)
{
    const struct ql_episode *episode = lanes->episodes;
    const struct ql_game *games = match->games;
    uint32_t players = match->environment.players, joint = 0;
    if (match->kind == QL_COMPILED) {
        lanes->records[0][QL_GENERATOR] = episode->stream;
        call(match, lanes, 0, 1);
        return *lanes->seen;
    }
    for (uint32_t k = 0; k < (match->together ? players : 1); k++)
        joint += lanes->actions[k] * games[k].stride;
    if (match->kind == QL_REPEATED) {
        for (uint32_t k = 0; k < players; k++)
            lanes->rewards[k] = games[k].payoffs[joint];
        return (uint32_t)(((uint64_t)episode->state * games->joint_actions + joint) % match->states);
    }
    const struct ql_table *table = &match->environment.table;
    uint32_t outcome = outcome_of(table, episode->state * games->state_stride + joint, episode->stream);
    for (uint32_t k = 0; k < players; k++)
        lanes->rewards[k] = games[k].own_outcomes[outcome].reward;
    return table->outcomes[outcome].next;
}

static int play_with_others(struct ql_match *match, struct ql_lanes *lanes, uint32_t rounds)
{
    struct ql_episode *episode = lanes->episodes;
    for (uint32_t mover = 0; rounds > 0 && lanes->live; rounds--) {
        if (trace_is_full(lanes))
            return QL_ALL_PLAYED;
        episode->stream += NEXT_STEP;
        if (!choose_actions(match, lanes, &mover))
            return QL_POLICY_FAILED;
        uint32_t next = step_game(match, lanes);
        if (match->kind == QL_COMPILED && lanes->records[0][QL_FAILURE])
            return lanes->failed_lane = 0, QL_ENVIRONMENT_FAILED;
        episode->state = match->kind == QL_COMPILED ? state_in(match, next) : next;
        bool counts = ++episode->step != match->uncounted;
        for (uint32_t k = 0; k < match->environment.players; k++)
            lanes->totals[k] = counts ? lanes->totals[k] + lanes->rewards[k] : 0;
        if (lanes->trace)
            trace(match, lanes, next, mover);
        if (next & (QL_TERMINATED | QL_TRUNCATED) || episode->step >= match->environment.cap) {
            int status = finish(match, lanes, 0, next);
            if (status != QL_GO_ON)
                return status;
        }
    }
    return QL_GO_ON;
}

static int play_some(struct ql_match *match, struct ql_lanes *lanes, uint32_t rounds)
{
    bool plain = match->plain && !lanes->trace;
    if (match->environment.players > 1)
        return play_with_others(match, lanes, rounds);
    if (match->kind == QL_TABLE)
        return plain ? play_alone(match, lanes, rounds, QL_TABLE, true)
                     : play_alone(match, lanes, rounds, QL_TABLE, false);
    return plain ? play_alone(match, lanes, rounds, QL_COMPILED, true)
                 : play_alone(match, lanes, rounds, QL_COMPILED, false);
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
