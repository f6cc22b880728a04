/* Players who take turns in a compiled environment, with one lane. A player's transition runs from
 * its own move to its next one, or to the end of the episode. Until then, its pack stands at the
 * observation in which it moved. */
#ifndef QL_TURNS_H
#define QL_TURNS_H
#include "../features/features.h"

INLINE bool has_turn(const struct context *context, const struct pack *pack)
{
    const struct ql_environment *game = &context->job->environment;
    uint64_t mover = pack->exchange->records[0][game->player_word];
    return (mover < game->players ? mover : 0) == context->player;
}

INLINE struct ql_move *move_of(const struct context *context, const struct ql_run *run)
{
    return &context->job->learner.moves[number(context->job, run)];
}

INLINE void begin_move(const struct context *context, struct pack *pack, const struct ql_run *run)
{
    move_of(context, run)->action = pack->exchange->action.at[0] + 1;
    move_of(context, run)->reward = 0;
    next_draw(pack);
}

/* Adds the step's reward to the player's move. If that move's transition is now complete, this
 * puts it in the pack and returns true. */
INLINE bool complete_move(const struct context *context, struct pack *pack,
                          const struct ql_run *run)
{
    struct ql_move *move = move_of(context, run);
    const floats *seen = pack->exchange->observation;
    uint32_t state = pack->next.at[0] & ~QL_TERMINATED;
    bool terminated = pack->next.at[0] & QL_TERMINATED, is_next = has_turn(context, pack);
    move->reward += pack->reward.at[0];
    if (!move->action && is_next)
        place_lane(context, pack, 0, state, (const float *)seen);
    if (!move->action || !(terminated || is_next))
        return false;

    pack->cell.all = pack->row.all + move->action - 1;
    pack->value.all = gather(context->q, pack->cell.at);
    pack->reward.at[0] = move->reward;
    pack->state.at[0] = state;
    if (tiled(context))
        EACH_DIMENSION(d, context->job->features.tiles)
            pack->tiles->observation[d] = seen[d];
    move->action = 0;
    return true;
}

#endif
