/* n-step methods (Sutton and Barto, chapter 7), and Monte Carlo as the case of an endless n.
 * A step's return ends in the latest one-step target, so it bootstraps unless that terminated. */
#include "update.h"

INLINE struct ql_pending *pending_of(const struct learner *learner)
{
    const struct ql_returns *all = &learner->job->learner.returns;
    return all->pending + number(learner->job, learner->run) * all->pending_room * learner->tilings;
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
    uint64_t index = number(learner->job, learner->run), tilings = learner->tilings;
    struct ql_pending *pending = pending_of(learner);
    uint32_t last = all->pending_steps[index]++;
    for (uint32_t k = 0; k < tilings; k++) {
        pending[last * tilings + k].cell = step->taken[k];
        pending[last * tilings + k].reward = step->outcome.reward;
    }
    float target = all->last_target[index] = step->target;
    if (last + 1 < learner->setting->n_step)
        return;

    for (uint32_t t = last; t-- > 0;)
        target = pending[t * tilings].reward + learner->setting->gamma * target;
    learn_from(learner, pending, target);
    for (uint64_t k = 0; k < last * tilings; k++)
        pending[k] = pending[k + tilings];
    all->pending_steps[index] = last;
}

DEFINE_UPDATE(ql_await_return, await_return)

EXPORTED void ql_finish_returns(const struct ql_job *job, struct ql_run *run, float alpha)
{
    const struct ql_returns *all = &job->learner.returns;
    struct learner learner = learner_of(job, run, alpha);
    uint64_t index = number(job, run), tilings = learner.tilings;
    struct ql_pending *pending = pending_of(&learner);
    uint32_t count = all->pending_steps[index];
    all->pending_steps[index] = 0;

    /* Each reward is replaced by the return that follows from it. */
    double total = all->last_target[index];
    for (uint32_t t = count; t-- > 0;) {
        if (t + 1 < count)
            total = pending[t * tilings].reward + learner.setting->gamma * total;
        pending[t * tilings].reward = (float)total;
    }

    uint8_t *visited = has_option(job, QL_FIRST_VISIT) ? all->visited + index * cells(job) : NULL;
    for (struct ql_pending *step = pending; step < pending + count * tilings; step += tilings) {
        if (!visited || !visited[step->cell])
            learn_from(&learner, step, step->reward);
        if (visited)
            visited[step->cell] = true;
    }
    for (uint32_t t = 0; visited && t < count; t++)
        visited[pending[t].cell] = false;
}
