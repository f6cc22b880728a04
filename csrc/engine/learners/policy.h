/* The choice of an action from the row that load_row gave. */

struct choice {
    vu action;
    vf value;
};

#include "softmax.h"
#include "ucb.h"

INLINE vu allowed(struct context context, uint32_t a)
{
    bool masks = may(context, MASKS | CHANGING_MASKS);
    return masks ? above_f(context.row[a], splat_f(-INFINITY)) : splat(~0u);
}

INLINE vf row_max(struct context context)
{
    /* Two chains halve the wait. */
    uint32_t actions = context.is.actions;
    vf chain[2] = {context.row[0], context.row[actions - 1]};
    EACH_ACTION(a, 1, actions - 1)
        if (2 * a < actions)
            chain[0] = max_f(chain[0], context.row[a]);
        else
            chain[1] = max_f(chain[1], context.row[a]);
    return max_f(chain[0], chain[1]);
}

INLINE vu candidate(struct context context, uint32_t a, vf bar)
{
    return at_least_f(context.row[a], bar) & allowed(context, a);
}

/* Maps a draw uniformly onto 0 to count - 1. For most rows 24 bits do, with no wide product. */
INLINE vu scale(struct context context, vu random, vu count)
{
    if (context.is.actions < 256)
        return (random >> 8) * count >> 24;
    words draws = {random}, counts = {count};
    for (int lane = 0; lane < WIDTH; lane++)
        draws.at[lane] = scale_word(draws.at[lane], counts.at[lane]);
    return draws.all;
}

/* Picks uniformly among the allowed actions worth at least `bar`, and reads off `values`. */
INLINE struct choice pick(struct context context, vf bar, vu random, const vf *values)
{
    vu count = splat(0);
    EACH_ACTION(a, 0, context.is.actions)
        count -= candidate(context, a, bar);
    vu rank = scale(context, random, count);

    /* Counts down from the last action, so even a row of NaN gives a real one. */
    struct choice choice = {splat(context.is.actions - 1), values[0]};
    vu passed = splat(0);
    EACH_ACTION(a, 0, context.is.actions - 1) {
        passed -= candidate(context, a, bar);
        vu found = above(passed, rank);
        choice.action += found;
        choice.value = select_f(found, choice.value, values[a + 1]);
    }
    return choice;
}

#define explores_by_ucb(context) (may(context, RECORDS) && (context).job->ucb)

/* Its value is the mean of the actions that tie. */
INLINE struct choice choose_by_ucb(struct context context, const struct pack *pack, vu random)
{
    const struct ql_job *job = context.job;
    return ucb_choice(context.row, context.is.actions, job->counts + context.first_run * cells(job),
                      pack->row.at, pack->explore.all,
                      job->first_best ? splat(0) : random * FOR_ACTION);
}

INLINE struct choice chosen(struct context context, vu action)
{
    vf value = context.row[0];
    for (uint32_t a = 1; a < context.is.actions; a++)
        value = select_f(equal(action, splat(a)), context.row[a], value);
    return (struct choice){action, value};
}

INLINE struct choice choose(struct context context, const struct pack *pack, vu random)
{
    if (explores_by_ucb(context))
        return chosen(context, choose_by_ucb(context, pack, random).action);
    vf best = row_max(context);
    if (may(context, SOFTMAX) && context.job->softmax) {
        vu action = softmax_action(context.row, context.is.actions, best, pack->explore.all, random);
        return chosen(context, action);
    }
    vu explores = above(pack->explore_bound.all, random);
#if WIDTH == 1
    if (context.guesses) {
        vu action = pick_by_guess(context, pack->row.all, best, ~explores, random * FOR_ACTION);
        return (struct choice){action, context.q[pack->row.all + action]};
    }
#endif
    random *= FOR_ACTION;
    if (may(context, EVALUATION) && context.job->first_best)
        random &= explores;
    return pick(context, select_f(explores, splat_f(-INFINITY), best), random, context.row);
}

/* The row's mean under the policy that `choose` follows. */
INLINE vf policy_mean(struct context context, const struct pack *pack)
{
    if (explores_by_ucb(context))
        return choose_by_ucb(context, pack, splat(0)).value;
    vf best = row_max(context);
    if (may(context, SOFTMAX) && context.job->softmax)
        return softmax_mean(context.row, context.is.actions, best, pack->explore.all);
    vf sum = splat_f(0);
    vu count = splat(0);
    EACH_ACTION(a, 0, context.is.actions) {
        sum += unless(~allowed(context, a), context.row[a]);
        count -= allowed(context, a);
    }
    return best + pack->explore.all * (sum / to_float(count) - best);
}
