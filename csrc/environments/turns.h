/* Players who take turns. A player's transition runs from its own move to its next one, or to the
 * end of the episode. Until then, its lane stands at the observation in which it moved.
 *
 * Lanes differ in whose turn it is. So a pack acts and learns if any of its lanes does, and the
 * others then keep what they had. A compiled environment has one lane. */
#ifndef QL_TURNS_H
#define QL_TURNS_H
#include "staged.h"

/* Returns all ones in the lanes where the player is to move. */
INLINE vu turn_of(const struct context *context, const struct pack *pack)
{
    if (staged(context))
        return pack->turn.all;
    const struct ql_environment *game = &context->job->environment;
    uint64_t mover = pack->exchange->records[0][game->player_word];
    return splat(-(uint32_t)((mover < game->players ? mover : 0) == context->player));
}

INLINE void begin_move(struct pack *pack, vu action)
{
    vu mine = WIDTH == 1 ? splat(~0u) : pack->turn.all;
    pack->move_action.all = select_u(mine, action + 1, pack->move_action.all);
    pack->move_reward.all = unless(mine, pack->move_reward.all);
    pack->move_discount.all = select_f(mine, splat_f(1), pack->move_discount.all);
    words *s = pack->random, next[4] = {s[0], s[1], s[2], s[3]};
    XOSHIRO_ADVANCE(vu, next[0].all, next[1].all, next[2].all, next[3].all);
    UNROLL(4)
    for (int k = 0; k < 4; k++)
        s[k].all = select_u(mine, next[k].all, s[k].all);
    pack->draw.all = XOSHIRO_OUTPUT(s[0].all, s[3].all);
}

/* Adds the step's reward to the player's move. If that move's transition is now complete in any
 * lane, this puts it in the pack and returns true. */
INLINE bool complete_move(const struct context *context, struct pack *pack)
{
    if (uses(context, QL_BY_STEP)) {
        pack->move_reward.all += pack->move_discount.all * pack->reward.all;
        pack->gamma.all = pack->move_discount.all *= pack->step_gamma.all;
    } else {
        pack->move_reward.all += pack->reward.all;
    }
    vu state = pack->next.all & ~QL_TERMINATED, is_next = turn_of(context, pack);
    vu idle = equal(pack->move_action.all, splat(0));
    vu complete = pack->complete.all = ~idle & (is_next | negative(pack->next.all));
    pack->cell.all = pack->row.all + ((pack->move_action.all - 1) & ~idle);
    pack->state.all = select_u(complete | is_next, state, pack->state.all);
    if (tiled(context) && signs(complete | is_next))
        EACH_DIMENSION(d, context->job->features.tiles)
            pack->tiles->observation[d] = pack->exchange->observation[d];
    if (!signs(complete)) {
        if (!tiled(context))
            pack->row.all = pack->base.all + pack->state.all * context->is.actions;
        else if (signs(is_next))
            find_rows(context, pack);
        return false;
    }
    pack->value.all = gather(context->q, pack->cell.at);
    pack->reward.all = pack->move_reward.all;
    pack->move_action.all &= ~complete;
    return true;
}

INLINE void load_move(const struct context *context, struct pack *pack, int lane, uint64_t index)
{
    const struct ql_learner *learner = &context->job->learner;
    pack->move_action.at[lane] = learner->moves[index].action;
    pack->move_reward.at[lane] = learner->moves[index].reward;
    pack->step_gamma.at[lane] = setting_of(context->job, &learner->runs[index])->gamma;
    if (uses(context, QL_BY_STEP))
        pack->move_discount.at[lane] = learner->move_discounts[index];
}

INLINE void store_move(const struct context *context, const struct pack *pack, int lane,
                       uint64_t index)
{
    const struct ql_learner *learner = &context->job->learner;
    learner->moves[index].action = pack->move_action.at[lane];
    learner->moves[index].reward = pack->move_reward.at[lane];
    if (uses(context, QL_BY_STEP))
        learner->move_discounts[index] = pack->move_discount.at[lane];
}

#endif
