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

#endif
