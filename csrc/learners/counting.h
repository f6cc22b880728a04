/* Certainty equivalence (Sutton and Barto, 6.3): count each pair's outcomes, and do value iteration
 * on that model, as if it were exact:
 *     Q(s, a) = (Σ rewards + γ Σ N(s, a, s′) V(s′)) / N(s, a),   V(s) = max Q(s, a) over those tried.
 * A sweep changes all values at once, so no action looks better for having been updated later. */
#ifndef QL_COUNTING_H
#define QL_COUNTING_H
#include "update.h"

enum { FEWEST_WAITS = 8, MOST_WAITS = 2048 }; /* Planning waits for this share of the steps so far. */

/* One run's part of the job's arrays. */
struct counts {
    struct ql_tally *tallies;
    struct ql_link *links;
    struct ql_worth *worths;
    struct ql_planner *planner;
    uint32_t *link_count, *known;
    double *ahead;
};

INLINE void count_step(struct counts model, uint32_t actions, uint32_t cell, struct ql_outcome outcome,
                       uint32_t slots)
{
    struct ql_tally *tally = &model.tallies[cell];
    if (UNLIKELY(tally->count++ == 0)) {
        struct ql_worth *own = &model.worths[cell / actions];
        if (!own->left && model.planner->known < slots)
            model.known[model.planner->known++] = cell / actions;
        own->left = true;
    }
    tally->rewards += outcome.reward;
    model.planner->terminated |= outcome.next >> 31;
    if (outcome.next & QL_TERMINATED)
        return;

    uint32_t *chain = &tally->last_link[scale_word(outcome.next * FOR_ACTION, QL_CHAINS)], k = *chain;
    while (k && model.links[k - 1].state != outcome.next)
        k = model.links[k - 1].same_cell;
    if (UNLIKELY(!k)) {
        struct ql_link link = {0, cell, outcome.next, *chain, 0};
        model.links[(k = *chain = ++*model.link_count) - 1] = link;
    }
    if (UNLIKELY(model.links[k - 1].count++ < 2))
        model.worths[outcome.next].entered += model.worths[outcome.next].entered < 2;
}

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

/* Plans, at `cost` updates a sweep. Returns the number of sweeps. */
EXPORTED uint32_t ql_plan_on_counts(const struct ql_job *job, struct ql_run *run, uint64_t cost);

INLINE void count_and_plan(struct learner learner, const struct transition *step)
{
    struct counts model = counts_of(learner.job, learner.index);
    uint32_t actions = learner.actions;
    count_step(model, actions, *step->taken, step->outcome, learner.job->features.slots);

    /* A sweep takes one update for each link and each cell, and a step earns `planning` of those. */
    struct ql_planner *planner = model.planner;
    uint64_t waited = ++planner->counted - planner->swept_at;
    uint64_t cost = *model.link_count + (uint64_t)planner->known * actions;
    uint64_t earned = waited * learner.setting->planning;
    if (UNLIKELY(earned >= cost && waited >= planner->counted / MOST_WAITS) &&
        (earned >= cost * planner->sweeps || waited >= planner->counted / FEWEST_WAITS)) {
        planner->swept_at = planner->counted;
        planner->sweeps = ql_plan_on_counts(learner.job, learner.run, cost);
    }
}

#endif
