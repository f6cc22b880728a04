/* Finding one slot's greedy action: see struct ql_greedy. */
#ifndef QL_GREEDY_H
#define QL_GREEDY_H
#include "../core/quads.h"
#include "../core/runs.h"

/* Notes what a search of a row has found. If the action has changed, `since` becomes `step`. */
INLINE void note_greedy(struct ql_greedy *known, uint32_t action, float others, uint64_t *since,
                        uint64_t step)
{
    *since ^= (*since ^ step) & -(uint64_t)((int32_t)known->action != (int32_t)action);
    known->action = (float)(int32_t)action;
    known->others = others;
}

/* Returns the row's first best action, and sets the best of the others' values. */
INLINE uint32_t search_greedy(const float *values, const uint8_t *excluded, uint32_t actions,
                              float *others)
{
#ifndef QL_NO_VECTORS
    if (!excluded && actions > 4 && actions <= SET_SIZE) {
        float most = row_max(values, actions), lower = row_max_below(values, actions, most);
        uint64_t set = row_at_least(values, actions, most);
        *others = UNLIKELY(set & (set - 1)) ? most : lower;
        return (uint32_t)__builtin_ctzll(set | (uint64_t)1 << (actions - 1));
    }
#endif
    uint32_t action = 0;
    float best = -INFINITE, second = -INFINITE;
    for (uint32_t a = 0; a < actions; a++) {
        float value = excluded && excluded[a] ? -INFINITE : values[a];
        float lesser = value < best ? value : best;
        action ^= (action ^ a) & -(uint32_t)(value > best);
        second = lesser > second ? lesser : second;
        best = value > best ? value : best;
    }
    *others = second;
    return action;
}

/* Searches the slot's row again, at the run's present step. */
INLINE void find_greedy(const struct ql_job *job, const struct ql_run *run, uint32_t slot)
{
    uint64_t index = number(job, run), place = index * job->features.slots + slot;
    uint32_t actions = job->configuration.actions;
    const uint8_t *excluded =
        has_option(job, QL_CHANGING_MASKS) ? job->learner.excluded + place * actions : NULL;
    float others;
    uint32_t action = search_greedy(job->learner.q + place * actions, excluded, actions, &others);
    note_greedy(&job->learner.best_actions[place], action, others,
                &job->recorder.stable_since[index], run->steps);
}

#endif
