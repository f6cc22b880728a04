/* A game given as a table, by state and joint action. The first player keeps the game's state and
 * draws its outcomes. Each player then reads its own observation and reward for that outcome. */
#ifndef QL_STAGED_H
#define QL_STAGED_H
#include "table.h"

#define staged(context) ((context)->is.environment == QL_STAGED)

INLINE struct ql_world *world_of(const struct context *context, uint64_t index)
{
    return &(context->job - context->player)->environment.worlds[index];
}

/* Replaces the joint action by the number of its outcome. */
INLINE void staged_step(const struct context *context, const struct ql_table *table,
                        struct pack *pack, words *joint)
{
    const struct ql_game *game = &context->job->environment.game;
    joint->all += pack->world.all * game->state_stride;
    if (table->shared != 1) {
        words *s = pack->chance;
        vu random = XOSHIRO_OUTPUT(s[0].all, s[3].all);
        XOSHIRO_ADVANCE(vu, s[0].all, s[1].all, s[2].all, s[3].all);
        joint->all = table->shared ? shared_outcome(table, joint->all, random)
                                   : guided_outcome(table, joint->all, random);
    }
    if (!game->sees_all) {
        vf unused;
        gather_outcomes(table->outcomes, joint->at, &pack->world.all, &unused);
        pack->world.all &= ~QL_TERMINATED;
    }
}

/* Sets the pack's reward and next observation. It moves on to that unless players take turns. */
INLINE void staged_outcome(const struct context *context, struct pack *pack, const words *outcome)
{
    const struct ql_game *game = &context->job->environment.game;
    gather_outcomes(game->own_outcomes, outcome->at, &pack->next.all, &pack->reward.all);
    if (takes_turns(context)) {
        pack->turn.all = negative(pack->next.all << 1);
        pack->next.all &= ~(uint32_t)QL_TURN;
    } else {
        pack->state.all = pack->next.all & ~QL_TERMINATED;
    }
    if (game->sees_all)
        pack->world.all = pack->next.all & ~QL_TERMINATED;
}

/* Returns the player's observation of the state that the run has stored. */
INLINE uint32_t enter_world(const struct context *context, struct pack *pack, int lane,
                            uint64_t index)
{
    uint32_t state = pack->world.at[lane] = world_of(context, index)->state;
    uint32_t view = context->job->environment.game.views[state];
    pack->turn.at[lane] = -(view / QL_TURN);
    return view % QL_TURN;
}

INLINE void staged_reset(const struct context *context, struct pack *pack, int lane,
                         struct ql_run *run)
{
    uint64_t index = number(context->job, run);
    if (context->player == 0)
        world_of(context, index)->state = draw_start(context, run, true);
    place_lane(context, pack, lane, enter_world(context, pack, lane, index), NULL);
}

INLINE void load_world(const struct context *context, struct pack *pack, int lane, uint64_t index)
{
    enter_world(context, pack, lane, index);
    for (int k = 0; k < 4; k++)
        pack->chance[k].at[lane] = world_of(context, index)->random[k];
}

INLINE void store_world(const struct context *context, const struct pack *pack, int lane,
                        uint64_t index)
{
    world_of(context, index)->state = pack->world.at[lane];
    for (int k = 0; k < 4; k++)
        world_of(context, index)->random[k] = pack->chance[k].at[lane];
}

#endif
