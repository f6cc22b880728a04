/* Questions about a job and one of its runs. */
#ifndef QL_RUNS_H
#define QL_RUNS_H
#include "base.h"
#include "job.h"

#define has_option(job, option) (((job)->configuration.options & (option)) != 0)

/* A driver whose jobs have one run each defines QL_ONE_RUN, and the counts below as constants. Its
 * tables cannot grow, so none is sparse. */
#ifdef QL_ONE_RUN
#define number(job, run) ((uint64_t)0)
#define is_sparse(job) false
#define has_keys(job) false
#else
#define number(job, run) ((uint64_t)((run) - (job)->learner.runs))
#define is_sparse(job) ((job)->features.index.bucket_count != 0)
#define has_keys(job) ((job)->features.index.key_words != 0)
#define PLAYERS_OF(job) ((job)->environment.players)
#define TILINGS_OF(tiles) ((tiles).tilings)
#define DIMENSIONS_OF(tiles) ((tiles).dimensions)
#endif

INLINE const struct ql_setting *setting_of(const struct ql_job *job, const struct ql_run *run)
{
    return &job->learner.settings[run->setting];
}

INLINE uint32_t cells(const struct ql_job *job)
{
    return job->features.slots * job->configuration.actions;
}

#define EACH_DIMENSION(d, tiles) UNROLL_ALL for (uint32_t d = 0; d < DIMENSIONS_OF(tiles); d++)

/* Returns how many tables learn, each with a row for every slot. */
INLINE uint32_t tables_of(struct ql_configuration is)
{
    return is.target == QL_DOUBLE ? 2 : 1;
}

/* Returns how many slots add up to one value. */
INLINE uint32_t tilings_of(const struct ql_job *job)
{
    return job->configuration.features == QL_TILES ? TILINGS_OF(job->features.tiles) : 1;
}

INLINE uint64_t progress(const struct ql_job *job, const struct ql_run *run)
{
    return job->recorder.by_episodes ? run->episodes : run->steps;
}

/* Returns all ones while the run follows its explorer, and then 0. */
INLINE uint32_t exploring_now(const struct ql_job *job, const struct ql_run *run)
{
    return -(uint32_t)(progress(job, run) < setting_of(job, run)->explore_for);
}

/* Returns the step at which the run will count as stable, unless a greedy action changes first. */
INLINE uint64_t stable_mark(const struct ql_job *job, uint64_t index)
{
    if (!job->recorder.until_stable)
        return UINT64_MAX;
    uint64_t since = 0;
    UNROLL_ALL
    for (uint32_t k = 0; k < PLAYERS_OF(job); k++)
        if (job[k].recorder.stable_since[index] > since)
            since = job[k].recorder.stable_since[index];
    return since + job->recorder.until_stable;
}

INLINE uint32_t room_for_updates(const struct ql_job *job, const struct ql_run *run)
{
    const struct ql_returns *returns = &job->learner.returns;
    const struct ql_links *model = &job->learner.model;
    uint32_t update = job->configuration.update;
    if (update == QL_RETURNS && returns->pending_room < setting_of(job, run)->n_step)
        return returns->pending_room - returns->pending_steps[number(job, run)];
    if (update == QL_SWEEPING || update == QL_COUNTING)
        return model->link_room - model->link_count[number(job, run)];
    return UINT32_MAX;
}

/* Returns the number of steps for which the run's growing arrays surely have room. A step that ends
 * an episode meets two states. */
INLINE uint32_t room_left(const struct ql_job *job, const struct ql_run *run)
{
    if (!is_sparse(job))
        return room_for_updates(job, run);
    uint32_t unused = job->features.slots - 1 - job->features.index.met[number(job, run)];
    return (uint32_t)least(unused / 2, room_for_updates(job, run));
}

INLINE uint64_t *record_of(const struct ql_job *job, uint64_t index)
{
    return job->environment.records + index * job->environment.record_words;
}

INLINE const uint8_t *mask_of(const uint64_t *record)
{
    return (const uint8_t *)(record + QL_HEADER_WORDS);
}

INLINE uint64_t *rule_record_of(const struct ql_job *job, uint64_t index)
{
    return job->learner.rule.rule_records + index * job->learner.rule.rule_words;
}

/* One run's part of the arrays of certainty equivalence. */
struct counts {
    struct ql_tally *tallies;
    struct ql_link *links;
    struct ql_worth *worths;
    struct ql_planner *planner;
    uint32_t *link_count, *known;
    double *ahead;
};

INLINE struct counts counts_of(const struct ql_job *job, uint64_t index)
{
    const struct ql_counting *all = &job->learner.counting;
    const struct ql_links *links = &job->learner.model;
    uint64_t slots = job->features.slots;
    struct counts model = {all->tallies + index * cells(job), links->links + index * links->link_room,
                           all->worths + index * slots,       all->planner + index,
                           links->link_count + index,         all->known_slots + index * slots,
                           all->ahead + index * cells(job)};
    return model;
}

/* A stage is what follows from a run's counts. It holds until one of them reaches its mark. */
struct stage {
    uint64_t step_mark, episode_mark;
    struct ql_bin *bin;
    float alpha, explore;
    uint32_t exploring;
    uint32_t places[3]; /* in both schedules and among the bins; a search looks there first */
};

/* stage.c */
EXPORTED void ql_find_stage(const struct ql_job *job, const struct ql_run *run, uint64_t stop,
                   struct stage *stage);

/* recorder.c. The second acts if the bin has just ended, or for all bins left if `stable`. */
EXPORTED void ql_record_step(const struct ql_job *job, const struct ql_run *run,
                    const struct ql_bin *bin, uint32_t cell);
EXPORTED void ql_record_bin(const struct ql_job *job, const struct ql_run *run,
                   const struct ql_bin *bin, bool stable);

#endif
