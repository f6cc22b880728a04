/* Each state's greedy action, kept up to date: see struct ql_greedy. */
#ifndef QL_GREEDY_H
#define QL_GREEDY_H
#include <math.h>

#include "../internal.h"

/* Notes what a search of a row has found. A change is dated by `step`. */
INLINE void note_greedy(struct ql_greedy *known, uint32_t action, float others, uint64_t *since,
                        uint64_t step)
{
    *since ^= (*since ^ step) & -(uint64_t)((int32_t)known->action != (int32_t)action);
    *known = (struct ql_greedy){(float)(int32_t)action, others};
}

/* Searches the state's row again, at the run's present step. */
INLINE void find_greedy(const struct ql_job *job, const struct ql_run *run, uint32_t state)
{
    uint64_t index = number(job, run), row = index * job->states + state;
    const float *values = job->q + row * job->actions;
    const uint8_t *excluded = job->excluded ? job->excluded + row * job->actions : NULL;
    float best = -INFINITY, others = -INFINITY;
    uint32_t action = 0;
    for (uint32_t a = 0; a < job->actions; a++) {
        float value = excluded && excluded[a] ? -INFINITY : values[a];
        float lesser = value < best ? value : best;
        action ^= (action ^ a) & -(uint32_t)(value > best);
        others = lesser > others ? lesser : others;
        best = value > best ? value : best;
    }
    note_greedy(&job->best_actions[row], action, others, &job->stable_since[index], run->steps);
}

#endif
