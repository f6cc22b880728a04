/* Keeping each slot's greedy action through the updates. Q-learning then need not search a row: it
 * reads its action and its bootstrap from `best_actions`, which changes no result. */
#ifndef QL_STABILITY_H
#define QL_STABILITY_H
#include "greedy.h"
#include "policy.h"

/* With any of these options, the greedy action alone does not settle the choice or the target. */
#define NEEDS_WHOLE_ROW \
    (QL_SOFTMAX | QL_UCB | QL_PREDICTION | QL_FIXED_MASKS | QL_CHANGING_MASKS | QL_OWN_UPDATE | \
     QL_EXPLORER)

#define reads_greedy(context)                                                       \
    (keeps_greedy(context) && (context)->is.target == QL_MAX && !tiled(context) &&  \
     (context)->is.environment != QL_CALLER && !takes_turns(context) &&             \
     !uses(context, NEEDS_WHOLE_ROW) && !updates_by_lane(context))

/* Reads the greedy actions of the slots that the pack has just entered. */
INLINE void read_greedy(const struct context *context, struct pack *pack)
{
    if (!reads_greedy(context))
        return;
    FETCH_ROW(context->q + pack->row.all);
    vf fields[4];
    words at = {2 * (pack->first_slot.all + pack->state.all)};
    gather4(fields, (const float *)context->best_actions, at.at);
    pack->greedy.all = pack->row.all + to_whole(fields[0]);
    pack->others.all = fields[1];
}

/* Does the same for one lane, whose slot or greedy action may have changed since. */
INLINE void read_lane_greedy(const struct context *context, struct pack *pack, int i)
{
    if (!reads_greedy(context))
        return;
    struct ql_greedy known = context->best_actions[pack->first_slot.at[i] + pack->state.at[i]];
    pack->greedy.at[i] = pack->row.at[i] + (uint32_t)(int32_t)known.action;
    pack->others.at[i] = known.others;
    pack->best.at[i] = context->q[pack->greedy.at[i]];
}

/* Finds what `choose` would choose. Returns false if there may be a tie to break at random. */
INLINE bool read_choice(const struct context *context, struct pack *pack, vu *action)
{
    vu greedy = pack->greedy.all - pack->row.all, random = pack->draw.all;
    vu at_random = above(pack->explore_bound.all, random);
    vu any = scale(context, random * FOR_ACTION, splat(context->is.actions));
    *action = greedy ^ ((greedy ^ any) & at_random);
    pack->greedy_left.all = pack->greedy.all;
    pack->others_left.all = pack->others.all;
    vu settled = at_random | above_f(pack->best.all, pack->others.all);
    return uses(context, QL_FIRST_BEST) || !signs(~settled);
}

/* Returns a bit for each lane in which the cell's new value may change the greedy action. */
INLINE unsigned may_change_greedy(const struct pack *pack, vf value)
{
    vu greedy = equal(pack->cell.all, pack->greedy_left.all);
    vf others = pack->others_left.all;
    vu safe = above_f(select_f(greedy, value, others), select_f(greedy, others, value));
    return signs(~(safe | equal(bits_of(value), bits_of(pack->value.all))));
}

#if WIDTH > 1
/* Searches as find_greedy does, in a row that two vectors cover. They may overlap. */
INLINE uint32_t search_row(const float *values, uint32_t actions, float *others)
{
    vf low, high, none = splat_f(-INFINITE);
    copy_bytes(&low, values, sizeof low);
    copy_bytes(&high, values + actions - WIDTH, sizeof high);
    vf best = max_across(max_f(low, high));
    vu in_low = at_least_f(low, best), in_high = at_least_f(high, best);
    vf lower = max_across(max_f(select_f(in_low, none, low), select_f(in_high, none, high)));
    unsigned bits = signs(in_low) | signs(in_high) << (actions - WIDTH);
    *others = UNLIKELY(bits & (bits - 1)) ? best[0] : lower[0];
    return (uint32_t)__builtin_ctz(bits | 1u << (actions - 1));
}
#endif

/* Recomputes the greedy action of the slot that one lane has just left. */
INLINE void refresh_greedy(const struct context *context, struct pack *pack, int i,
                           const struct lane *lane, uint32_t round)
{
    const struct ql_job *job = context->job;
    uint32_t actions = context->is.actions;
    uint32_t slot = context->is.environment == QL_REPEATED
                        ? pack->first_slot.at[i] + pack->left.at[i]
                        : pack->cell.at[i] / actions;
#if WIDTH > 1
    if (actions - WIDTH <= WIDTH && !uses(context, QL_CHANGING_MASKS)) {
        float others;
        uint32_t action = search_row(context->q + slot * actions, actions, &others);
        note_greedy(&context->best_actions[slot], action, others,
                    &job->recorder.stable_since[number(job, lane->run)],
                    lane->steps_at_round_0 + round);
        read_lane_greedy(context, pack, i);
        return;
    }
#endif
    lane->run->steps = lane->steps_at_round_0 + round;
    find_greedy(job, lane->run, slot - pack->first_slot.at[i]);
    read_lane_greedy(context, pack, i);
}

#endif
