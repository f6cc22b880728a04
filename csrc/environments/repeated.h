/* A repeated game: a table of payoffs by joint action. Its state is the last few joint actions, as
 * the digits of a number. Each player keeps a copy of the state, and draws the same starts. */
#ifndef QL_REPEATED_H
#define QL_REPEATED_H
#include "../core/context.h"

/* Returns the player's part of the joint action's number. Only NaN can lead to a masked action. */
INLINE vu joint_share(const struct context *context, vu action)
{
    const struct ql_game *game = &context->job->environment.game;
    if (may_use(context, QL_FIXED_MASKS))
        action &= above(splat(game->own_actions), action);
    return action * game->stride;
}

/* Sets the pack's reward, and moves on from the state `left`. */
INLINE void repeated_outcome(const struct context *context, struct pack *pack, const words *joint)
{
    const struct ql_game *game = &context->job->environment.game;
    uint32_t states = context->job->features.slots;
    words next = {states == 1 ? splat(0) : joint->all}, older = pack->left;
    if (UNLIKELY(states > game->joint_actions))
        for (int lane = 0; lane < WIDTH; lane++)
            next.at[lane] += older.at[lane] % (states / game->joint_actions) * game->joint_actions;
    pack->next.all = pack->state.all = next.all;
    pack->reward.all = gather(game->payoffs, joint->at);
}

#endif
