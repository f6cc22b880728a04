/* One call's share of the queue of runs, and the backends that work through it. */
#ifndef QL_QUEUE_H
#define QL_QUEUE_H
#include "../core/runs.h"
#include "clock.h"
#include "cpu.h"

struct claim {
    struct ql_queue *queue;
    uint64_t next, end; /* the places in the queue that the call has claimed and not begun */
    struct slice slice;
};

/* Each returns false if memory ran out. */
bool ql_train_scalar(const struct ql_job *job, struct claim claim);
bool ql_train_avx2(const struct ql_job *job, struct claim claim);
bool ql_train_avx512(const struct ql_job *job, struct claim claim);
bool ql_train_neon(const struct ql_job *job, struct claim claim);

/* Returns the next run that can take a step, or NULL. */
struct ql_run *ql_next_run(const struct ql_job *job, struct claim *claim);

/* On a small table, a pass in vectors over every cell's trace beats a list of the live ones. */
INLINE bool suits_dense_traces(const struct ql_job *job)
{
    return job->configuration.update == QL_TRACES && job->configuration.features == QL_DENSE &&
           cells(job) <= 512 && !has_option(job, QL_RESIDUES | QL_GREEDY | QL_CHANGING_MASKS);
}

#endif
