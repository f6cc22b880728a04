/* In a repeated game, every action can learn what it would have earned against what the others
 * played. All targets come from the table as it was before the step. */
#ifndef QL_COUNTERFACTUAL_H
#define QL_COUNTERFACTUAL_H
#include "../environments/repeated.h"
#include "learner.h"

/* Does the same for plain Q-learning, one lane after another. `values` has room for a row. */
NOINLINE void update_rows(const struct ql_job *job, uint64_t first_run, const struct pack *pack,
                          const words *joint, unsigned live, float *values)
{
    const struct ql_game *game = &job->environment.game;
    size_t actions = job->configuration.actions, own = game->own_actions, stride = game->stride;
    uint32_t states = job->features.slots;
    for (unsigned i = 0; i < live; i++) {
        float *q = job->learner.q + first_run * cells(job) + pack->base.at[i];
        float *row = q + pack->left.at[i] * actions, gamma = pack->gamma.at[i], alpha = pack->alpha.at[i];
        size_t taken = pack->cell.at[i] - pack->base.at[i] - pack->left.at[i] * actions;
        size_t next = states == 1 ? 0 : pack->state.at[i] - taken * stride, apart = states == 1 ? 0 : stride;
        const float *payoff = game->payoffs + joint->at[i] - taken * stride, *ahead = q + next * actions;
        const struct ql_greedy *greedy = job->learner.best_actions + first_run * states + pack->first_slot.at[i] + next;
        for (size_t a = 0; a < own; a++, payoff += stride, greedy += apart, ahead += apart * actions)
            values[a] = row[a] + alpha * (*payoff + gamma * ahead[(int32_t)greedy->action] - row[a]);
        copy_bytes(row, values, own * sizeof *row);
    }
}

NOINLINE void update_every_action(struct context given, const struct pack *taken,
                                  const words *joint, const struct lane *lanes, unsigned live)
{
    struct ql_configuration game = {QL_REPEATED, QL_TOGETHER, QL_DENSE, ANY, ANY, ANY, ALL_OPTIONS};
    struct context context = context_of(given.job, game, given.first_run, given.row);
    const struct ql_game *own = &context.job->environment.game;
    struct pack pack = *taken;
    vu row = pack.base.all + pack.left.all * context.is.actions;
    vu others = joint->all - joint_share(&context, pack.cell.all - row);
    vf *values = context.row + context.is.actions + 4;

    for (uint32_t a = 0; a < own->own_actions; a++) {
        words instead = {others + a * own->stride};
        repeated_outcome(&context, &pack, &instead);
        observe(&context, &pack);
        read_greedy(&context, &pack);
        pack.cell.all = row + a;
        pack.value.all = gather(context.q, pack.cell.at);
        values[a] = new_value(&context, &pack);
    }
    for (uint32_t a = 0; a < own->own_actions; a++) {
        pack.cell.all = row + a;
        store(&context, &pack, lanes, live, values[a]);
    }
}

#endif
