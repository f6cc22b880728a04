/* The engine: many independent runs of a TD algorithm on one finite problem.
 *
 * The caller owns all buffers and checks all indices. A state s is named by its `row`,
 * s * actions, and a pair (s, a) by its `cell`, row + a. Table values may be anything,
 * NaN included: no index depends on them being sane. */
#ifndef QL_ENGINE_H
#define QL_ENGINE_H
#include <stdint.h>

#define QL_ENDED 0x80000000
#define QL_NO_ACTION 0xFFFFFFFF
#define QL_MAX_SLOTS 4
#define QL_TRACE_RANGE 100000 /* a trace lighter than 1 / this is dropped */

enum ql_backend { QL_SCALAR, QL_AVX2, QL_NEON };

/* What a step bootstraps from. Traces and planning come on top; see struct ql_job. */
enum ql_rule { QL_MAX, QL_SARSA, QL_EXPECTED, QL_DOUBLE };

struct ql_outcome {
    uint32_t next; /* the next row, plus QL_ENDED if the episode terminates */
    float reward;
};

/* A draw, read as signed, takes the first choice whose bound is not below it. */
struct ql_model {
    uint32_t actions, cells;
    const struct ql_outcome *outcomes;

    /* If all pairs have the same odds, cell c has outcomes c * slots onward. */
    uint32_t slots;
    int32_t slot_bounds[QL_MAX_SLOTS];
    /* Otherwise slots is 0, and cell c has outcomes first[c] to first[c + 1] - 1. */
    const uint32_t *first;
    const int32_t *bounds;

    const float *noise;   /* by cell, the reward's standard deviation; or NULL */
    const float *ceiling; /* by cell, +inf if allowed and -inf if masked; or NULL */

    uint32_t starts;
    const uint32_t *start_rows;
    const int32_t *start_bounds; /* NULL if all starts are equally likely */
};

/* values[min(count / every, last)], where count is the run's steps or episodes so far. */
struct ql_schedule {
    const float *values;
    uint64_t every;
    uint32_t last;
    uint32_t by_episodes;
};

/* What may differ between the runs of one job. */
struct ql_setting {
    struct ql_schedule alpha;
    struct ql_schedule explore; /* epsilon, or the softmax temperature */
    double power;               /* alpha = 1 / visits^power, if the job counts visits */
    float gamma, trace_decay;
    uint32_t planning;
};

/* With its share of the job's arrays, this is all that a run needs to carry on. */
struct ql_run {
    uint32_t step_random[4];  /* actions and outcomes: the same number of draws each step */
    uint32_t event_random[4]; /* starts, Sarsa's first action, noise, planning */
    uint64_t steps, episodes;
    uint64_t episode_start; /* `steps` when this episode began */
    double episode_return;
    uint32_t row;
    uint32_t action; /* chosen and not yet taken, or QL_NO_ACTION */
    uint32_t live_traces, known_pairs;
    uint32_t rewarded; /* whether any reward was other than zero */
    uint32_t setting;
};

/* Totals over the episodes that ended in one stretch of the budget. */
struct ql_bin {
    double returns;
    uint64_t episodes, steps, truncated;
};

struct ql_trace {
    uint32_t cell;
    float weight;
};

struct ql_job {
    struct ql_model model;
    const struct ql_setting *settings;
    enum ql_rule rule;
    uint32_t softmax;
    uint64_t cap; /* steps an episode */

    uint32_t by_episodes; /* the unit of the budget and of `edges` */
    uint32_t bins;
    const uint64_t *edges; /* bins + 1, rising from 0 to the budget */

    /* The rest holds one share for each run, and is NULL where unused. */
    struct ql_run *runs;
    struct ql_bin *curve;
    float *q;
    float *twins;     /* Double Q's two tables as (states, 2, actions); q is their mean */
    float *residue;   /* what rounding took from each learning cell (of twins, if any) */
    uint64_t *visits; /* updates of each learning cell; comes with residue */

    struct ql_trace *traces;
    uint32_t trace_room, accumulate;

    struct ql_outcome *memory; /* Dyna's model: the last `recall` outcomes of each cell */
    uint32_t *seen;            /* by cell, outcomes stored, kept below 2 * recall */
    uint32_t *known;           /* the cells seen, in order of first visit */
    uint32_t recall;

    uint64_t step_cost; /* table cells that one step may touch; paces the looks at the clock */
};

/* exp (for x <= 0) and log, with the same bits on every platform. */
double ql_exp(double x);
double ql_log(double x);

/* Turns each group's probabilities, first[g] to first[g + 1] - 1, into bounds for a draw. */
void ql_lay_bounds(const uint32_t *first, uint32_t groups, const double *probability,
                   int32_t *bounds);

int ql_backend_usable(enum ql_backend backend);

/* Gives run i the generators of (key, numbers[i]) and its first state. */
void ql_seed(const struct ql_job *job, const uint64_t *key, const uint64_t *numbers,
             uint64_t count);

/* Advances runs *first to end - 1 toward `stop`, in the budget's unit, for about `seconds`.
 * Moves *first up to the first run that has yet to get there, and returns how many have, counting
 * no further than 64; or -1 if memory ran out. */
int ql_train(const struct ql_job *job, enum ql_backend backend, uint64_t *first, uint64_t end,
             uint64_t stop, double seconds);

/* The same loop, turned inside out for an environment that the caller steps. ql_restart drops
 * any unfinished episode and returns a seed; the caller resets with it and sets the run's row.
 * ql_act and ql_observe then alternate, and return -1 if memory ran out. */
uint32_t ql_restart(const struct ql_job *job, uint64_t run);
int64_t ql_act(const struct ql_job *job, uint64_t run);
int ql_observe(const struct ql_job *job, uint64_t run, uint32_t next, double reward,
               int truncated);

#endif
