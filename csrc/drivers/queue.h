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

/* Returns the step at which the run will count as stable, unless a greedy action changes first. */
uint64_t ql_stable_at(const struct ql_job *job, uint64_t index);

/* Returns whether the run has yet to reach `stop`, and nothing keeps it from its next step. */
bool ql_can_step(const struct ql_job *job, uint64_t index, uint64_t stop);

/* Returns the number of the next run that can take a step, or -1. */
int64_t ql_next_run(const struct ql_job *job, struct claim *claim);

/* The options with which players who take turns on a table can go side by side. */
enum { TURNS_IN_LANES = QL_FIXED_MASKS | QL_FIRST_BEST | QL_BY_STEP | QL_GREEDY };

/* On a small table, a pass in vectors over every cell's trace beats a list of the live ones. */
INLINE bool suits_dense_traces(const struct ql_job *job)
{
    return job->configuration.update == QL_TRACES && job->configuration.features == QL_DENSE &&
           cells(job) <= 512 && !has_option(job, QL_RESIDUES | QL_GREEDY | QL_CHANGING_MASKS);
}

#endif
