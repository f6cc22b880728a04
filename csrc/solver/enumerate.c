/* A breadth-first search of a compiled environment's states, which lists each pair's outcomes. */
#include <string.h>

#include "../core/random.h"
#include "../drivers/clock.h"
#include "../drivers/cpu.h"
#include "enumeration.h"

typedef void precise_advance(uint32_t, uint32_t, uint64_t **, const uint32_t *, double *,
                             uint32_t *, float *);

enum { FEWEST_INDEX_BITS = 8 };
#define MOST_LEFT_OUT 1e-6 /* of one pair's probability */

static uint32_t hidden_words(const struct ql_enumeration *work)
{
    return work->variables - work->observed;
}

static uint64_t *hidden_at(const struct ql_enumeration *work, uint32_t place, uint64_t arrival)
{
    return work->hidden + ((uint64_t)place * work->kept + arrival) * hidden_words(work);
}

/* Returns where the index has the outcome, or has room for it. Earlier pairs' count as room. */
static uint32_t *entry_for(const struct ql_enumeration *work, int32_t next, bool terminated,
                           const double *reward)
{
    uint64_t bits = 0, own;
    size_t count = work->mean_rewards ? 0 : work->players;
    for (size_t k = 0; k < count; k++)
        memcpy(&own, reward + k, sizeof own), bits = bits * GOLDEN_GAMMA + own;
    uint64_t key = (bits ^ bits >> 32) + 2 * (uint64_t)next + terminated;
    uint32_t at = (uint32_t)(key * GOLDEN_GAMMA >> (64 - work->index_bits));
    for (uint32_t i; (i = work->index[at]) > work->first[work->pair];) {
        if (work->next[--i] == next && work->terminated[i] == terminated &&
            (!count || !memcmp(work->reward + i * count, reward, 8 * count)))
            break;
        at = (at + 1) & ((1u << work->index_bits) - 1);
    }
    return &work->index[at];
}

static bool add_outcome(struct ql_enumeration *work, double chance, int32_t next, bool terminated,
                        const double *reward)
{
    size_t players = work->players;
    uint32_t first = work->first[work->pair], i;
    if (2 * (work->outcomes - first) >> work->index_bits) {
        memset(work->index, 0, sizeof(uint32_t) << ++work->index_bits);
        for (i = first; i < work->outcomes; i++)
            *entry_for(work, work->next[i], work->terminated[i], work->reward + i * players) = i + 1;
    }
    uint32_t *entry = entry_for(work, next, terminated, reward);
    if (*entry > first) {
        i = *entry - 1;
        work->probability[i] += chance;
        if (work->mean_rewards)
            work->reward[i] += (*reward - work->reward[i]) * (chance / work->probability[i]);
        return true;
    }
    if ((i = work->outcomes) == work->most_outcomes)
        return false;
    *entry = ++work->outcomes;
    work->probability[i] = chance;
    for (size_t k = 0; k < players; k++)
        work->reward[i * players + k] = reward[k];
    work->next[i] = next, work->terminated[i] = terminated;
    return true;
}

static uint8_t *mask_in(const struct ql_enumeration *work, uint32_t state)
{
    return work->allowed + (size_t)state * work->movers * work->width;
}

/* Notes that the record stands in the state. Of its arrivals, a uniform sample is kept. */
static enum ql_enumerated arrive(struct ql_enumeration *work, uint32_t state, uint32_t depth)
{
    const uint64_t *hidden = work->record + work->first_word + work->observed;
    if (!work->places[state]) {
        if (work->found == work->most_found)
            return QL_TOO_LARGE;
        work->states[work->found] = state, work->depths[work->found] = depth;
        work->places[state] = ++work->found;
        if (work->masked)
            memcpy(mask_in(work, state), mask_of(work->record), (size_t)work->movers * work->width);
    }
    if (!hidden_words(work))
        return QL_GOING_ON;
    uint32_t place = work->places[state] - 1;
    uint64_t count = work->arrivals[place]++;
    if (count && !work->samples) {
        for (uint32_t k = 0; k < hidden_words(work); k++)
            if (work->matters[work->culprit = work->observed + k] &&
                hidden[k] != hidden_at(work, place, 0)[k])
                return QL_HIDDEN_VARIES;
    } else if (count < work->kept || (count = split_mix(1, work->calls) % (count + 1)) < work->kept) {
        memcpy(hidden_at(work, place, count), hidden, 8 * (size_t)hidden_words(work));
    }
    return QL_GOING_ON;
}

/* Returns the state that the record stands in, or `otherwise` if it is out of range. */
static uint32_t state_or(const struct ql_enumeration *work, uint32_t otherwise)
{
    uint64_t state = 0;
    for (uint32_t k = 0; k < work->observed; k++) {
        uint64_t digit = work->record[work->first_word + k] - (uint64_t)work->starts[k];
        if (digit >= (uint64_t)work->counts[k])
            return otherwise;
        state = state * (uint64_t)work->counts[k] + digit;
    }
    return (uint32_t)state;
}

/* The pair in hand. */
struct pair {
    uint32_t place, state, depth, actions[QL_MAX_AGENTS];
    bool allowed;
    uint64_t observed[QL_MAX_OBSERVED];
};

