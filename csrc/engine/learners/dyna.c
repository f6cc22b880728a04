/* Dyna-Q (Sutton and Barto, 8.2): learns from the outcome and remembers it, and then learns from
 * remembered ones as if they were new. */
#include <string.h>

#include "dyna.h"
#include "update.h"

INLINE void plan(struct learner learner, const struct transition *step)
{
    learner.tilings = 1;
    const struct ql_job *job = learner.job;
    uint64_t index = number(job, learner.run), share = index * cells(job), recall = job->recall;
    struct ql_outcome *memory = job->memory + share * recall;
    uint32_t *seen = job->seen + share, *known = job->known + share;
    uint32_t cell = *step->taken, random[4];
    float gamma = learner.setting->gamma;

    move_toward(&learner, &cell, step->target);
    uint32_t pairs = remember(job, index, cell, step->outcome);

    memcpy(random, learner.run->event_random, sizeof random);
    for (uint32_t left = learner.setting->planning; left > 0; left--) {
        cell = known[scale_word(draw_word(random), pairs)];
        uint32_t draw = draw_word(random);
        uint32_t place = recall == 1 ? 0 : scale_word(draw, (uint32_t)least(seen[cell], recall));
        struct ql_outcome outcome = memory[cell * recall + place];

        /* In bits, because a branch on termination would be mispredicted. */
        union { float value; uint32_t bits; } ahead = {
            best_value(&learner, outcome.next & ~QL_TERMINATED)};
        ahead.bits &= (outcome.next >> 31) - 1;
        move_toward(&learner, &cell, outcome.reward + gamma * ahead.value);
        note_change(&learner, cell);
    }
    memcpy(learner.run->event_random, random, sizeof random);
}

void ql_plan_at_random(const struct ql_job *job, struct ql_run *run, const struct transition *step)
{
    WITH_CONSTANTS(plan, job, run, step);
}
