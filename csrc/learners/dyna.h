/* Dyna-Q's model: the last `recall` outcomes of each cell. */
#ifndef QL_DYNA_H
#define QL_DYNA_H
#include "../core/runs.h"

/* Adds an outcome to the model, and returns how many cells the run has now seen. */
INLINE uint32_t remember(const struct ql_job *job, uint64_t index, uint32_t cell,
                         struct ql_outcome outcome)
{
    const struct ql_dyna *model = &job->learner.dyna;
    uint64_t first = index * cells(job);
    uint32_t recall = model->recall, seen = model->seen[first + cell];
    uint32_t pairs = model->known_pairs[index];
    if (UNLIKELY(seen == 0 || pairs == 0) && pairs < cells(job)) {
        model->known[first + pairs++] = cell;
        model->known_pairs[index] = pairs;
    }
    model->memory[(first + cell) * recall + (seen < recall ? seen : seen - recall)] = outcome;
    model->seen[first + cell] = seen + 1 == 2 * recall ? recall : seen + 1;
    return pairs;
}

#endif
