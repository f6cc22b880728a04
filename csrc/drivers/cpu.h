/* The entry points of the driver that trains on a CPU's threads and vectors. */
#ifndef QL_CPU_H
#define QL_CPU_H
#include "../core/job.h"

enum ql_backend { QL_SCALAR, QL_AVX2, QL_AVX512, QL_NEON };

/* Here a job's `code` fields are the addresses of such functions. See core/driver.h. */
typedef void ql_advance(uint32_t count, uint32_t stride, uint64_t **records,
                        const uint32_t *actions, float *rewards, uint32_t *next,
                        float *observations);
typedef uint32_t ql_rule_code(uint64_t *record, float *q, float *more_tables, uint32_t slots,
                              uint32_t actions);

/* Returns the address of the built-in environment of that name, or 0. */
uint64_t ql_built_in(const char *name);

int ql_backend_usable(enum ql_backend backend);

/* Gives run i the generators of (key, streams[i]) and its first state. `keys` has 8 words for each
 * player. Records must hold their starting values and parameters already.
 * Returns 0, or -1 if memory ran out. */
int ql_seed(const struct ql_job *job, const uint64_t *keys, const uint64_t *streams, uint64_t count);

/* Returns whether the job's runs are faster side by side than one after another. */
int ql_gains_by_lanes(const struct ql_job *job);

/* Returns whether the job is plain Q-learning on rows so wide that it is faster with QL_GREEDY. */
int ql_gains_by_greedy(const struct ql_job *job);

/* Sets best_actions from the tables of the first `count` runs. */
void ql_find_greedy(const struct ql_job *job, uint64_t count);

/* Gives each of `count` observations its slot in each tiling. */
void ql_find_tiles(const struct ql_tiles *tiles, const float *observations, uint64_t count,
                   uint32_t *slots);

/* The runs that have yet to reach `stop`, in the budget's unit: runs[first] to runs[end - 1]. Their
 * numbers rise, and their tables span at most 2^30 cells. */
struct ql_queue {
    uint32_t *runs;
    uint64_t first, end, stop;
    uint64_t step_cost; /* the cells that one step may touch, which paces the looks at the clock */
    uint64_t next;      /* the first run that no call has claimed */
    uint32_t claim;     /* how many a call claims at a time, and works on side by side at most */
    uint32_t idle;      /* set by a call that finds no more, so that all calls return */
    const char *loop;   /* the name of the loop that last ran */
};

/* Advances runs from the queue for about `seconds`. Threads may call it side by side.
 * Returns 0, or -1 if memory ran out. */
int ql_train(const struct ql_job *job, enum ql_backend backend, struct ql_queue *queue,
             double seconds);

/* Once all those calls have returned, puts back the claimed runs that are unfinished.
 * Returns 0, or -1 if a user's code failed. */
int ql_requeue(const struct ql_job *job, struct ql_queue *queue);

/* For a loop in a user's function, whose `since` starts at 0. Returns whether `patience` seconds
 * have passed since the first call, or since the last call that returned true. */
int ql_overdue(double *since, const volatile double *patience);

/* Fills each row's empty buckets from its keys. Returns whether those were distinct. */
int ql_build_index(const struct ql_index *index, uint32_t slots, uint64_t rows);

/* Finds the slots of keys in an index of one row. Those that were never met get the last. */
void ql_look_up(const struct ql_index *index, uint32_t slots, const uint64_t *keys, uint64_t count,
                uint32_t *found);

#endif
