/* The choice among the updates that go one run at a time. */
#include "update.h"

/* Sutton and Barto's 10.3, and Wan, Naik and Sutton (2021): a reward counts by how far it is above
 * the average reward, whose estimate learns from the same TD error. */
INLINE void learn_differential(struct learner learner, const struct transition *step)
{
    double *average = learner.job->average_reward + number(learner.job, learner.run);
    double error = visit(&learner, step->taken, step->target) - *average;
    for (uint32_t k = 0; k < learner.tilings; k++) {
        apply_error(&learner, step->taken[k], error, 1);
        *average += learner.setting->eta * step_size(&learner, step->taken[k]) * error;
    }
}

void ql_learn(const struct ql_job *job, struct ql_run *run, const struct transition *step)
{
    if (job->traces) {
        ql_follow_traces(job, run, step);
    } else if (job->memory) {
        ql_plan_at_random(job, run, step);
    } else if (job->pairs) {
        ql_plan_by_priority(job, run, step);
    } else if (job->pending_steps) {
        ql_await_return(job, run, step);
    } else if (job->average_reward) {
        WITH_CONSTANTS(learn_differential, job, run, step);
    } else {
        struct learner learner = learner_of(job, run, step->alpha);
        move_toward(&learner, step->taken, step->target);
    }
}

int ql_gains_by_lanes(const struct ql_job *job)
{
    /* Where nearly all work goes lane by lane, more lanes would only crowd the cache. */
    bool gains = true;
    for (const struct ql_job *own = job; own == job || own < job + job->agents; own++)
        gains &= !own->moves && !own->pairs && (!own->traces || suits_dense_traces(own));
    return gains;
}

int ql_gains_by_policies(const struct ql_job *job)
{
    return job->actions >= 10 && job->rule == QL_MAX && !job->best_actions && !job->agents &&
           !job->tiles.tilings && !job->masked && !job->excluded && !job->by_lane &&
           !job->residue && !job->softmax && !job->ucb && !job->goals;
}

void ql_find_policies(const struct ql_job *job, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        for (uint32_t state = 0; state < job->states; state++)
            find_greedy(job, &job->runs[i], state);
}
