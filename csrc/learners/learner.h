/* The learner's side of a step: it acts, updates, and ends an episode. */
#ifndef QL_LEARNER_H
#define QL_LEARNER_H
#include "counting.h"
#include "differential.h"
#include "double_q.h"
#include "n_step.h"
#include "own_rule.h"
#include "prediction.h"
#include "stability.h"

/* Returns the environment's action, and sets the pack's cell. */
INLINE vu act(const struct context *context, struct pack *pack, const struct lane *lanes,
              unsigned live, uint32_t round)
{
    if (uses(context, QL_PREDICTION | QL_OWN_CHOICE)) {
        bool predicts = uses(context, QL_PREDICTION);
        vu given = !predicts ? choose_by_rule(context->job, pack, lanes, live, round)
                   : context->is.environment == QL_TABLE
                       ? drawn_actions(&context->job->learner.prediction, pack->state.all, pack->draw.all)
                       : given_actions(context->job, context->first_run, pack, live);
        pack->cell.all = predicts ? pack->row.all : pack->row.all + given;
        pack->value.all = gather(context->q, pack->cell.at);
        return given;
    }
    vu action = pack->action.all; /* Sarsa has chosen already. */
    bool read = reads_greedy(context) && read_choice(context, pack, &action);
    if (context->is.target != QL_SARSA && !read) {
        load_row(context, pack);
        struct choice choice = choose(context, pack, pack->draw.all);
        action = choice.action;
        pack->value.all = choice.value;
        if (WIDTH > 1 && context->is.update == QL_TRACES)
            pack->best.all = max_value(context->row, context->is.actions);
    }
    pack->cell.all = pack->row.all + action;
    return action;
}

/* Returns V(S′): what the observation entered is taken to be worth. */
INLINE vf value_ahead(const struct context *context, struct pack *pack)
{
    if (reads_greedy(context))
        return pack->best.all = gather(context->q, pack->greedy.at);
#if WIDTH > 1
    uint32_t actions = context->is.actions;
    if (context->is.target == QL_MAX && actions >= 4 && !tiled(context) &&
        !uses(context, QL_CHANGING_MASKS))
        return gather_max(context->q, pack->row.at, actions);
#endif
    load_row(context, pack);
    switch (context->is.target) {
    case QL_SARSA: {
        if (context->is.environment == QL_CALLER && pack->action.at[0] != QL_NO_ACTION)
            return context->row[pack->action.at[0]]; /* The caller has said which came next. */
        struct choice next = choose(context, pack, pack->draw.all);
        pack->action.all = next.action;
        return next.value;
    }
    case QL_EXPECTED:
        return policy_mean(context, pack);
    default:
        return best_of_row(context);
    }
}

/* Returns the cell's new value; or only its target, under tiles or where updates go by lane. */
INLINE vf new_value(const struct context *context, struct pack *pack)
{
    vf ahead = context->is.update == QL_COUNTING ? splat_f(0) : value_ahead(context, pack);
    vf target = td_target(pack->reward.all, pack->gamma.all, ahead, negative(pack->next.all),
                          may_use(context, QL_CHANGING_MASKS));
    if (updates_by_lane(context)) {
        pack->bootstrap.all = ahead;
        return target;
    }
    bool summed = REREADS_WEIGHTS && context->is.environment == QL_COMPILED &&
                  context->is.movers == QL_ALONE && !uses(context, QL_PREDICTION | QL_OWN_CHOICE);
    if (context->is.target == QL_SARSA || (tiled(context) && !summed) || reads_greedy(context))
        pack->value.all = value_left(context, pack); /* Otherwise `act` has loaded it. */
    return tiled(context) ? target : td_update(pack->value.all, pack->alpha.all, target);
}

/* Makes one lane's update. A loop that was compiled for one kind of update has it inlined. */
INLINE void learn_in_lane(const struct context *context, const struct pack *pack, int lane,
                          const struct lane *own_lane, float target)
{
    struct ql_run *run = own_lane->run;
    uint32_t taken[QL_MAX_TILINGS];
    UNROLL_ALL
    for (uint32_t k = 0; k < slots_per_value(context); k++)
        taken[k] = cell_taken(context, pack, lane, k) - pack->base.at[lane];
    struct transition step = {taken, pack->alpha.at[lane], pack->bootstrap.at[lane], target,
                              {slot_entered(context, pack, lane), pack->reward.at[lane]}, 0};
    if (uses(context, QL_VISITS) && context->is.update == QL_ONE_STEP && !tiled(context) &&
        setting_of(context->job, run)->power != 1)
        step.step_size = STEP_SIZE_SHORTCUT(
            context, pack,
            context->job->learner.visits[context->first_run * cells(context->job) + pack->cell.at[lane]],
            setting_of(context->job, run)->power);
    uint32_t kind = context->compiled.update;
    if (kind != QL_COUNTING && kind != QL_RETURNS && kind != QL_DIFFERENTIAL) {
        ql_learn(context->job, run, &step);
        return;
    }
    /* Such a loop has none of the options that would need more than a plain table. */
    struct learner own = on_plain_table(learner_of(context->job, run, 0));
    own.values = context->q + pack->base.at[lane], own.alpha = step.alpha;
    if (kind == QL_COUNTING)
        count_and_plan(context->job, run, &own_lane->model, &step);
    else if (kind == QL_RETURNS)
        await_return(own, &step);
    else
        learn_differential(own, &step);
}

