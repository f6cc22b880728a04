/* Learning one run at a time, for updates that need more than one float32 cell. */
#ifndef QL_UPDATE_H
#define QL_UPDATE_H
#include "../core/maths.h"
#include "../core/random.h"
#include "greedy.h"

struct transition {
    const uint32_t *taken; /* the run's cell of `learning` in each tiling */
    float alpha, bootstrap, target;
    struct ql_outcome outcome; /* with the slot entered in place of the state */
    double step_size;          /* by visits, of a one-step update; 0 unless it is known already */
};

/* Makes the update that the job's configuration names. */
EXPORTED void ql_learn(const struct ql_job *job, struct ql_run *run, const struct transition *step);

/* At the end of an episode, learns from the steps that still await their returns. */
EXPORTED void ql_finish_returns(const struct ql_job *job, struct ql_run *run, float alpha);

/* One run's part of the job's arrays. Those that the job does not use are NULL. */
struct learner {
    const struct ql_job *job;
    struct ql_run *run;
    const struct ql_setting *setting;
    float *values, *residue;
    uint64_t *visits;
    const uint8_t *excluded;
    uint32_t tilings, actions; /* A value is the sum of `tilings` cells. */
    bool finds_greedy;
    float alpha; /* of one cell */
    struct ql_journal *journal;
    uint64_t index;   /* the run's number */
    double step_size; /* as in struct transition */
};

INLINE struct learner learner_of(const struct ql_job *job, struct ql_run *run, float alpha)
{
    const struct ql_learner *all = &job->learner;
    uint64_t cell = number(job, run) * cells(job), first = cell * tables_of(job->configuration);
    uint32_t tilings = tilings_of(job);
    struct learner own = {
        job,
        run,
        setting_of(job, run),
        all->learning + first,
        has_option(job, QL_RESIDUES) ? all->residue + first : NULL,
        has_option(job, QL_VISITS) ? all->visits + first : NULL,
        has_option(job, QL_CHANGING_MASKS) && tilings == 1 ? all->excluded + cell : NULL,
        tilings,
        job->configuration.actions,
        has_option(job, QL_GREEDY),
        tilings == 1 ? alpha : alpha / (float)tilings,
        has_option(job, QL_JOURNAL) ? job->recorder.journal : NULL,
        number(job, run),
        0,
    };
    return own;
}

INLINE float best_value(const struct learner *learner, uint32_t slot)
{
    size_t row = slot * learner->actions;
#ifndef QL_NO_VECTORS
    if (!learner->excluded)
        return row_max(learner->values + row, learner->actions);
#endif
    float best = -INFINITE;
    UNROLL(4)
    for (size_t a = 0; a < learner->actions; a++) {
        bool excluded = learner->excluded && learner->excluded[row + a];
        float value = excluded ? -INFINITE : learner->values[row + a];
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
    if (learner->step_size > 0)
        return learner->step_size;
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

/* Must follow a change to any cell but the present step's, which the step looks after itself. */
INLINE void note_change(const struct learner *learner, uint32_t cell)
{
    if (UNLIKELY(learner->finds_greedy))
        find_greedy(learner->job, learner->run, cell / learner->actions);
}

/* Returns the value, if the journal will need it. */
INLINE float before_update(const struct learner *learner, const uint32_t *taken)
{
    return UNLIKELY(learner->journal) ? value_of(learner, taken) : 0;
}

INLINE void note_update(const struct learner *learner, const uint32_t *taken, float reward,
                        float old_value, double target)
{
    struct ql_journal *journal = learner->journal;
    if (UNLIKELY(journal) && journal->count++ < journal->room) {
        struct ql_note note = {(double)*taken, reward, old_value, target, value_of(learner, taken)};
        journal->notes[journal->count - 1] = note;
    }
}

/* The reward is only for the journal. */
INLINE void move_toward(const struct learner *learner, const uint32_t *taken, float reward,
                        float target)
{
    float old_value = before_update(learner, taken);
    double error = visit(learner, taken, target);
    for (uint32_t k = 0; k < learner->tilings; k++)
        apply_error(learner, taken[k], error, 1);
    note_update(learner, taken, reward, old_value, target);
}

INLINE bool has_plain_table(const struct learner *own)
{
    return !(own->residue || own->excluded || own->tilings > 1 || own->finds_greedy || own->journal);
}

/* Returns the same learner, with what has_plain_table has found as constants. */
INLINE struct learner on_plain_table(struct learner own)
{
    own.residue = NULL, own.visits = NULL, own.excluded = NULL;
    own.tilings = 1, own.finds_greedy = false, own.journal = NULL;
    return own;
}

/* Defines the update `name`, which calls an inlined function of a learner and a transition. */
#define DEFINE_UPDATE(name, function)                                \
    EXPORTED void name(const struct ql_job *job, struct ql_run *run, \
                       const struct transition *step)                \
    {                                                                \
        struct learner own = learner_of(job, run, step->alpha);      \
        if (!has_plain_table(&own))                                  \
            function(own, step);                                     \
        else if (own.actions == 4)                                   \
            own.actions = 4, function(on_plain_table(own), step);    \
        else                                                         \
            function(on_plain_table(own), step);                     \
    }

#endif
