/* Following the greedy policy through the updates. Q-learning then need not search a row: it
 * reads its action and its bootstrap off job->best_actions, which changes no result. */
#include "greedy.h"

#define follows_policy(context) \
    ((context).is.environment == REPEATED || (may(context, POLICY) && (context).job->best_actions))

#define reads_policy(context)                                                              \
    (follows_policy(context) && (context).is.rule == QL_MAX && !tiled(context) &&          \
     (context).is.environment != CALLER && (context).is.environment != TURNS &&            \
     !(may(context, SOFTMAX) && (context).job->softmax) &&                                 \
     !explores_by_ucb(context) && !predicts(context) &&                                    \
     !(may(context, MASKS) && (context).job->masked) &&                                    \
     !(may(context, CHANGING_MASKS) && (context).job->excluded) && !updates_by_lane(context))

/* Reads the policy in the states that the pack has just entered. */
INLINE void read_policy(struct context context, struct pack *pack)
{
    if (!reads_policy(context))
        return;
    vf fields[4];
    words at = {2 * (pack->first_state.all + pack->state.all)};
    gather4(fields, (const float *)context.best_actions, at.at);
    pack->greedy.all = pack->row.all + to_whole(fields[0]);
    pack->others.all = fields[1];
}

/* The same for one lane, whose state or policy may have changed since. */
INLINE void read_lane_policy(struct context context, struct pack *pack, int i)
{
    if (!reads_policy(context))
        return;
    struct ql_greedy known = context.best_actions[pack->first_state.at[i] + pack->state.at[i]];
    pack->greedy.at[i] = pack->row.at[i] + (uint32_t)(int32_t)known.action;
    pack->others.at[i] = known.others;
    pack->best.at[i] = context.q[pack->greedy.at[i]];
}

/* What `choose` would choose. Returns false if there may be a tie to break at random. */
INLINE bool read_choice(struct context context, struct pack *pack, vu *action)
{
    vu greedy = pack->greedy.all - pack->row.all, random = pack->draw.all;
    vu explores = above(pack->explore_bound.all, random);
    vu any = scale(context, random * FOR_ACTION, splat(context.is.actions));
    *action = greedy ^ ((greedy ^ any) & explores);
    pack->greedy_left.all = pack->greedy.all;
    pack->others_left.all = pack->others.all;
    vu settled = explores | above_f(pack->best.all, pack->others.all);
    return context.job->first_best || !signs(~settled);
}

/* After an update, a bit for each lane in which the greedy action may have changed. */
INLINE unsigned in_doubt(struct context context, const struct pack *pack, vf value)
{
    if (!reads_policy(context))
        return (1u << WIDTH) - 1;
    vu greedy = equal(pack->cell.all, pack->greedy_left.all);
    vf others = pack->others_left.all;
    vu safe = above_f(select_f(greedy, value, others), select_f(greedy, others, value));
    return signs(~(safe | equal(bits_of(value), bits_of(pack->value.all))));
}

#if WIDTH > 1
/* As find_greedy, for a row that two vectors cover. They may overlap. */
INLINE uint32_t search_row(const float *values, uint32_t actions, float *others)
{
    vf low, high, none = splat_f(-INFINITY);
    memcpy(&low, values, sizeof low);
    memcpy(&high, values + actions - WIDTH, sizeof high);
    vf best = max_across(max_f(low, high));
    vu in_low = at_least_f(low, best), in_high = at_least_f(high, best);
    vf lower = max_across(max_f(select_f(in_low, none, low), select_f(in_high, none, high)));
    unsigned bits = signs(in_low) | signs(in_high) << (actions - WIDTH);
    *others = UNLIKELY(bits & (bits - 1)) ? best[0] : lower[0];
    return (uint32_t)__builtin_ctz(bits | 1u << (actions - 1));
}
#endif

/* Settles one lane's doubt. */
INLINE void follow_policy(struct context context, struct pack *pack, int i, const struct lane *lane,
                          uint32_t round)
{
    const struct ql_job *job = context.job;
    uint32_t actions = context.is.actions;
    uint32_t row = context.is.environment == REPEATED ? pack->first_state.at[i] + pack->left.at[i]
                                                      : pack->cell.at[i] / actions;
#if WIDTH > 1
    if (actions - WIDTH <= WIDTH && !(may(context, CHANGING_MASKS) && job->excluded)) {
        float others;
        uint32_t action = search_row(context.q + row * actions, actions, &others);
        note_greedy(&context.best_actions[row], action, others,
                    &job->stable_since[number(job, lane->run)], lane->steps_at_round_0 + round);
        read_lane_policy(context, pack, i);
        return;
    }
#endif
    lane->run->steps = lane->steps_at_round_0 + round;
    find_greedy(job, lane->run, row - pack->first_state.at[i]);
    read_lane_policy(context, pack, i);
}
