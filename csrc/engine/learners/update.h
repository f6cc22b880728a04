/* Learning one run at a time, for updates that need more than one float32 cell. */
#ifndef QL_UPDATE_H
#define QL_UPDATE_H
#include "../random.h"
#include "greedy.h"

/* One run's share of the job's arrays. A value is the sum of `tilings` cells. */
struct learner {
    const struct ql_job *job;
    struct ql_run *run;
    const struct ql_setting *setting;
    float *values, *residue;
    uint64_t *visits;
    const uint8_t *excluded;
    uint32_t tilings, actions;
    bool follows_policy;
    float alpha; /* of one cell */
};

INLINE struct learner learner_of(const struct ql_job *job, struct ql_run *run, float alpha)
{
    uint64_t own = number(job, run) * cells(job), share = own * (job->table_pair ? 2 : 1);
    uint32_t tilings = job->tiles.tilings ? job->tiles.tilings : 1;
    return (struct learner){
        .job = job,
        .run = run,
        .setting = &job->settings[run->setting],
        .values = (job->table_pair ? job->table_pair : job->q) + share,
        .residue = job->residue ? job->residue + share : NULL,
        .visits = job->visits ? job->visits + share : NULL,
        .excluded = job->excluded && tilings == 1 ? job->excluded + own : NULL,
        .tilings = tilings,
        .actions = job->actions,
        .follows_policy = job->best_actions != NULL,
        .alpha = tilings == 1 ? alpha : alpha / (float)tilings,
    };
}

INLINE float best_value(const struct learner *learner, uint32_t state)
{
    size_t row = state * learner->actions;
    float best = -INFINITY;
#pragma GCC unroll 4
    for (size_t a = 0; a < learner->actions; a++) {
        bool excluded = learner->excluded && learner->excluded[row + a];
        float value = excluded ? -INFINITY : learner->values[row + a];
        best = best > value ? best : value;
    }
    return best;
}

INLINE float value_of(const struct learner *learner, const uint32_t *taken)
{
    float sum = learner->values[taken[0]];
    for (uint32_t k = 1; k < learner->tilings; k++)
        sum += learner->values[taken[k]];
    return sum;
}

/* Counts a visit, and returns how far the value is from the target. */
INLINE double visit(const struct learner *learner, const uint32_t *taken, float target)
{
    for (uint32_t k = 0; learner->visits && k < learner->tilings; k++)
        learner->visits[taken[k]]++;
    if (!learner->residue || learner->tilings > 1)
        return target - value_of(learner, taken);
    return target - ((double)learner->values[*taken] + learner->residue[*taken]);
}

INLINE double step_size(const struct learner *learner, uint32_t cell)
{
    if (!learner->visits)
        return learner->alpha;
    double visits = (double)learner->visits[cell], power = learner->setting->power;
    return 1 / (float)learner->tilings *
           (power == 1 ? 1 / visits : ql_exp(-power * ql_log(visits)));
}

/* Adds alpha * error * weight to a cell. With a residue the sum keeps 48 bits, so that a step
 * far below the cell's last digit still counts. */
INLINE void apply_error(const struct learner *learner, uint32_t cell, double error, float weight)
{
    if (!learner->residue) {
        learner->values[cell] += learner->alpha * (float)error * weight;
        return;
    }
    double sum = ((double)learner->values[cell] + learner->residue[cell]) +
                 step_size(learner, cell) * error * weight;
    learner->values[cell] = (float)sum;
    learner->residue[cell] = (float)(sum - learner->values[cell]);
}

/* After a change to a cell other than the present step's, which the loop follows itself. */
INLINE void note_change(const struct learner *learner, uint32_t cell)
{
    if (UNLIKELY(learner->follows_policy))
        find_greedy(learner->job, learner->run, cell / learner->actions);
}

INLINE void move_toward(const struct learner *learner, const uint32_t *taken, float target)
{
    double error = visit(learner, taken, target);
    for (uint32_t k = 0; k < learner->tilings; k++)
        apply_error(learner, taken[k], error, 1);
}

/* Calls an inlined function of a learner, with constants where it has a plain table. */
#define WITH_CONSTANTS(function, job, run, step)                                       \
    do {                                                                               \
        struct learner own = learner_of(job, run, (step)->alpha);                      \
        if (own.residue || own.excluded || own.tilings > 1 || own.follows_policy) {    \
            function(own, step);                                                       \
            break;                                                                     \
        }                                                                              \
        own.residue = NULL, own.visits = NULL, own.excluded = NULL;                    \
        own.tilings = 1, own.follows_policy = false;                                   \
        if (own.actions == 4)                                                          \
            own.actions = 4, function(own, step);                                      \
        else                                                                           \
            function(own, step);                                                       \
    } while (0)

/* Each has a file of its own. */
void ql_follow_traces(const struct ql_job *job, struct ql_run *run, const struct transition *step);
void ql_plan_at_random(const struct ql_job *job, struct ql_run *run, const struct transition *step);
void ql_plan_by_priority(const struct ql_job *job, struct ql_run *run, const struct transition *step);
void ql_await_return(const struct ql_job *job, struct ql_run *run, const struct transition *step);

#endif
