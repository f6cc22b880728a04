/* What the host hands to the GPU's kernel. */
#ifndef QL_LAUNCH_H
#define QL_LAUNCH_H
#include "../../core/job.h"

#define QL_MAX_ARRAYS 24 /* of one agent */

/* One agent's job, whose arrays have a row for every run on the GPU, and those rows' sizes. */
struct ql_resident {
    struct ql_job job;
    uint64_t row_bytes[QL_MAX_ARRAYS];
};

/* The totals of one run's greedy episodes. The kernel plays on until it has as many as wanted. */
struct ql_greedy_play {
    uint64_t key, cap, episodes, wanted, terminated, steps;
    double returns;
};

struct ql_launch {
    const uint32_t *runs; /* those that have work, in the order in which threads take them */
    uint32_t *next;       /* the first of them that no thread has taken */
    uint64_t *reached;    /* for each one taken: its progress, or UINT64_MAX if it is finished */
    const uint64_t *settings; /* by chunk and agent, the address of its struct ql_setting[] */
    struct ql_greedy_play *plays; /* for each of `runs`, which then do not train; or NULL */
    uint64_t stop, nanoseconds;
    uint32_t count, chunk_size;
    uint32_t rounds_per_look;
    uint32_t shared_bytes; /* of each thread's part of the shared memory */
};

/* Returns the kernel's source, with all of the core that it includes. */
const char *ql_kernel_source(void);

#endif
