/* The choice among the updates that go one run at a time. Each has a file of its own. Those in
 * headers are compiled here, and also inlined into the loops that are made for them. */
#include "counting.h"
#include "differential.h"
#include "n_step.h"

DEFINE_UPDATE(ql_await_return, await_return)
DEFINE_UPDATE(ql_learn_differential, learn_differential)

EXPORTED void ql_count_and_plan(const struct ql_job *job, struct ql_run *run,
                                const struct transition *step)
{
    struct counts model = counts_of(job, number(job, run));
    count_and_plan(job, run, &model, step);
}

#define EACH_UPDATE(each)                                                    \
    each(QL_TRACES, ql_follow_traces) each(QL_RETURNS, ql_await_return)      \
    each(QL_DYNA, ql_plan_at_random) each(QL_SWEEPING, ql_plan_by_priority)  \
    each(QL_DIFFERENTIAL, ql_learn_differential) each(QL_COUNTING, ql_count_and_plan)

#define DECLARE(update, name) \
    EXPORTED void name(const struct ql_job *job, struct ql_run *run, const struct transition *step);
EACH_UPDATE(DECLARE)

EXPORTED void ql_learn(const struct ql_job *job, struct ql_run *run, const struct transition *step)
{
#define CALL(kind, name)                     \
    if (job->configuration.update == kind) { \
        name(job, run, step);                \
        return;                              \
    }
    EACH_UPDATE(CALL)
    struct learner learner = learner_of(job, run, step->alpha);
    learner.step_size = step->step_size;
    move_toward(&learner, step->taken, step->outcome.reward, step->target);
}