static void find_pair(const struct ql_enumeration *work, struct pair *pair)
{
    pair->place = pair->state = pair->depth = 0, pair->actions[0] = QL_NO_ACTION;
    pair->allowed = true;
    if (!work->pair)
        return;
    pair->place = (work->pair - 1) / work->actions;
    pair->state = work->states[pair->place], pair->depth = work->depths[pair->place] + 1;
    for (uint32_t k = work->movers, rest = work->pair - 1; k--; rest /= work->action_counts[k]) {
        uint32_t action = pair->actions[k] = rest % work->action_counts[k];
        pair->allowed &= !work->masked || mask_in(work, pair->state)[k * work->width + action];
    }
    for (uint32_t k = work->observed, rest = pair->state; k--; rest /= (uint32_t)work->counts[k])
        pair->observed[k] = (uint64_t)work->starts[k] + rest % (uint32_t)work->counts[k];
}

/* Makes one call, and adds its outcome. */
static enum ql_enumerated take_path(struct ql_enumeration *work, const struct pair *pair)
{
    uint64_t *own = work->record + work->first_word;
    const uint64_t *hidden = work->initial + work->observed;
    if (work->pair && hidden_words(work))
        hidden = hidden_at(work, pair->place,
                           split_mix(2, work->calls) % least(work->arrivals[pair->place], work->kept));
    for (uint32_t k = 0; k < work->variables; k++)
        own[k] = k >= work->observed ? hidden[k - work->observed]
                                     : (work->pair ? pair->observed : work->initial)[k];

    uint32_t seen[QL_MAX_AGENTS];
    float rounded;
    double reward[QL_MAX_AGENTS], chance = 1;
    work->record[QL_FAILURE] = 0, work->calls++;
    if (work->samples) {
        ((ql_advance *)(uintptr_t)work->code)(1, 0, &work->record, pair->actions, &rounded, seen, 0);
        *reward = rounded;
    } else {
        ((precise_advance *)(uintptr_t)work->code)(1, 0, &work->record, pair->actions, reward,
                                                   seen, 0);
        const struct ql_branch *end = work->walk->branches + work->walk->depth;
        if (work->walk->stop)
            return work->walk->stop == QL_UNLIKELY ? QL_GOING_ON : QL_TOO_MANY_DRAWS;
        chance = work->walk->depth ? end[-1].before * end[-1].chance : 1;
    }
    if (work->record[QL_FAILURE])
        return QL_CALL_FAILED;

    for (uint32_t k = 0; k < work->variables; k++)
        work->varies[k] |= own[k] != work->initial[k];
    for (uint32_t k = 0; k < work->players; k++)
        reward[k] += 0.0; /* -0.0 becomes 0.0 */
    bool terminated = *seen == QL_TERMINATED;
    uint32_t next = terminated || work->players > 1 ? state_or(work, pair->state) : *seen;
    enum ql_enumerated status = terminated ? QL_GOING_ON : arrive(work, next, pair->depth);
    if (!status && !add_outcome(work, chance, (int32_t)next, terminated, reward))
        return QL_TOO_MANY_OUTCOMES;
    return status;
}

/* Scales the pair's probabilities to sum to 1, and moves on to the next pair. */
static enum ql_enumerated close_pair(struct ql_enumeration *work)
{
    double sum = 0;
    for (uint32_t i = work->first[work->pair]; i < work->outcomes; i++)
        sum += work->probability[i];
    if (sum < 1 - MOST_LEFT_OUT)
        return QL_TOO_MANY_DRAWS;
    for (uint32_t i = work->first[work->pair]; i < work->outcomes; i++)
        work->probability[i] /= sum;
    work->first[++work->pair] = work->outcomes;
    work->paths = 0, work->index_bits = FEWEST_INDEX_BITS;
    return QL_GOING_ON;
}

/* Gives the pair the one outcome of staying in place for nothing, in place of any that it has. */
static enum ql_enumerated close_idle(struct ql_enumeration *work, uint32_t state, bool terminated)
{
    memset(work->index, 0, work->paths ? sizeof(uint32_t) << work->index_bits : 0);
    work->outcomes = work->first[work->pair], work->walk->known = 0;
    ql_walk_on(work->walk);
    static const double nothing[QL_MAX_AGENTS];
    bool added = add_outcome(work, 1, (int32_t)state, terminated, nothing);
    return added ? close_pair(work) : QL_TOO_MANY_OUTCOMES;
}

enum ql_enumerated ql_enumerate(struct ql_enumeration *work, double seconds)
{
    struct slice slice = {now(), seconds};
    struct pair pair;
    enum ql_enumerated status = QL_GOING_ON;
    work->index_bits += work->index_bits ? 0 : FEWEST_INDEX_BITS;
    for (uint32_t at = UINT32_MAX, turn = 1; !status; turn++) {
        if (work->pair > (uint64_t)work->found * work->actions * !work->only_reset)
            return QL_DONE;
        if (work->calls + work->walk->effort / 16 > work->most_effort)
            return QL_TOO_LARGE;
        if (turn % 256 == 0 && slice_over(slice))
            break;
        if (at != work->pair)
            find_pair(work, &pair), at = work->pair;
        if (!pair.allowed) {
            status = close_idle(work, pair.state, false);
            continue;
        }

        uint64_t samples = at ? work->samples : work->resets;
        work->paths++;
        status = take_path(work, &pair);
        /* No episode acts in a state that takes the whole time limit to reach. */
        if (status == QL_CALL_FAILED && pair.depth > work->time_limit)
            status = close_idle(work, pair.state, true), work->stranded++;
        else if (!status && (samples ? work->paths == samples : !ql_walk_on(work->walk)))
            status = close_pair(work);
        else if (!status && work->paths == QL_MAX_PATHS)
            status = QL_TOO_MANY_DRAWS;
    }
    return status;
}
