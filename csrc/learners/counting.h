/* Certainty equivalence (Sutton and Barto, 6.3): count each pair's outcomes, and do value iteration
 * on that model, as if it were exact:
 *     Q(s, a) = (Σ rewards + γ Σ N(s, a, s′) V(s′)) / N(s, a),   V(s) = max Q(s, a) over those tried.
 * A sweep changes all values at once, so no action looks better for having been updated later. */
#ifndef QL_COUNTING_H
#define QL_COUNTING_H
#include "update.h"

enum { FEWEST_WAITS = 8, MOST_WAITS = 2048 }; /* Planning waits for this share of the steps so far. */

/* Returns where the search for a pair's link to that state begins. */
INLINE uint32_t *chain_of(struct ql_tally *tally, uint32_t state)
{
    return &tally->last_link[scale_word(state * FOR_ACTION, QL_CHAINS)];
}

INLINE void count_step(const struct counts *model, uint32_t actions, uint32_t cell,
                       struct ql_outcome outcome, uint32_t slots)
{
    struct ql_tally *tally = &model->tallies[cell];
    if (UNLIKELY(tally->count++ == 0)) {
        struct ql_worth *own = &model->worths[cell / actions];
        if (!own->left && model->planner->known < slots)
            model->known[model->planner->known++] = cell / actions;
        own->left = true;
    }
    tally->rewards += outcome.reward;
    model->planner->terminated |= outcome.next >> 31;
    if (outcome.next & QL_TERMINATED)
        return;

    uint32_t *chain = chain_of(tally, outcome.next), k = *chain;
    while (k && model->links[k - 1].state != outcome.next)
        k = model->links[k - 1].same_cell;
    if (UNLIKELY(!k)) {
        struct ql_link link = {0, cell, outcome.next, *chain, 0};
        model->links[(k = *chain = ++*model->link_count) - 1] = link;
    }
    if (UNLIKELY(model->links[k - 1].count++ < 2))
        model->worths[outcome.next].entered += model->worths[outcome.next].entered < 2;
}

/* Plans, at `cost` updates a sweep. Returns the number of sweeps. */
EXPORTED uint32_t ql_plan_on_counts(const struct ql_job *job, struct ql_run *run, uint64_t cost);

INLINE void count_and_plan(const struct ql_job *job, struct ql_run *run, const struct counts *model,
                           const struct transition *step)
{
    uint32_t actions = job->configuration.actions;
    count_step(model, actions, *step->taken, step->outcome, job->features.slots);

    /* A sweep takes one update for each link and each cell, and a step earns `planning` of those. */
    struct ql_planner *planner = model->planner;
    uint64_t waited = ++planner->counted - planner->swept_at;
    if (waited < planner->counted / MOST_WAITS)
        return;
    uint64_t cost = *model->link_count + (uint64_t)planner->known * actions;
    uint64_t earned = waited * setting_of(job, run)->planning;
    if (UNLIKELY(earned >= cost) &&
        (earned >= cost * planner->sweeps || waited >= planner->counted / FEWEST_WAITS)) {
        planner->swept_at = planner->counted;
        planner->sweeps = ql_plan_on_counts(job, run, cost);
    }
}

#endif
