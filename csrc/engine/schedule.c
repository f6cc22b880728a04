/* From a run's counts to its step size, exploration and curve bin, and when those next change. */
#include "internal.h"

static void mark(struct stage *stage, bool by_episodes, uint64_t count)
{
    uint64_t *nearest = by_episodes ? &stage->episode_mark : &stage->step_mark;
    *nearest = least(*nearest, count);
}

/* The last of `length` rising counts that is not above `count`. */
static uint32_t place(const uint64_t *counts, uint32_t length, uint64_t count)
{
    uint32_t low = 0;
    for (uint32_t half; (half = length / 2) > 0; length -= half)
        low += half & -(uint32_t)(counts[low + half] <= count);
    return low;
}

static float follow(const struct ql_schedule *schedule, const struct ql_run *run,
                    struct stage *stage, uint32_t *last)
{
    const uint64_t *counts = schedule->counts;
    uint64_t count = schedule->by_episodes ? run->episodes : run->steps;
    uint32_t k = *last + 1;
    if (k + 1 >= schedule->stages || count < counts[k] || count >= counts[k + 1])
        k = place(counts, schedule->stages, count);
    *last = k;
    if (k + 1 < schedule->stages)
        mark(stage, schedule->by_episodes, schedule->counts[k + 1]);
    return schedule->values[k];
}

void ql_find_stage(const struct ql_job *job, const struct ql_run *run, uint64_t stop,
                   struct stage *stage)
{
    const struct ql_setting *setting = &job->settings[run->setting];
    stage->step_mark = stage->episode_mark = UINT64_MAX;
    stage->alpha = follow(&setting->alpha, run, stage, &stage->places[0]);
    stage->explore = follow(&setting->explore, run, stage, &stage->places[1]);

    uint32_t bin = place(job->edges, job->bins, progress(job, run));
    stage->bin = &job->curve[number(job, run) * job->bins + bin];
    mark(stage, job->by_episodes, least(job->edges[bin + 1], stop));
}
