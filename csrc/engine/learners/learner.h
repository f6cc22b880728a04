/* The learner's side of a step: act, update, end_episode. It knows nothing of the environment. */
#include "across.h"
#include "guess.h"
#include "given.h"
#include "policy.h"
#include "stability.h"

#include "rules.h"

/* Returns the environment's action. */
INLINE vu act(struct context context, struct pack *pack, const struct lane *lanes, unsigned live,
              uint32_t round)
{
    if (predicts(context) || (has_own_rule(context) && context.job->own_choice)) {
        vu own = choose_by_lane(context.job, pack, lanes, live, round);
        pack->value.all = gather(context.q, pack->cell.at);
        return own;
    }
    vu action = pack->action.all;
    bool read = reads_policy(context) && read_choice(context, pack, &action);
    if (context.is.rule != QL_SARSA && !read) {
        load_row(context, context.q, false, pack);
        struct choice choice = choose(context, pack, pack->draw.all);
        action = choice.action;
        pack->value.all = choice.value;
        if (has_dense_traces(context))
            pack->best.all = row_max(context);
    }
    pack->cell.all = pack->row.all + action;
    return action;
}

/* The cell's new value, or its target if store_value is to work that out.
 * The arithmetic is q_table_update's, operation for operation. */
INLINE vf new_value(struct context context, struct pack *pack)
{
    vu terminated = negative(pack->next.all);
    vf ahead = bootstrap(context, pack);
    /* Zeroing gamma need not wait for the row, but will not do for a mask's -inf. */
    vf target = pack->reward.all + (may(context, CHANGING_MASKS)
                                        ? pack->gamma.all * unless(terminated, ahead)
                                        : unless(terminated, pack->gamma.all) * ahead);
    if (updates_by_lane(context)) {
        pack->bootstrap.all = ahead;
        return target;
    }

    bool known = context.is.rule != QL_SARSA && !tiled(context) && !reads_policy(context);
    vf old = pack->value.all = known ? pack->value.all : value_left(context, pack);
    if (tiled(context))
        return target;
    vf other = old;
    if (context.is.rule == QL_DOUBLE) {
        vf first = gather(context.table_pair, pack->pair_cell.at);
        vf second = gather(context.table_pair + context.is.actions, pack->pair_cell.at);
        old = select_f(pack->second.all, second, first);
        other = select_f(pack->second.all, first, second);
    }
    vf value = old + pack->alpha.all * (target - old);
    if (context.is.rule == QL_DOUBLE)
        pack->mean.all = 0.5f * (value + other);
    return value;
}

/* Stores what new_value gave, in every lane. Not for jobs that update by lane. */
INLINE void store_values(struct context context, const struct pack *pack, vf value)
{
    if (context.is.rule == QL_DOUBLE) {
        words learning = {pack->pair_cell.all + (pack->second.all & context.is.actions)};
        scatter(context.table_pair, learning.at, value);
        value = pack->mean.all;
    }
    scatter(context.q, pack->cell.at, value);
}

/* Hands one lane's transition to ql_learn. `next` is as in struct ql_outcome. */
INLINE void learn_by_lane(const struct ql_job *job, const struct pack *pack, int lane,
                          struct ql_run *run, const uint32_t *taken, float target, uint32_t next)
{
    ql_learn(job, run,
             &(struct transition){taken, pack->alpha.at[lane], pack->bootstrap.at[lane], target,
                                  {next, pack->reward.at[lane]}});
}

/* As store_values for one lane, of any job. */
INLINE void store_value(struct context context, const struct pack *pack, int lane,
                        struct ql_run *run, float value)
{
    bool paired = context.is.rule == QL_DOUBLE;
    uint32_t actions = context.is.actions, cell = pack->cell.at[lane];
    uint32_t first = pack->pair_cell.at[lane], base = pack->base.at[lane];
    uint32_t learning = paired ? first + (pack->second.at[lane] & actions) : cell;

    if (updates_by_lane(context))
        learn_by_lane(context.job, pack, lane, run,
                      &(uint32_t){learning - (paired ? 2 * base : base)}, value,
                      pack->next.at[lane]);
    else
        (paired ? context.table_pair : context.q)[learning] = value;
    if (paired)
        context.q[cell] = 0.5f * (context.table_pair[first] + context.table_pair[first + actions]);
}

/* Moves the weight in each tiling, so that their sum moves by alpha toward the target. Not for
 * Double Q, nor for jobs that update by lane. */
INLINE void store_all_weights(struct context context, const struct pack *pack, vf target)
{
    const struct tile_rows *tiles = pack->tiles;
    uint32_t tilings = context.job->tiles.tilings;
    vf change = pack->alpha.all / (float)tilings * (target - pack->value.all);
    for (uint32_t k = 0; k < tilings; k++) {
        words cell = {tiles->left[k].all + tiles->action.all};
        scatter(context.q, cell.at, tiles->weights[k].all + change);
    }
}

/* The same for one lane, of any job. */
INLINE void store_weights(struct context context, const struct pack *pack, int lane,
                          struct ql_run *run, float target)
{
    const struct ql_job *job = context.job;
    const words *left = pack->tiles->left;
    uint32_t tilings = job->tiles.tilings, actions = context.is.actions;
    uint32_t action = pack->tiles->action.at[lane], base = pack->base.at[lane];
    float alpha = pack->alpha.at[lane], old = pack->value.at[lane], *weights = context.q + action;

