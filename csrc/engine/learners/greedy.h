/* Each state's greedy action, kept up to date: see struct ql_greedy. */
#ifndef QL_GREEDY_H
#define QL_GREEDY_H
#include <math.h>

#include "../internal.h"

/* Looks through the state's row again. A change is dated by run->steps. */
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
    struct ql_greedy *known = &job->best_actions[row];
    uint64_t *since = &job->stable_since[index];
    *since ^= (*since ^ run->steps) & -(uint64_t)((uint32_t)known->action != action);
    *known = (struct ql_greedy){(float)action, others};
}

#endif
