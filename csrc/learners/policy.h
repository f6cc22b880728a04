/* The choice of an action from the values that load_row gave. */
#ifndef QL_POLICY_H
#define QL_POLICY_H
#include "../core/driver.h"
#include "explorer.h"
#include "softmax.h"
#include "targets.h"
#include "ucb.h"

#define may_be_masked(context) may_use(context, QL_FIXED_MASKS | QL_CHANGING_MASKS)

/* Maps a draw uniformly onto 0 to count - 1. For most rows 24 bits do, with no wide product. */
INLINE vu scale(const struct context *context, vu random, vu count)
{
    if (context->is.actions < 256)
        return (random >> 8) * count >> 24;
    words draws = {random}, counts = {count};
    for (int lane = 0; lane < WIDTH; lane++)
        draws.at[lane] = scale_word(draws.at[lane], counts.at[lane]);
    return draws.all;
}

INLINE vu candidate(const struct context *context, uint32_t a, vf bar)
{
    return at_least_f(context->row[a], bar) & allowed(context->row[a], may_be_masked(context));
}

#ifdef ONE_LANE_QUADS
#define picks_from_set(context) (in_quads(context) && (context)->is.actions <= SET_SIZE)

INLINE uint64_t candidates(const struct context *context, float bar)
{
    return row_at_least(context->row, context->is.actions,
                        may_be_masked(context) && bar < -FLT_MAX ? -FLT_MAX : bar);
}
#endif

/* Picks uniformly among the allowed actions worth at least `bar`, and reads `values` there. */
INLINE struct choice pick(const struct context *context, vf bar, vu random, const vf *values)
{
#ifdef ONE_LANE_QUADS
    if (picks_from_set(context)) {
        uint32_t action = pick_member(candidates(context, bar), random, context->is.actions - 1);
        struct choice picked = {action, values[action]};
        return picked;
    }
#endif
    vu count = splat(0);
    EACH_ACTION(a, 0, context->is.actions)
        count -= candidate(context, a, bar);
    vu rank = scale(context, random, count);

    /* It counts down from the last action, so that even a row of NaN gives a real one. */
    struct choice choice = {splat(context->is.actions - 1), values[0]};
    vu passed = splat(0);
    EACH_ACTION(a, 0, context->is.actions - 1) {
        passed -= candidate(context, a, bar);
        vu found = above(passed, rank);
        choice.action += found;
        choice.value = select_f(found, choice.value, values[a + 1]);
    }
    return choice;
}

INLINE const uint64_t *counts_from(const struct context *context)
{
    return context->job->recorder.counts + context->first_run * cells(context->job);
}

INLINE vu tie_breaker(const struct context *context, vu random)
{
    return uses(context, QL_FIRST_BEST) ? splat(0) : random * FOR_ACTION;
}

/* The choice's value is the mean of the actions that tie. */
INLINE struct choice choose_by_ucb(const struct context *context, const struct pack *pack,
                                   vu random)
{
    return ucb_choice(context->row, context->is.actions, counts_from(context), pack->row.at,
                      pack->explore.all, tie_breaker(context, random));
}

INLINE struct choice choose_by_values(const struct context *context, const struct pack *pack,
                                      vu random)
{
    uint32_t actions = context->is.actions;
    struct choice choice;
    vf best = best_of_row(context);
    if (uses(context, QL_UCB | QL_SOFTMAX)) {
        if (!uses(context, QL_UCB))
            choice.action = softmax_action(context->row, actions, best, pack->explore.all, random);
        else if (!rough_ucb_action(context->row, actions, counts_from(context), pack->row.at,
                                   pack->explore.all, tie_breaker(context, random), &choice.action))
            choice.action = choose_by_ucb(context, pack, random).action;
        choice.value = action_value(context->row, actions, choice.action);
        return choice;
    }
    vu at_random = above(pack->explore_bound.all, random);
    random *= FOR_ACTION;
    if (uses(context, QL_FIRST_BEST))
        random &= at_random;
    if (CHOOSE_SHORTCUT(context, pack, best, at_random, random, &choice))
        return choice;
    return pick(context, select_f(at_random, splat_f(-INFINITE), best), random, context->row);
}

INLINE struct choice choose(const struct context *context, const struct pack *pack, vu random)
{
    if (!explores(context, pack))
        return choose_by_values(context, pack, random);
    struct context own = at_novelty(context, pack);
    vf best = best_of_row(&own);
    struct choice choice = pick(&own, best, random * FOR_ACTION, context->row);
    if (WIDTH > 1 && signs(~pack->exploring.all)) {
        struct choice other = choose_by_values(context, pack, random);
        choice.action ^= (choice.action ^ other.action) & ~pack->exploring.all;
        choice.value = select_f(pack->exploring.all, choice.value, other.value);
    }
    return choice;
}

/* Returns the row's mean under the policy that `choose_by_values` follows. */
INLINE vf policy_mean(const struct context *context, const struct pack *pack)
{
    uint32_t actions = context->is.actions;
    if (uses(context, QL_UCB))
        return choose_by_ucb(context, pack, splat(0)).value;
    vf best = best_of_row(context);
    if (uses(context, QL_SOFTMAX))
        return softmax_mean(context->row, actions, best, pack->explore.all);
    return expected_value(context->row, actions, may_be_masked(context), best, pack->explore.all);
}

#endif
