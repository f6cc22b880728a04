/* n-step methods (Sutton and Barto, chapter 7), and Monte Carlo as the case of an endless n.
 * A step's return ends in the latest one-step target, so it bootstraps unless that terminated. */
#ifndef QL_N_STEP_H
#define QL_N_STEP_H
#include "update.h"

INLINE struct ql_pending *pending_of(const struct learner *learner)
{
    const struct ql_returns *all = &learner->job->learner.returns;
    return all->pending + learner->index * all->pending_room * learner->tilings;
}

INLINE void learn_from(const struct learner *learner, const struct ql_pending *step, float target)
{
    uint32_t taken[QL_MAX_TILINGS];
    taken[0] = step->cell;
    for (uint32_t k = 1; k < learner->tilings; k++)
        taken[k] = step[k].cell;
    move_toward(learner, taken, step->reward, target);
    note_change(learner, step->cell);
}

INLINE void await_return(struct learner own, const struct transition *step)
{
    const struct learner *learner = &own;
    const struct ql_returns *all = &learner->job->learner.returns;
    uint64_t tilings = learner->tilings, last = all->pending_steps[learner->index];
    struct ql_pending *pending = pending_of(learner), held[QL_MAX_TILINGS];
    float target = all->last_target[learner->index] = step->target, gamma = learner->setting->gamma;
    held[0].cell = step->taken[0], held[0].reward = step->outcome.reward;
    for (uint32_t k = 1; k < tilings; k++)
        held[k].cell = step->taken[k], held[k].reward = step->outcome.reward;
    if (last + 1 < learner->setting->n_step) {
        for (uint32_t k = 0; k < tilings; k++)
            pending[last * tilings + k] = held[k];
        all->pending_steps[learner->index]++;
        return;
    }

    /* Each step takes the place of the one before it, and the oldest comes out. */
    for (uint64_t t = last; t-- > 0;) {
        target = pending[t * tilings].reward + gamma * target;
        for (uint32_t k = 0; k < tilings; k++) {
            struct ql_pending earlier = pending[t * tilings + k];
            pending[t * tilings + k] = held[k];
            held[k] = earlier;
        }
    }
    learn_from(learner, held, target);
}

#endif
