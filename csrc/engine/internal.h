/* What the engine's files share. */
#ifndef QL_INTERNAL_H
#define QL_INTERNAL_H
#include <float.h>
#include <stdbool.h>
#include <stddef.h>

#include "../clock.h"
#include "engine.h"

#if FLT_EVAL_METHOD != 0 || defined(__FAST_MATH__)
#error "results are defined to the bit: build without fast-math or excess precision"
#endif

#define INLINE static inline __attribute__((always_inline))
/* For what few loops use: inlined in all, only to be removed again, it would slow the build.
 * Such a function takes a pointer to a copy of the context, so that the caller's stays constant. */
#define APART static __attribute__((noinline))
#define UNLIKELY(condition) (__builtin_expect(!!(condition), 0) != 0)

/* One call's work. Its runs' tables lie within 32-bit reach of run `first`. */
struct run_range {
    uint64_t first, stop;
    struct ql_queue *queue;
    uint64_t next, end; /* the places in the queue that it has claimed and not begun */
    struct slice slice;
    float *room; /* for dense traces */
};

/* What follows from a run's counts, and holds until one of them reaches its mark. */
struct stage {
    uint64_t step_mark, episode_mark;
    struct ql_bin *bin;
    float alpha, explore;
    uint32_t places[2]; /* in their schedules. The next search looks just past these first. */
};

/* backends/. Each returns false if memory ran out. */
bool ql_train_scalar(const struct ql_job *job, struct run_range range);
bool ql_train_avx2(const struct ql_job *job, struct run_range range);
bool ql_train_avx512(const struct ql_job *job, struct run_range range);
bool ql_train_neon(const struct ql_job *job, struct run_range range);

/* backends/scalar.c. Chooses in the run's own observation. `scratch` is as an agent's, and is NULL
 * for a plain table of 4 or 6 actions. */
uint32_t ql_first_action(const struct ql_job *job, struct ql_run *run, float explore,
                         float *scratch);

/* backends/scalar.c: notes the mask in the run's record. */
void ql_note_mask(const struct ql_job *job, struct ql_run *run);

/* environments/compiled.c. Starts an episode, or returns false if the environment has failed. */
bool ql_reset(const struct ql_job *job, struct ql_run *run);

/* schedule.c */
void ql_find_stage(const struct ql_job *job, const struct ql_run *run, uint64_t stop,
                   struct stage *stage);

/* What ql_learn learns from. */
struct transition {
    const uint32_t *taken; /* the run's cell in each tiling; for Double Q, through both tables */
    float alpha, bootstrap, target;
    struct ql_outcome outcome;
};

/* learners/update.c */
void ql_learn(const struct ql_job *job, struct ql_run *run, const struct transition *step);

/* learners/n_step.c: at an episode's end, learns from the steps that still await their returns. */
void ql_finish_returns(const struct ql_job *job, struct ql_run *run, float alpha);

/* learners/own_rule.c. `step` lies in the run's record; for a choice it is NULL after a failure. */
void ql_own_update(const struct ql_job *job, struct ql_run *run, struct ql_rule_step *step);
uint32_t ql_own_action(const struct ql_job *job, const struct ql_run *run,
                       struct ql_rule_step *step, uint32_t row);

/* learners/prediction.c. Where the mask allows none of the policy's actions, any allowed one. */
uint32_t ql_given_action(const struct ql_job *job, uint32_t state, const uint8_t *mask,
                         uint32_t draw);

/* recording.c. The second acts if the bin has just ended, or for all bins left if `stable`. */
void ql_record_step(const struct ql_job *job, const struct ql_run *run, const struct ql_bin *bin,
                    uint32_t cell);
void ql_record_bin(const struct ql_job *job, const struct ql_run *run, const struct ql_bin *bin,
                   bool stable);

/* maths.c */
double ql_normal(uint32_t *random);

INLINE uint64_t progress(const struct ql_job *job, const struct ql_run *run)
{
    return job->by_episodes ? run->episodes : run->steps;
}

INLINE uint64_t number(const struct ql_job *job, const struct ql_run *run)
{
    return (uint64_t)(run - job->runs);
}

INLINE uint32_t cells(const struct ql_job *job)
{
    return job->states * job->actions;
}

/* The step at which the run will count as stable, unless a greedy policy changes before. */
INLINE uint64_t stable_mark(const struct ql_job *job, const struct ql_run *run)
{
    if (!job->until_stable)
        return UINT64_MAX;
    uint64_t index = number(job, run), since = job->stable_since[index];
    for (uint32_t k = 1; k < job->agents; k++)
        since = since > job[k].stable_since[index] ? since : job[k].stable_since[index];
    return since + job->until_stable;
}

INLINE bool has_work(const struct ql_job *job, const struct ql_run *run, uint64_t stop)
{
    return progress(job, run) < stop && run->steps < stable_mark(job, run);
}

INLINE uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* The steps for which the run's growing arrays surely have room. */
INLINE uint32_t room_left(const struct ql_job *job, const struct ql_run *run)
{
    if (job->pending_steps && job->pending_room < job->settings[run->setting].n_step)
        return job->pending_room - job->pending_steps[number(job, run)];
    return job->pairs ? job->link_room - job->link_count[number(job, run)] : UINT32_MAX;
}

/* On a small table, one pass in vectors over a trace for every cell beats a list of the live ones. */
INLINE bool suits_dense_traces(const struct ql_job *job)
{
    return job->traces && cells(job) <= 512 && !job->tiles.tilings && !job->residue &&
           !job->best_actions && !job->excluded;
}

INLINE bool records_steps(const struct ql_job *job)
{
    return job->actions_by_bin || job->optimal_by_bin;
}

INLINE bool records_bins(const struct ql_job *job)
{
    return job->q_by_bin || job->error_by_bin;
}

INLINE bool rule_has_failed(const struct ql_job *job, uint64_t index)
{
    return job->rule_records && job->rule_records[index * job->rule_words + QL_FAILURE];
}

#endif
