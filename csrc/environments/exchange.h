/* Environments that answer through a struct exchange: compiled functions, the caller, a crowd. */
#ifndef QL_EXCHANGE_H
#define QL_EXCHANGE_H
#include "../core/driver.h"
#include "../features/features.h"
#include "../features/sparse.h"

/* Does what call_environment does, but gives slots in place of sparse states. */
NOINLINE void call_sparse(const struct ql_job *job, uint32_t count, uint64_t **records,
                          const uint32_t *actions, float *rewards, uint32_t *next)
{
    uint64_t keys[QL_MAX_CALL * QL_MAX_KEY_WORDS];
    call_environment(job->environment.code, count, job->features.index.packed ? QL_KEYS : 0, records,
                     actions, rewards, next, (float *)keys);
    ql_find_slots(job, count, records, keys, next);
}

INLINE void compiled_step(const struct context *context, struct exchange *with, unsigned live)
{
    if (!tiled(context) && is_sparse(context->job))
        call_sparse(context->job, live, with->records, with->action.at, (float *)with->rewards,
                    with->next.at);
    else
        call_environment(context->job->environment.code, live, tiled(context) ? WIDTH : 0,
                         with->records, with->action.at, (float *)with->rewards, with->next.at,
                         (float *)with->observation);
}

/* A record from a file may hold anything, so a state that is out of range counts as state 0. */
INLINE void read_exchange(const struct context *context, struct pack *pack)
{
    vu next = pack->exchange->next.all, state = next & (QL_TRUNCATED - 1);
    pack->truncated.all = negative(next << 2);
    state &= above(splat(context->job->features.slots), state);
    pack->next.all = state | (next & QL_TERMINATED);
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
    if (!record[QL_FAILURE] && is_sparse(job))
        call_sparse(job, 1, &record, &action, rewards, &state);
    else if (!record[QL_FAILURE])
        call_environment(job->environment.code, 1, variables != NULL, &record, &action, rewards,
                         &state, variables);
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
