/* n-step methods (Sutton and Barto, chapter 7), and Monte Carlo as the case of an endless n.
 * A step's return ends in the latest one-step target, so it bootstraps unless that terminated. */
#include <string.h>

#include "update.h"

INLINE struct ql_pending *pending_of(const struct learner *learner)
{
    const struct ql_job *job = learner->job;
    return job->pending + number(job, learner->run) * job->pending_room * learner->tilings;
}

INLINE void learn_from(const struct learner *learner, const struct ql_pending *step, float target)
{
    uint32_t taken[QL_MAX_TILINGS];
    taken[0] = step->cell;
    for (uint32_t k = 1; k < learner->tilings; k++)
        taken[k] = step[k].cell;
    move_toward(learner, taken, target);
    note_change(learner, step->cell);
}

INLINE void await_return(struct learner own, const struct transition *step)
{
    const struct learner *learner = &own;
    const struct ql_job *job = learner->job;
    uint64_t index = number(job, learner->run), tilings = learner->tilings;
    struct ql_pending *pending = pending_of(learner);
    uint32_t last = job->pending_steps[index]++;
    for (uint32_t k = 0; k < tilings; k++)
        pending[last * tilings + k] = (struct ql_pending){step->taken[k], step->outcome.reward};
    float target = job->last_target[index] = step->target;
    if (last + 1 < learner->setting->n_step)
        return;

    for (uint32_t t = last; t-- > 0;)
        target = pending[t * tilings].reward + learner->setting->gamma * target;
    learn_from(learner, pending, target);
    memmove(pending, pending + tilings, last * tilings * sizeof *pending);
    job->pending_steps[index] = last;
}

void ql_await_return(const struct ql_job *job, struct ql_run *run, const struct transition *step)
{
    WITH_CONSTANTS(await_return, job, run, step);
}

void ql_finish_returns(const struct ql_job *job, struct ql_run *run, float alpha)
{
    struct learner learner = learner_of(job, run, alpha);
    uint64_t index = number(job, run), tilings = learner.tilings;
    struct ql_pending *pending = pending_of(&learner);
    uint32_t count = job->pending_steps[index];
    job->pending_steps[index] = 0;

    /* Each reward gives way to its return. */
    double total = job->last_target[index];
    for (uint32_t t = count; t-- > 0;) {
        if (t + 1 < count)
            total = pending[t * tilings].reward + learner.setting->gamma * total;
        pending[t * tilings].reward = (float)total;
    }

    uint8_t *visited = job->visited ? job->visited + index * cells(job) : NULL;
    for (struct ql_pending *step = pending; step < pending + count * tilings; step += tilings) {
        if (!visited || !visited[step->cell])
            learn_from(&learner, step, step->reward);
        if (visited)
            visited[step->cell] = true;
    }
    for (uint32_t t = 0; visited && t < count; t++)
        visited[pending[t].cell] = false;
}