/* Moves the weight in each tiling, so that their sum moves by alpha toward the target. */
INLINE void store_weights(const struct context *context, const struct pack *pack, unsigned live,
                          vf target)
{
    const struct tile_rows *tiles = pack->tiles;
    vf change = pack->alpha.all / (float)slots_per_value(context) * (target - pack->value.all);
    vu action = tiles->action.all;
    EACH_TILING(k, context) {
        words cell = {tiles->left[k].all + action};
        vf weight = REREADS_WEIGHTS ? gather(context->q, cell.at) : tiles->weights[k].all;
        scatter_live(context->q, &cell, weight + change, live);
    }
}

/* Stores what new_value gave, in the pack's first `live` lanes. */
INLINE void store(const struct context *context, const struct pack *pack, const struct lane *lanes,
                  unsigned live, vf value)
{
    floats each = {value};
    if (SPARES_STORES && !updates_by_lane(context) && !tiled(context) &&
        signs(equal(bits_of(value), bits_of(pack->value.all))))
        return;
    if (!updates_by_lane(context) && tiled(context))
        store_weights(context, pack, live, value);
    else if (!updates_by_lane(context))
        scatter_live(context->q, &pack->cell, value, live);
    else if (!STORE_SHORTCUT(context, pack, live, value))
        for (int lane = 0; lane < (WIDTH == 1 ? 1 : (int)live); lane++)
            learn_in_lane(context, pack, lane, lanes + lane, each.at[lane]);
}

/* Counting follows two links in memory. So all lanes ask for each before any lane waits for it. */
INLINE void fetch_counts(const struct context *context, const struct pack *packs,
                         const struct lane *lanes, unsigned live, bool links)
{
    if (WIDTH == 1 || context->compiled.update != QL_COUNTING)
        return;
    struct ql_tally *tallies =
        context->job->learner.counting.tallies + context->first_run * cells(context->job);
    for (unsigned first = 0; first < live; first += WIDTH, packs++)
        UNROLL(8)
        for (unsigned i = 0; i < WIDTH; i++) {
            struct ql_tally *tally = tallies + packs->cell.at[i];
            if (!links) {
                __builtin_prefetch(tally);
            } else if (first + i < live) {
                uint32_t link = *chain_of(tally, packs->next.at[i]);
                __builtin_prefetch(lanes[first + i].model.links + link - (link > 0));
            }
        }
}

/* Learns from the transitions. Returns a bit for each lane whose greedy action may have changed. */
INLINE unsigned update(const struct context *context, struct pack *pack, const struct lane *lanes,
                       unsigned live, uint32_t round)
{
    if (keeps_greedy(context) && updates_by_lane(context)) /* ql_learn dates its changes by this. */
        for (unsigned lane = 0; lane < live; lane++)
            lanes[lane].run->steps = lanes[lane].steps_at_round_0 + round;
    if (uses(context, QL_OWN_UPDATE)) {
        if (context->compiled.options == QL_OWN_UPDATE)
            update_by_rule(context, pack, lanes, live, round);
        else
            update_by_any_rule(*context, pack, lanes, live, round);
    } else if (context->is.target == QL_DOUBLE) {
        double_q_update(context, pack, lanes, live);
    } else {
        vf value = new_value(context, pack);
        if (WIDTH > 1 && takes_turns(context))
            value = select_f(pack->complete.all, value, pack->value.all);
        store(context, pack, lanes, live, value);
        if (reads_greedy(context))
            return may_change_greedy(pack, value);
    }
    return ALL_LANES;
}

/* Forgets what ties one step to the next. */
INLINE void end_episode(const struct context *context, struct pack *pack, int lane,
                        struct ql_run *run)
{
    if (context->is.update == QL_TRACES)
        context->job->learner.eligibility.live_traces[number(context->job, run)] = 0;
    if (context->is.update == QL_RETURNS)
        ql_finish_returns(context->job, run, pack->alpha.at[lane]);
    if (context->is.target == QL_SARSA)
        pack->action.at[lane] = QL_NO_ACTION;
}

/* Gives Sarsa an action if it has none. */
INLINE void begin_episode(const struct context *context, struct pack *pack, int lane,
                          struct ql_run *run, float explore)
{
    if (context->is.target != QL_SARSA || pack->action.at[lane] != QL_NO_ACTION)
        return;
    store_observation(context, pack, lane, run);
    float *scratch = is_plain(context) ? NULL : (float *)context->row;
    pack->action.at[lane] = ql_first_action(context->job, run, explore, scratch);
}

#endif
