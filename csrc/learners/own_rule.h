/* A user's own update and choice, which the driver calls: see call_rule. */
#ifndef QL_OWN_RULE_H
#define QL_OWN_RULE_H
#include "../core/driver.h"
#include "../features/features.h"
#include "update.h"

/* Puts -inf in place of the slot's masked values, but for the cell `spared`; or puts them back. */
NOINLINE void hide_masked(const struct ql_job *job, uint64_t index, uint32_t slot, uint32_t spared,
                          bool back)
{
    const struct ql_own_rule *rule = &job->learner.rule;
    uint64_t size = cells(job), actions = job->configuration.actions, tables = rule->rule_tables;
    for (uint64_t a = 0, cell = slot * actions; a < actions; a++, cell++) {
        if (!job->learner.excluded[index * size + cell] || cell == spared)
            continue;
        for (uint64_t k = 0; k < tables; k++) {
            float *table = k ? rule->more_tables + (index * (tables - 1) + k - 1) * size
                             : job->learner.q + index * size;
            float *aside = rule->set_aside + (index * tables + k) * actions + a;
            if (!back)
                *aside = table[cell];
            table[cell] = back ? *aside : -INFINITE;
        }
    }
}

/* During the call, the rule sees -inf for the actions that are masked in the slot `shown`. */
INLINE uint32_t run_rule(const struct ql_job *job, uint64_t index, uint64_t code,
                         struct ql_rule_step *told, bool masked, uint32_t shown, uint32_t spared)
{
    const struct ql_own_rule *rule = &job->learner.rule;
    bool hides = UNLIKELY(masked) && !told->terminated;
    if (hides)
        hide_masked(job, index, shown, spared, false);
    uint32_t answer =
        call_rule(code, (uint64_t *)told - QL_HEADER_WORDS, job->learner.q + index * cells(job),
                  rule->more_tables + index * (rule->rule_tables - 1) * cells(job),
                  job->features.slots, job->configuration.actions);
    if (hides)
        hide_masked(job, index, shown, spared, true);
    return answer;
}

/* Writes the cell and the run's counts into the rule's record. After a failure, the record stays as
 * it was for the sake of the message, and this returns NULL. */
INLINE struct ql_rule_step *tell_rule(const struct ql_job *job, const struct pack *pack, int i,
                                      const struct lane *lane, uint32_t cell, uint32_t round)
{
    uint64_t *record = rule_record_of(job, number(job, lane->run));
    if (UNLIKELY(record[QL_FAILURE]))
        return NULL;
    struct ql_rule_step *told = (struct ql_rule_step *)(record + QL_HEADER_WORDS);
    told->state = cell / job->configuration.actions;
    told->action = cell % job->configuration.actions;
    told->steps = (int64_t)(lane->steps_at_round_0 + round - 1);
    told->episodes = (int64_t)lane->run->episodes;
    told->episode_steps = told->steps - (int64_t)lane->run->episode_start;
    told->gamma = pack->gamma.at[i];
    told->epsilon = pack->explore.at[i];
    return told;
}

NOINLINE vu choose_by_rule(const struct ql_job *job, const struct pack *pack,
                           const struct lane *lanes, unsigned live, uint32_t round)
{
    words chosen = {splat(0)};
    for (int i = 0; i < (int)live; i++) {
        uint64_t index = number(job, lanes[i].run);
        uint32_t row = pack->row.at[i] - pack->base.at[i], action = QL_NO_ACTION;
        struct ql_rule_step *told = tell_rule(job, pack, i, lanes + i, row, round);
        if (told) {
            told->next_state = 0, told->terminated = false, told->reward = told->alpha = 0;
            action = run_rule(job, index, job->learner.rule.choice_code, told,
                              has_option(job, QL_CHANGING_MASKS), (uint32_t)told->state,
                              QL_NO_ACTION);
        }
        /* After a failure the run is lost, but the environment must still get an allowed action. */
        if (UNLIKELY(action >= job->configuration.actions))
            for (action = 0; has_option(job, QL_CHANGING_MASKS) &&
                             job->learner.excluded[index * cells(job) + row + action] &&
                             action + 1 < job->configuration.actions;)
                action++;
        chosen.at[i] = action;
    }
    return chosen.all;
}

INLINE void update_by_rule(const struct context *context, const struct pack *pack,
                           const struct lane *lanes, unsigned live, uint32_t round)
{
    const struct ql_job *job = context->job;
    for (int i = 0; i < (int)live; i++) {
        uint32_t cell = pack->cell.at[i] - pack->base.at[i];
        uint32_t next = slot_entered(context, pack, i) & ~QL_TERMINATED;
        struct ql_rule_step *told = tell_rule(job, pack, i, lanes + i, cell, round);
        if (!told)
            continue;
        told->next_state = next;
        told->terminated = pack->next.at[i] >> 31;
        told->reward = pack->reward.at[i];
        told->alpha = pack->alpha.at[i];
        if (UNLIKELY(uses(context, QL_VISITS))) {
            struct learner learner = learner_of(job, lanes[i].run, 0);
            learner.visits[cell]++;
            told->alpha = (float)step_size(&learner, cell);
        }
        run_rule(job, number(job, lanes[i].run), job->learner.rule.update_code, told,
                 uses(context, QL_CHANGING_MASKS), next, cell);
    }
}

NOINLINE void update_by_any_rule(struct context context, const struct pack *pack,
                                 const struct lane *lanes, unsigned live, uint32_t round)
{
    update_by_rule(&context, pack, lanes, live, round);
}

#endif
