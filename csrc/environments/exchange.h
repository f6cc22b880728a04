/* Environments that answer through a struct exchange: compiled functions, the caller, a crowd. */
#ifndef QL_EXCHANGE_H
#define QL_EXCHANGE_H
#include "../core/driver.h"
#include "../features/features.h"
#include "../features/sparse.h"

INLINE void compiled_step(const struct context *context, struct exchange *with, unsigned live)
{
    call_environment(context->job->environment.code, live, tiled(context) ? WIDTH : 0,
                     with->records, with->action.at, (float *)with->rewards, with->next.at,
                     (float *)with->observation);
}

/* Takes that step under sparse features, for the first `live` lanes of one exchange after another,
 * and gives the movers' slots in place of their states. `job` is the first player's. */
NOINLINE void sparse_step(const struct ql_job *job, struct exchange *exchanges, unsigned live)
{
    const struct ql_environment *environment = &job->environment;
    uint32_t size = job->features.index.key_words, actions = job->configuration.actions;
    uint64_t keys[LANES * QL_MAX_KEY_WORDS];
    struct search searches[LANES];
    for (unsigned first = 0; first < (LANES == 1 ? 1 : live); first += WIDTH) {
        struct exchange *with = &exchanges[first / WIDTH];
        unsigned count = LANES == 1 ? 1 : (unsigned)least(live - first, WIDTH);
        call_environment(environment->code, count, job->features.index.packed ? QL_KEYS : 0,
                         with->records, with->action.at, (float *)with->rewards, with->next.at,
                         (float *)(keys + first * size));
        for (unsigned i = 0; i < count; i++) {
            const uint64_t *record = with->records[i];
            bool turns = job->configuration.movers == QL_IN_TURN;
            uint64_t mover = turns ? record[environment->player_word] : 0;
            begin_search(&searches[first + i], job + (mover < environment->players ? mover : 0),
                         (uint64_t)(record - environment->records) / environment->record_words,
                         keys + (first + i) * size, with->next.at[i]);
        }
        for (unsigned i = 0; first && i < WIDTH; i++)
            fetch_likely_slot(&searches[first - WIDTH + i], actions);
    }
    for (unsigned i = (live - 1) / WIDTH * WIDTH; LANES > 1 && i < live; i++)
        fetch_likely_slot(&searches[i], actions);
    for (unsigned i = 0; i < (LANES == 1 ? 1 : live); i++) {
        uint32_t *next = &exchanges[i / WIDTH].next.at[i % WIDTH];
        *next = end_search(&searches[i], job->features.slots, *next);
    }
}

/* A record from a file may hold anything, so a state that is out of range counts as state 0. */
INLINE void read_exchange(const struct context *context, struct pack *pack)
{
    vu next = pack->exchange->next.all, state = next & (QL_TRUNCATED - 1);
    pack->truncated.all = negative(next << 2);
    state &= above(splat(context->job->features.slots), state);
    pack->next.all = state | (next & QL_TERMINATED);
    if (takes_turns(context) && UNLIKELY(signs(pack->truncated.all)) &&
        pack->exchange->records[0][context->job->environment.player_word + 1] >> context->player & 1)
        pack->next.all = splat(QL_TERMINATED);
    pack->reward.all = pack->exchange->rewards[context->player].all + 0.0f;
    if (!takes_turns(context))
        pack->state.all = state;
}

/* Notes the masks that came with the pack's observations. After a step, some may be terminal. */
INLINE void note_masks(const struct context *context, struct pack *pack, unsigned live,
                       bool stepped)
{
    if (exchanges(context) && uses(context, QL_CHANGING_MASKS))
        for (int lane = 0; lane < (int)live; lane++)
            note_mask(context, pack, lane, pack->exchange->masks[lane],
                      stepped && pack->next.at[lane] & QL_TERMINATED);
}

/* Resets the run's record, and stores the first observation with the run. */
NOINLINE void reset_record(const struct ql_job *job, struct ql_run *run, uint64_t *record)
{
    uint32_t action = QL_NO_ACTION, state = 0;
    float rewards[QL_MAX_AGENTS], *variables = variables_of(job, run);
    if (!record[QL_FAILURE] && is_sparse(job)) {
        struct exchange with;
        with.records[0] = record, with.action.at[0] = action;
        sparse_step(job, &with, 1);
        state = with.next.at[0];
    } else if (!record[QL_FAILURE]) {
        call_environment(job->environment.code, 1, variables != NULL, &record, &action, rewards,
                         &state, variables);
    }
    run->state = state < job->features.slots ? state : 0;
}

/* In a game, the first player resets the environment for all. */
INLINE void compiled_reset(const struct context *context, struct pack *pack, int lane,
                           struct ql_run *run)
{
    const struct ql_job *job = context->job, *first = job - context->player;
    uint64_t *record = pack->exchange->records[lane];
    if (job == first)
        reset_record(job, run, record);
    else
        run = &first->learner.runs[number(job, run)];
    place_lane(context, pack, lane, run->state, variables_of(first, run));
    if (uses(context, QL_CHANGING_MASKS) && !takes_turns(context) && !record[QL_FAILURE])
        note_mask(context, pack, lane, mask_of(record), false);
}

#endif
