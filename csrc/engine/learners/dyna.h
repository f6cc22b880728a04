/* Dyna-Q's model: the last `recall` outcomes of each cell. */
#ifndef QL_DYNA_H
#define QL_DYNA_H
#include "../internal.h"

/* Returns how many cells the run has now seen. */
INLINE uint32_t remember(const struct ql_job *job, uint64_t index, uint32_t cell,
                         struct ql_outcome outcome)
{
    uint64_t share = index * cells(job);
    uint32_t recall = job->recall, seen = job->seen[share + cell], pairs = job->known_pairs[index];
    if (UNLIKELY(seen == 0 || pairs == 0) && pairs < cells(job)) {
        job->known[share + pairs++] = cell;
        job->known_pairs[index] = pairs;
    }
    job->memory[(share + cell) * recall + (seen < recall ? seen : seen - recall)] = outcome;
    job->seen[share + cell] = seen + 1 == 2 * recall ? recall : seen + 1;
    return pairs;
}

#endif
