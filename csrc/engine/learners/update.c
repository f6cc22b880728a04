/* The choice among the updates that go one run at a time. */
#include "update.h"

/* Sutton and Barto's 10.3, and Wan, Naik and Sutton (2021): a reward counts by how far it is above
 * the average reward, whose estimate learns from the same TD error. */
static void learn_differential(const struct learner *learner, const struct transition *step)
{
    double *average = learner->job->average_reward + number(learner->job, learner->run);
    double error = visit(learner, step->taken, step->target) - *average;
    for (uint32_t k = 0; k < learner->tilings; k++) {
        apply_error(learner, step->taken[k], error, 1);
        *average += learner->setting->eta * step_size(learner, step->taken[k]) * error;
    }
}

void ql_learn(const struct ql_job *job, struct ql_run *run, const struct transition *step)
{
    struct learner learner = learner_of(job, run, step->alpha);
    if (job->traces)
        ql_follow_traces(&learner, step);
    else if (job->memory)
        ql_plan_at_random(&learner, step);
    else if (job->pairs)
        ql_plan_by_priority(&learner, step);
    else if (job->pending_steps)
        ql_await_return(&learner, step);
    else if (job->average_reward)
        learn_differential(&learner, step);
    else
        move_toward(&learner, step->taken, step->target);
}

void ql_find_policies(const struct ql_job *job, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        for (uint32_t state = 0; state < job->states; state++)
            find_greedy(job, &job->runs[i], state);
}
