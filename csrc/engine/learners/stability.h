/* Following the greedy policy through the updates. Q-learning then need not search a row: it
 * reads its action and its bootstrap off job->best_actions, which changes no result. */
#include "greedy.h"

INLINE bool follows_policy(struct context context)
{
    return may(context, POLICY) && context.job->best_actions;
}

INLINE bool reads_policy(struct context context)
{
    const struct ql_job *job = context.job;
    bool in_lanes = context.is.environment != CALLER && context.is.environment != TURNS;
    return follows_policy(context) && in_lanes && !tiled(context) && context.is.rule == QL_MAX &&
           !(may(context, SOFTMAX) && job->softmax) && !(may(context, MASKS) && job->masked) &&
           !(may(context, CHANGING_MASKS) && job->excluded) && !updates_by_lane(context);
}

/* The greedy action in each lane's state, and the bound on the other actions' values. */
INLINE vu read_greedy(struct context context, const struct pack *pack, vf *others)
{
    vf fields[4];
    words at = {2 * (pack->first_state.all + pack->state.all)};
    gather4(fields, (const float *)context.best_actions, at.at);
    *others = fields[1];
    return to_whole(fields[0]);
}

INLINE vf read_best_value(struct context context, const struct pack *pack)
{
    vf others;
    words cell = {pack->row.all + read_greedy(context, pack, &others)};
    return gather(context.q, cell.at);
}

/* What `choose` would choose. Returns false if a tie has to be broken at random. */
INLINE bool read_choice(struct context context, struct pack *pack, struct choice *choice)
{
    vu greedy = read_greedy(context, pack, &pack->others.all), random = pack->draw.all;
    vu explores = above(pack->explore_bound.all, random);
    vu any = scale(context, random * FOR_ACTION, splat(context.is.actions));
    choice->action = greedy ^ ((greedy ^ any) & explores);
    pack->greedy_cell.all = pack->row.all + greedy;
    words cell = {pack->row.all + choice->action};
    choice->value = gather(context.q, cell.at);
    return context.job->first_best || !signs(~(explores | above_f(choice->value, pack->others.all)));
}

/* After an update, a bit for each lane in which the greedy action may have changed. */
INLINE unsigned in_doubt(struct context context, const struct pack *pack, vf value)
{
    if (!reads_policy(context) || (may(context, COUNTERFACTUAL) && context.job->counterfactual))
        return (1u << WIDTH) - 1;
    vu greedy = equal(pack->cell.all, pack->greedy_cell.all);
    vf others = pack->others.all;
    return signs(~above_f(select_f(greedy, value, others), select_f(greedy, others, value)));
}

/* Settles one lane's doubt. */
INLINE void follow_policy(struct context context, const struct pack *pack, int i,
                          const struct lane *lane, uint32_t round)
{
    lane->run->steps = lane->steps_at_round_0 + round;
    find_greedy(context.job, lane->run, (pack->cell.at[i] - pack->base.at[i]) / context.is.actions);
}
