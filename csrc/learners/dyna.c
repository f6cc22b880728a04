/* Dyna-Q (Sutton and Barto, 8.2): learns from the outcome and remembers it, and then learns from
 * remembered ones as if they were new. */
#include "dyna.h"
#include "update.h"

INLINE void plan_at_random(struct learner learner, const struct transition *step)
{
    learner.tilings = 1;
    const struct ql_job *job = learner.job;
    const struct ql_dyna *model = &job->learner.dyna;
    uint64_t index = number(job, learner.run), first = index * cells(job), recall = model->recall;
    struct ql_outcome *memory = model->memory + first * recall;
    uint32_t *seen = model->seen + first, *known = model->known + first;
    uint32_t cell = *step->taken, random[4];
    float gamma = learner.setting->gamma;

    move_toward(&learner, &cell, step->outcome.reward, step->target);
    uint32_t pairs = remember(job, index, cell, step->outcome);

    copy_bytes(random, learner.run->event_random, sizeof random);
    for (uint32_t left = learner.setting->planning; left > 0; left--) {
        cell = known[scale_word(draw_word(random), pairs)];
        uint32_t draw = draw_word(random);
        uint32_t place = recall == 1 ? 0 : scale_word(draw, (uint32_t)least(seen[cell], recall));
        struct ql_outcome outcome = memory[cell * recall + place];

        /* This works on the bits, because a branch on termination would be mispredicted. */
        union { float value; uint32_t bits; } ahead = {
            best_value(&learner, outcome.next & ~QL_TERMINATED)};
        ahead.bits &= (outcome.next >> 31) - 1;
        move_toward(&learner, &cell, outcome.reward, outcome.reward + gamma * ahead.value);
        note_change(&learner, cell);
    }
    copy_bytes(learner.run->event_random, random, sizeof random);
}

DEFINE_UPDATE(ql_plan_at_random, plan_at_random)
