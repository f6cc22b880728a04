/* The choice among the updates that go one run at a time. Each has a file of its own. */
#include "update.h"

#define EACH_UPDATE(each)                                                    \
    each(QL_TRACES, ql_follow_traces) each(QL_RETURNS, ql_await_return)      \
    each(QL_DYNA, ql_plan_at_random) each(QL_SWEEPING, ql_plan_by_priority)  \
    each(QL_DIFFERENTIAL, ql_learn_differential) each(QL_COUNTING, ql_plan_on_counts)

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
    move_toward(&learner, step->taken, step->outcome.reward, step->target);
}
