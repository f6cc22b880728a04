/* Finding one slot's greedy action: see struct ql_greedy. */
#ifndef QL_GREEDY_H
#define QL_GREEDY_H
#include "../core/runs.h"

/* Notes what a search of a row has found. If the action has changed, `since` becomes `step`. */
INLINE void note_greedy(struct ql_greedy *known, uint32_t action, float others, uint64_t *since,
                        uint64_t step)
{
    *since ^= (*since ^ step) & -(uint64_t)((int32_t)known->action != (int32_t)action);
    known->action = (float)(int32_t)action;
    known->others = others;
}

/* Searches the slot's row again, at the run's present step. */
INLINE void find_greedy(const struct ql_job *job, const struct ql_run *run, uint32_t slot)
{
    uint64_t index = number(job, run), place = index * job->features.slots + slot;
    uint32_t actions = job->configuration.actions, action = 0;
    const float *values = job->learner.q + place * actions;
    bool masked = has_option(job, QL_CHANGING_MASKS);
    float best = -INFINITE, others = -INFINITE;
    for (uint32_t a = 0; a < actions; a++) {
        float value = masked && job->learner.excluded[place * actions + a] ? -INFINITE : values[a];
        float lesser = value < best ? value : best;
        action ^= (action ^ a) & -(uint32_t)(value > best);
        others = lesser > others ? lesser : others;
        best = value > best ? value : best;
    }
    note_greedy(&job->learner.best_actions[place], action, others,
                &job->recorder.stable_since[index], run->steps);
}

#endif
