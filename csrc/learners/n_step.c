/* The end of an episode, for n-step methods and Monte Carlo. */
#include "n_step.h"

INLINE void finish_returns(struct learner learner, uint32_t count)
{
    const struct ql_job *job = learner.job;
    const struct ql_returns *all = &job->learner.returns;
    uint64_t index = learner.index, tilings = learner.tilings;
    struct ql_pending *pending = pending_of(&learner);

    /* Each reward is replaced by the return that follows from it. */
    double total = all->last_target[index], gamma = learner.setting->gamma;
    pending[(count - 1) * tilings].reward = (float)total;
    for (uint32_t t = count - 1; t-- > 0;) {
        total = pending[t * tilings].reward + gamma * total;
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

EXPORTED void ql_finish_returns(const struct ql_job *job, struct ql_run *run, float alpha)
{
    struct learner own = learner_of(job, run, alpha);
    uint32_t count = job->learner.returns.pending_steps[own.index];
    job->learner.returns.pending_steps[own.index] = 0;
    if (count && has_plain_table(&own))
        finish_returns(on_plain_table(own), count);
    else if (count)
        finish_returns(own, count);
}
