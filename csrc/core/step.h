/* One step of one environment with N learners, in all lanes. Every driver takes its steps here.
 *
 * A step is one long chain of dependent loads. So several packs are in flight, and they go through
 * the step phase by phase, which gives the processor independent work. */
#ifndef QL_STEP_H
#define QL_STEP_H
#include "../environments/environment.h"
#include "../learners/counterfactual.h"
#include "../learners/learner.h"
#include "events.h"

/* Each agent has PACKS packs and LANES lanes. With one lane, a constant index lets the compiler
 * keep the whole pack in registers. */
#define PACK(k, i) (&packs[(k) * PACKS + (LANES == 1 ? 0 : (i) / WIDTH)])
#define LANE(i) (LANES == 1 ? 0 : (int)((i) % WIDTH))
#define LANES_OF(k) (lanes + (k) * LANES)
#define LANE_OF(k, i) PACK(k, i), LANE(i), LANES_OF(k) + (i)
#define LOWEST(bits) (LANES == 1 ? 0 : (unsigned)__builtin_ctzll(bits))

/* The first `live` lanes hold runs. The spare lanes of the last pack walk along on some run's
 * table, and write nothing. */
INLINE unsigned live_in(unsigned p, unsigned live)
{
    return LANES == 1 ? 1 : live == LANES ? WIDTH : (unsigned)least(live - p * WIDTH, WIDTH);
}

INLINE unsigned packs_for(unsigned live)
{
    return LANES == 1 ? 1 : (live + WIDTH - 1) / WIDTH;
}

INLINE uint64_t among_live(uint64_t bits, unsigned live)
{
    return LANES == 1 ? bits : bits & (~(uint64_t)0 >> (64 - live));
}

/* One agent chooses its actions, and hands them to the environment. */
INLINE void move(const struct context *context, const struct ql_table *table, words *joint,
                 struct pack *packs, const struct lane *lanes, unsigned live, uint32_t round)
{
    UNROLL(4)
    for (unsigned p = 0; p < packs_for(live); p++) {
        if (takes_turns(context) && !signs(turn_of(context, &packs[p])))
            continue;
        if (takes_turns(context) && WIDTH == 1) {
            note_masks(context, packs, 1, false);
            begin_episode(context, packs, 0, lanes->run, packs->explore.at[0]);
        }
        vu action = act(context, &packs[p], lanes + p * WIDTH, live_in(p, live), round);
        submit_action(context, table, &packs[p], &joint[p], action);
    }
    fetch_counts(context, packs, lanes, live, false);
}

/* One agent receives its rewards, and sets a bit of `due` for each lane that has an event. Where
 * its transition is complete, it also gets its next observations. */
INLINE void receive(const struct context *context, const struct ql_table *table, const words *joint,
                    struct pack *packs, const struct lane *lanes, unsigned live, uint32_t round,
                    uint64_t *due)
{
    for (unsigned p = 0; p < packs_for(live); p++) {
        struct pack *pack = &packs[p];
        read_outcome(context, table, pack, lanes + p * WIDTH, live_in(p, live), &joint[p]);
        count_reward(pack);
        vu ends = exchanges(context) ? pack->next.all | pack->truncated.all : pack->next.all;
        *due |= (uint64_t)signs(ends | equal(pack->deadline.all, splat(round))) << (p * WIDTH);
        if (!takes_turns(context))
            next_draw(pack);
        else if (!complete_move(context, pack))
            continue;
        observe(context, pack);
        read_greedy(context, pack);
        note_masks(context, pack, live_in(p, live), true);
    }
}

/* One agent learns. Returns a bit for each lane whose greedy action may have changed. */
INLINE uint64_t learn(const struct context *context, const words *joint, struct pack *packs,
                      const struct lane *lanes, unsigned live, uint32_t round)
{
    fetch_counts(context, packs, lanes, live, true);
    PREPARE_SHORTCUT(context, packs, packs_for(live));
    uint64_t greedy_may_have_changed = 0;
    for (unsigned p = 0; p < packs_for(live); p++) {
        if (takes_turns(context) && !signs(packs[p].complete.all))
            continue;
        const struct lane *own = lanes + p * WIDTH;
        uint64_t bits = ALL_LANES;
        record_steps(context, &packs[p], own, live_in(p, live));
        if (explores(context, &packs[p]))
            update_explorer(context, &packs[p], live_in(p, live));
        if (context->is.environment == QL_REPEATED && uses(context, QL_COUNTERFACTUAL))
            update_counterfactually(context, &packs[p], &joint[p], own, live_in(p, live));
        else
            bits = update(context, &packs[p], own, live_in(p, live), round);
        greedy_may_have_changed |= bits << (p * WIDTH);
    }
    return among_live(greedy_may_have_changed, live);
}

/* Takes one step, and returns a bit for each lane that has an event. One learner, simultaneous
 * moves and taking turns differ only in who is to move. */
INLINE uint64_t step(const struct context *context, const struct ql_table *table,
                     struct pack *packs, const struct lane *lanes, unsigned live, uint32_t round)
{
    words joint[PACKS] = ZEROS; /* a game's joint action, and then its table's outcome */
    uint64_t due = 0, stale[QL_MAX_AGENTS];
    UNROLL(2)
    for (uint32_t k = 0; k < context->agents; k++) {
        struct context own = agent_of(context, k);
        if (own.is.environment != QL_CALLER) /* A caller has made its move already. */
            move(&own, table, joint, PACK(k, 0), LANES_OF(k), live, round);
    }
    if (context->is.environment == QL_COMPILED && !tiled(context) && is_sparse(context->job))
        sparse_step(context->job, packs->exchange, live);
    else
        for (unsigned p = 0; p < packs_for(live); p++)
            step_environment(context, table, &packs[p], &joint[p], live_in(p, live));
    UNROLL(2)
    for (uint32_t k = 0; k < context->agents; k++) {
        struct context own = agent_of(context, k);
        receive(&own, table, joint, PACK(k, 0), LANES_OF(k), live, round, &due);
    }
    UNROLL(2)
    for (uint32_t k = 0; k < context->agents; k++) {
        struct context own = agent_of(context, k);
        stale[k] = learn(&own, joint, PACK(k, 0), LANES_OF(k), live, round);
    }
    UNROLL(2)
    for (uint32_t k = 0; k < context->agents; k++) {
        struct context own = agent_of(context, k);
        for (uint64_t left = stale[k]; keeps_greedy(&own) && left; left &= left - 1)
            refresh_greedy(&own, LANE_OF(k, LOWEST(left)), round);
    }
    return among_live(due, live);
}

/* Steps until round `last`, or until some runs reach `stop`. Returns a bit for each of those.
 * `shared` is the table's own, given apart so that it can be a constant. */
INLINE uint64_t take_steps(const struct context *context, uint32_t shared, struct pack *packs,
                           struct lane *lanes, unsigned live, uint64_t stop, uint32_t *round,
                           uint32_t last)
{
    struct ql_table table = context->job->environment.table;
    table.shared = shared;
    uint64_t finished = 0;
    do {
        uint64_t due = step(context, &table, packs, lanes, live, ++*round);
        for (; LANES == 1 ? UNLIKELY(due) : due; due &= due - 1) {
            unsigned i = LOWEST(due);
            EACH_AGENT(k, context) {
                struct context own = agent_of(context, k);
                if (UNLIKELY(!handle_events(&own, LANE_OF(k, i), stop, *round)))
                    finished |= (uint64_t)1 << i;
            }
        }
    } while (!finished && *round != last);
    return finished;
}

#endif
