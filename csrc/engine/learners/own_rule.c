/* A user's own rule: see ql_rule_code. */
#include "update.h"

/* Puts -inf in place of the state's excluded values, but for the cell `spared`; or puts them back. */
static void hide(const struct ql_job *job, uint64_t index, uint32_t state, uint32_t spared,
                 bool back)
{
    uint64_t size = cells(job), actions = job->actions;
    for (uint32_t a = 0, cell = state * job->actions; a < actions; a++, cell++) {
        if (!job->excluded[index * size + cell] || cell == spared)
            continue;
        for (uint64_t k = 0; k < job->tables; k++) {
            float *table = k ? job->more_tables + (index * (job->tables - 1) + k - 1) * size
                             : job->q + index * size;
            float *aside = job->set_aside + (index * job->tables + k) * actions + a;
            if (!back)
                *aside = table[cell];
            table[cell] = back ? *aside : -INFINITY;
        }
    }
}

/* The code sees -inf for the actions that are masked in the state `shown`. */
INLINE uint32_t call(const struct ql_job *job, uint64_t index, ql_rule_code *code,
                     struct ql_rule_step *step, uint32_t shown, uint32_t spared)
{
    bool hides = UNLIKELY(job->excluded) && !step->terminated;
    if (hides)
        hide(job, index, shown, spared, false);
    uint32_t answer = code((uint64_t *)step - QL_HEADER_WORDS, job->q + index * cells(job),
                           job->more_tables + index * (job->tables - 1) * cells(job), job->states,
                           job->actions);
    if (hides)
        hide(job, index, shown, spared, true);
    return answer;
}

void ql_own_update(const struct ql_job *job, struct ql_run *run, struct ql_rule_step *step)
{
    uint32_t cell = (uint32_t)(step->state * job->actions + step->action);
    if (UNLIKELY(job->visits)) {
        struct learner learner = learner_of(job, run, 0);
        learner.visits[cell]++;
        step->alpha = (float)step_size(&learner, cell);
    }
    call(job, number(job, run), job->own_update, step, (uint32_t)step->next_state, cell);
}

uint32_t ql_own_action(const struct ql_job *job, const struct ql_run *run,
                       struct ql_rule_step *step, uint32_t row)
{
    uint64_t index = number(job, run);
    uint32_t action = QL_NO_ACTION;
    if (step) {
        step->next_state = 0, step->terminated = false, step->reward = step->alpha = 0;
        action = call(job, index, job->own_choice, step, row / job->actions, QL_NO_ACTION);
    }
    if (action < job->actions)
        return action;

    /* It has failed, and the run is lost; but the environment must still get an allowed action. */
    const uint8_t *excluded = job->excluded ? job->excluded + index * cells(job) + row : NULL;
    for (action = 0; excluded && excluded[action] && action + 1 < job->actions;)
        action++;
    return action;
}
