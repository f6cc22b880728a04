/* Dyna-Q (Sutton and Barto, 8.2): learns from the outcome and remembers it, and then learns from
 * remembered ones as if they were new. */
#include "update.h"

void ql_plan_at_random(const struct learner *shared, const struct transition *step)
{
    struct learner learner = *shared;
    learner.tilings = 1;
    const struct ql_job *job = learner.job;
    struct ql_run *run = learner.run;
    uint64_t share = number(job, run) * cells(job), recall = job->recall;
    struct ql_outcome *memory = job->memory + share * recall;
    uint32_t *seen = job->seen + share, *known = job->known + share;
    uint32_t *known_pairs = job->known_pairs + number(job, run), cell = *step->taken;

    move_toward(&learner, &cell, step->target);
    if ((seen[cell] == 0 || *known_pairs == 0) && *known_pairs < cells(job))
        known[(*known_pairs)++] = cell;
    memory[cell * recall + seen[cell] % job->recall] = step->outcome;
    if (++seen[cell] == 2 * recall)
        seen[cell] = job->recall;

    for (uint32_t n = 0; n < learner.setting->planning; n++) {
        cell = known[scale_word(draw_word(run->event_random), *known_pairs)];
        uint32_t stored = (uint32_t)least(seen[cell], recall);
        struct ql_outcome outcome =
            memory[cell * recall + scale_word(draw_word(run->event_random), stored)];
        float ahead = outcome.next & QL_TERMINATED ? 0 : best_value(&learner, outcome.next);
        move_toward(&learner, &cell, outcome.reward + learner.setting->gamma * ahead);
        note_change(&learner, cell);
    }
}
