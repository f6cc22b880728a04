/* From a run's counts to its step size, exploration and curve bin, and when those next change. */
#include "runs.h"

INLINE void lower_mark(struct stage *stage, bool by_episodes, uint64_t count)
{
    stage->episode_mark = least(stage->episode_mark, by_episodes ? count : UINT64_MAX);
    stage->step_mark = least(stage->step_mark, by_episodes ? UINT64_MAX : count);
}

/* Returns the last of `length` rising counts that is not above `count`. It is mostly the one that
 * was found last, or the next. */
INLINE uint32_t place_of(const uint64_t *counts, uint32_t length, uint64_t count, uint32_t *last)
{
    uint32_t low = *last;
    low += low + 1 < length && counts[low + 1] <= count;
    if (counts[low] > count || (low + 1 < length && counts[low + 1] <= count)) {
        low = 0;
        for (uint32_t half; (half = length / 2) > 0; length -= half)
            low += half & -(uint32_t)(counts[low + half] <= count);
    }
    return *last = low;
}

INLINE float value_now(const struct ql_schedule *schedule, const struct ql_run *run,
                       struct stage *stage, uint32_t *last)
{
    uint64_t count = schedule->by_episodes ? run->episodes : run->steps;
    uint32_t k = place_of(schedule->counts, schedule->stages, count, last);
    if (k + 1 < schedule->stages)
        lower_mark(stage, schedule->by_episodes, schedule->counts[k + 1]);
    return schedule->values[k];
}

EXPORTED void ql_find_stage(const struct ql_job *job, const struct ql_run *run, uint64_t stop,
                   struct stage *stage)
{
    const struct ql_setting *setting = setting_of(job, run);
    stage->step_mark = stage->episode_mark = UINT64_MAX;
    stage->alpha = value_now(&setting->alpha, run, stage, &stage->places[0]);
    stage->explore = value_now(&setting->explore, run, stage, &stage->places[1]);

    const struct ql_recorder *recorder = &job->recorder;
    if ((stage->exploring = exploring_now(job, run)))
        lower_mark(stage, recorder->by_episodes, setting->explore_for);
    uint32_t bin = place_of(recorder->edges, recorder->bins, progress(job, run), &stage->places[2]);
    stage->bin = &recorder->curve[number(job, run) * recorder->bins + bin];
    lower_mark(stage, recorder->by_episodes, least(recorder->edges[bin + 1], stop));
}
