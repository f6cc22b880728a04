/* A repeated game. Its state is the last few joint actions, as the digits of a number. Each agent
 * keeps its own copy of the state, and draws the same starts. */

/* The agent's part of the joint action's number. Only a table of NaN gives a masked action. */
INLINE vu joint_share(struct context context, vu action)
{
    const struct ql_game *game = &context.job->game;
    if (may(context, MASKS))
        action &= above(splat(game->actions), action);
    return action * game->stride;
}

/* Sets the pack's reward, and moves on from the state `left`. */
INLINE void repeated_step(struct context context, struct pack *pack, vu left, const words *joint)
{
    const struct ql_job *job = context.job;
    words next = {job->states == 1 ? splat(0) : joint->all}, older = {left};
    if (UNLIKELY(job->states > job->game.joint_actions))
        for (int lane = 0; lane < WIDTH; lane++)
            next.at[lane] += older.at[lane] % (job->states / job->game.joint_actions) *
                             job->game.joint_actions;
    pack->next.all = pack->state.all = next.all;
    pack->reward.all = gather(job->game.payoffs, joint->at);
}
