/* In a repeated game, every action can learn what it would have earned against what the others
 * played. All targets come from the table as it was before the step. */
#ifndef QL_COUNTERFACTUAL_H
#define QL_COUNTERFACTUAL_H
#include "../environments/repeated.h"
#include "learner.h"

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

/* Does the same for one lane of Q-learning without masks, from the greedy actions that are kept. */
INLINE void update_row(const struct context *context, const struct pack *pack, int i, uint32_t joint)
{
    const struct ql_game *game = &context->job->environment.game;
    size_t actions = context->is.actions, stride = game->stride;
    size_t apart = context->job->features.slots == 1 ? 0 : stride;
    size_t first = pack->base.at[i] + pack->left.at[i] * actions, taken = pack->cell.at[i] - first;
    size_t next = pack->first_slot.at[i] + pack->state.at[i] - taken * apart;
    const float *payoffs = game->payoffs + joint - taken * stride, *ahead = context->q + next * actions;
    const struct ql_greedy *greedy = context->best_actions + next;
    float *row = context->q + first, *values = (float *)context->row;
    float gamma = pack->gamma.at[i], alpha = pack->alpha.at[i];
    for (size_t a = 0; a < actions; a++, payoffs += stride, greedy += apart, ahead += apart * actions)
        values[a] = row[a] + alpha * (*payoffs + gamma * ahead[(int32_t)greedy->action] - row[a]);
    copy_bytes(row, values, actions * sizeof *row);
}

INLINE void update_counterfactually(const struct context *context, const struct pack *pack,
                                    const words *joint, const struct lane *lanes, unsigned live)
{
    if (context->compiled.target == QL_MAX && !may_be_masked(context)) {
        for (int i = 0; i < (int)live; i++)
            update_row(context, pack, i, joint->at[i]);
        return;
    }
    update_every_action(*context, pack, joint, lanes, live);
}

#endif