    uint32_t tables = context.is.rule == QL_DOUBLE ? 2 : 1;
    if (tables == 2) {
        weights = context.table_pair + action + (pack->second.at[lane] & actions);
        old = 0;
        for (uint32_t k = 0; k < tilings; k++)
            old += weights[2 * left[k].at[lane]];
    }

    if (updates_by_lane(context)) {
        uint32_t own[QL_MAX_TILINGS];
        uint32_t column = (uint32_t)(weights - (tables == 2 ? context.table_pair : context.q));
        for (uint32_t k = 0; k < tilings; k++)
            own[k] = tables * (left[k].at[lane] - base) + column;
        uint32_t next = (pack->row.at[lane] - base) / actions;
        learn_by_lane(job, pack, lane, run, own, target,
                      next | (pack->next.at[lane] & QL_TERMINATED));
    } else {
        float change = alpha / (float)tilings * (target - old);
        for (uint32_t k = 0; k < tilings; k++)
            weights[tables * left[k].at[lane]] += change;
    }

    for (uint32_t k = 0; tables == 2 && k < tilings; k++) {
        const float *first = context.table_pair + 2 * left[k].at[lane] + action;
        context.q[left[k].at[lane] + action] = 0.5f * (first[0] + first[actions]);
    }
}

/* Stores what new_value gave, in the pack's first `live` lanes. */
INLINE void store(struct context context, const struct pack *pack, const struct lane *lanes,
                  unsigned live, floats value)
{
#if WIDTH > 1
    const struct ql_job *job = context.job;
    enum update how = may(context, LANE_UPDATES) ? context.update : BY_LANE;
    if (how == DENSE_TRACES) {
        follow_dense_traces(job, context.first_run, pack, lanes, live, value.all);
        return;
    }
    if (how == RESIDUES && live == WIDTH) {
        move_all_toward(job, context.first_run * cells(job), pack, value.all);
        return;
    }
    if (how == DYNA && live == WIDTH &&
        !signs(~equal(pack->planning.all, splat(pack->planning.at[0])))) {
        plan_all_at_random(job, context.first_run, pack, value.all);
        return;
    }
#endif
    bool by_lane = updates_by_lane(context) || (WIDTH > 1 && UNLIKELY(live < WIDTH)) ||
                   (tiled(context) && context.is.rule == QL_DOUBLE);
    if (by_lane)
        for (int lane = 0; lane < (WIDTH == 1 ? 1 : (int)live); lane++) {
            if (tiled(context))
                store_weights(context, pack, lane, lanes[lane].run, value.at[lane]);
            else
                store_value(context, pack, lane, lanes[lane].run, value.at[lane]);
        }
    else if (tiled(context))
        store_all_weights(context, pack, value.all);
    else
        store_values(context, pack, value.all);
}

INLINE void record_steps(struct context context, const struct pack *pack, const struct lane *lanes,
                         unsigned live)
{
    if (may(context, RECORDS) && context.job->counts) {
        uint64_t *counts = context.job->counts + context.first_run * cells(context.job);
        for (unsigned i = 0; i < live; i++)
            counts[pack->cell.at[i]]++;
    }
    if (may(context, RECORDS) && records_steps(context.job))
        for (unsigned i = 0; i < live; i++)
            ql_record_step(context.job, lanes[i].run, lanes[i].stage.bin,
                           pack->cell.at[i] - pack->base.at[i]);
}

/* Learns from the transition of those lanes. Returns a bit for each that needs follow_policy. */
INLINE unsigned update(struct context context, struct pack *pack, const struct lane *lanes,
                       unsigned live, uint32_t round)
{
    if (follows_policy(context) && updates_by_lane(context)) /* ql_learn dates its changes */
        for (unsigned lane = 0; lane < live; lane++)
            lanes[lane].run->steps = lanes[lane].steps_at_round_0 + round;
    record_steps(context, pack, lanes, live);
    if (has_own_rule(context)) {
        update_by_rule(context.job, pack, lanes, live, round);
        return follows_policy(context) ? (1u << WIDTH) - 1 : 0;
    }
    floats value = {new_value(context, pack)};
    store(context, pack, lanes, live, value);
    return follows_policy(context) ? in_doubt(context, pack, value.all) : 0;
}

/* Forgets what ties one step to the next. */
INLINE void end_episode(struct context context, struct pack *pack, int lane, struct ql_run *run)
{
    if (may(context, LANE_UPDATES) && context.job->traces)
        context.job->live_traces[number(context.job, run)] = 0;
    if (may(context, LANE_UPDATES) && context.job->pending_steps)
        ql_finish_returns(context.job, run, pack->alpha.at[lane]);
    if (context.is.rule == QL_SARSA)
        pack->action.at[lane] = QL_NO_ACTION;
}

/* Gives Sarsa an action if it has none. */
INLINE void begin_episode(struct context context, struct pack *pack, int lane, struct ql_run *run,
                          float explore)
{
    if (context.is.rule != QL_SARSA || pack->action.at[lane] != QL_NO_ACTION)
        return;
    store_observation(context, pack, lane, run);
    pack->action.at[lane] =
        ql_first_action(context.job, run, explore, is_plain(context) ? NULL : (float *)context.row);
}
