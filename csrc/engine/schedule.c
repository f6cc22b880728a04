/* From a run's counts to its step size, exploration and curve bin, and when those next change. */
#include "internal.h"

static void mark(struct plan *plan, bool by_episodes, uint64_t count)
{
    uint64_t *nearest = by_episodes ? &plan->episode_mark : &plan->step_mark;
    *nearest = least(*nearest, count);
}

static float follow(const struct ql_schedule *schedule, const struct ql_run *run,
                    struct plan *plan)
{
    if (schedule->last == 0)
        return schedule->values[0];
    uint64_t stage = (schedule->by_episodes ? run->episodes : run->steps) / schedule->every;
    if (stage < schedule->last)
        mark(plan, schedule->by_episodes, (stage + 1) * schedule->every);
    return schedule->values[least(stage, schedule->last)];
}

void ql_plan(const struct ql_job *job, const struct ql_run *run, uint64_t stop, struct plan *plan)
{
    const struct ql_setting *setting = &job->settings[run->setting];
    plan->step_mark = plan->episode_mark = UINT64_MAX;
    plan->alpha = follow(&setting->alpha, run, plan);
    plan->explore = follow(&setting->explore, run, plan);

    uint64_t done = progress(job, run);
    uint32_t bin = 0;
    for (uint32_t count = job->bins, half; (half = count / 2) > 0; count -= half)
        bin += half & -(uint32_t)(job->edges[bin + half] <= done);
    plan->bin = &job->curve[number(job, run) * job->bins + bin];
    mark(plan, job->by_episodes, least(job->edges[bin + 1], stop));
}
