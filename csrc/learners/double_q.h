/* Double Q-learning (Sutton and Barto, 6.7). One of two tables, chosen at random, learns:
 *     V(S′) = Q_other(S′, argmax Q_learning(S′, a)).
 * A slot has a row for each table, and q holds their mean. */
#ifndef QL_DOUBLE_Q_H
#define QL_DOUBLE_Q_H
#include "../features/features.h"
#include "policy.h"
#include "update.h"

/* Returns V(S′). `second` is all ones in the lanes where the second table learns. */
INLINE vf double_q_value(const struct context *context, const struct pack *pack, vu second,
                         vu random)
{
    uint32_t actions = context->is.actions;
    vf *learning = context->row, *other = learning + actions;
    load_values(context, context->learning, 2, pack, learning);
    load_values(context, context->learning + actions, 2, pack, other);
    apply_masks(context, pack, learning);
    apply_masks(context, pack, other);
    EACH_ACTION(a, 0, actions) {
        vf first = learning[a];
        learning[a] = select_f(second, other[a], first);
        other[a] = select_f(second, first, other[a]);
    }
    return pick(context, max_value(learning, actions), random, other).value;
}

/* Updates one lane's cells in the table that learns, whose rows begin at `offset`. */
NOINLINE void double_q_in_lane(struct context context, const struct pack *pack, int lane,
                               struct ql_run *run, uint32_t offset, float target)
{
    uint32_t actions = context.is.actions, base = pack->base.at[lane];
    uint32_t count = slots_per_value(&context), action = pack->cell.at[lane] % actions;
    uint32_t taken[QL_MAX_TILINGS];
    float *pair = context.learning + 2 * base, old = 0;
    for (uint32_t k = 0; k < count; k++) {
        taken[k] = 2 * (cell_taken(&context, pack, lane, k) - base) - action + offset;
        old += pair[taken[k]];
    }
    if (updates_by_lane(&context)) {
        struct transition step = {taken, pack->alpha.at[lane], 0, target, {0, pack->reward.at[lane]}, 0};
        ql_learn(context.job, run, &step);
    } else {
        float change = pack->alpha.at[lane] / (float)count * (target - old);
        for (uint32_t k = 0; k < count; k++)
            pair[taken[k]] += change;
    }
    for (uint32_t k = 0; k < count; k++)
        context.q[cell_taken(&context, pack, lane, k)] =
            0.5f * (pair[taken[k] - offset] + pair[taken[k] - offset + actions]);
}

INLINE void double_q_update(const struct context *context, struct pack *pack,
                            const struct lane *lanes, unsigned live)
{
    uint32_t actions = context->is.actions;
    vu random = pack->draw.all, second = negative(random << 31);
    next_draw(pack);
    words offset = {second & actions};
    floats target = {td_target(pack->reward.all, pack->gamma.all,
                               double_q_value(context, pack, second, random),
                               negative(pack->next.all), may_use(context, QL_CHANGING_MASKS))};
    if (tiled(context) || updates_by_lane(context)) {
        for (int i = 0; i < (int)live; i++)
            double_q_in_lane(*context, pack, i, lanes[i].run, offset.at[i], target.at[i]);
        return;
    }
    vf one = gather(context->learning, pack->learning_cell.at);
    vf two = gather(context->learning + actions, pack->learning_cell.at);
    vf value = td_update(select_f(second, two, one), pack->alpha.all, target.all);
    words cell = {pack->learning_cell.all + offset.all};
    scatter_live(context->learning, &cell, value, live);
    scatter_live(context->q, &pack->cell, 0.5f * (value + select_f(second, one, two)), live);
}

/* Gives both tables any value in the row that the caller has written to q. */
INLINE void double_q_accept_edits(const struct context *context, uint32_t row)
{
    uint32_t actions = context->is.actions;
    float *q = context->q + row, *pair = context->learning + 2 * (size_t)row;
    for (uint32_t a = 0; a < actions; a++)
        if (q[a] != 0.5f * (pair[a] + pair[actions + a]))
            pair[a] = pair[actions + a] = q[a];
}

#endif
