/* The training loop, written once. Each backend defines the primitives that lanes.h lists,
 * and includes this file.
 *
 * A step is one long chain of dependent loads. So the loop keeps several packs in flight and
 * takes them through the step phase by phase, which gives the processor independent work. */
#include <stdlib.h>

enum { FIXED_ACTIONS = 6 }; /* the widest row that has a loop of its own */

#include "lanes.h"

#include "features.h"

#include "environments/compiled.h"
#include "environments/repeated.h"
#include "environments/table.h"
#include "learners/learner.h"

#include "events.h"
#include "learners/counterfactual.h"
#include "turns.h"

/* Each agent has PACKS packs and LANES lanes. With one lane, a constant index lets the compiler
 * keep the whole pack in registers. */
#define PACK(k, i) (&packs[(k) * PACKS + (LANES == 1 ? 0 : (i) / WIDTH)])
#define LANE(i) (LANES == 1 ? 0 : (int)((i) % WIDTH))
#define LANES_OF(k) (lanes + (k) * LANES)
#define LANE_OF(context, k, i) agent_of(context, k), PACK(k, i), LANE(i), LANES_OF(k) + (i)

/* How many of pack p's lanes are among the first `live`. */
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

/* Takes in one learner's transitions. Returns a bit for each lane that has an event. */
INLINE uint64_t take_in(struct context context, const struct ql_table *table, const words *joint,
                        struct pack *packs, const struct lane *lanes, unsigned live, uint32_t round)
{
    uint64_t due = 0;
    for (unsigned p = 0; p < packs_for(live); p++) {
        struct pack *pack = &packs[p];
        if (context.is.environment == TABLE)
            table_step(context, table, pack, lanes + p * WIDTH, live_in(p, live));
        else if (context.is.environment == REPEATED)
            repeated_step(context, pack, pack->left.all = pack->state.all, &joint[p]);
        else
            compiled_step(context, pack);
        advance(pack);
        observe(context, pack);
        read_policy(context, pack);
        if (context.is.environment == COMPILED)
            compiled_masks(context, pack, live_in(p, live));
        count_reward(pack);
        due |= (uint64_t)signs(pack->next.all | equal(pack->deadline.all, splat(round)))
               << (p * WIDTH);
    }
    return due;
}

/* Returns a bit for each lane that needs follow_policy. */
INLINE uint64_t update_all(struct context context, const words *joint, struct pack *packs,
                           const struct lane *lanes, unsigned live, uint32_t round)
{
    bool every = context.is.environment == REPEATED && may(context, COUNTERFACTUAL) &&
                 context.job->counterfactual;
#if WIDTH > 1
    if (may(context, LANE_UPDATES) && context.update == RESIDUES && context.job->visits)
        for (unsigned p = 0; p < packs_for(live); p += GROUP)
            size_steps(context.job->visits + context.first_run * cells(context.job), packs + p);
#endif
    uint64_t doubts = 0;
    for (unsigned p = 0; p < packs_for(live); p++) {
        const struct lane *own = lanes + p * WIDTH;
        uint64_t bits;
        if (every) {
            struct context copy = context;
            record_steps(context, &packs[p], own, live_in(p, live));
            bits = update_every_action(&copy, &packs[p], &joint[p], own, live_in(p, live));
        } else {
            bits = update(context, &packs[p], own, live_in(p, live), round);
        }
        doubts |= bits << (p * WIDTH);
    }
    return among_live(doubts, live);
}

/* Takes one step in the first `live` lanes, and returns a bit for each that has an event.
 * Spare lanes of the last pack walk along on some run's table, and write nothing. */
INLINE uint64_t step(struct context context, const struct ql_table *table, struct pack *packs,
                     const struct lane *lanes, unsigned live, uint32_t round)
{
    unsigned used = packs_for(live);
    uint64_t due = 0;
    words joint[PACKS];

#if WIDTH == 1
    if (context.is.environment == TURNS) {
        struct context copy = context;
        due = take_turn(&copy, packs, lanes, round);
        EACH_AGENT(k, context)
            due |= packs[k].deadline.all == round;
        return due;
    }
#endif
    if (context.is.environment == TABLE) {
#pragma GCC unroll 4
        for (unsigned p = 0; p < used; p++) {
            vu action = act(context, &packs[p], lanes + p * WIDTH, live_in(p, live), round);
            table_sample(context, table, &packs[p], action);
        }
        for (unsigned p = 0; fetches_ahead(context, table) && p < used; p++)
            table_sample_late(table, &packs[p]);
    } else {
#pragma GCC unroll 2
        EACH_AGENT(k, context) {
            struct context own = agent_of(context, k);
            for (unsigned p = 0; p < used; p++) {
                vu action = act(own, &packs[k * PACKS + p], LANES_OF(k) + p * WIDTH,
                                live_in(p, live), round);
                if (context.is.environment == COMPILED)
                    packs[p].exchange->action.all = action;
                else
                    joint[p].all = (k ? joint[p].all : splat(0)) + joint_share(own, action);
            }
        }
        for (unsigned p = 0; context.is.environment == COMPILED && p < used; p++)
            compiled_call(context, &packs[p], live_in(p, live));
    }

    uint64_t doubts[QL_MAX_AGENTS];
#pragma GCC unroll 2
    EACH_AGENT(k, context)
        due |= take_in(agent_of(context, k), table, joint, PACK(k, 0), LANES_OF(k), live, round);
#pragma GCC unroll 2
    EACH_AGENT(k, context)
        doubts[k] = update_all(agent_of(context, k), joint, PACK(k, 0), LANES_OF(k), live, round);
#pragma GCC unroll 2
    EACH_AGENT(k, context)
        for (uint64_t left = doubts[k]; may(context, POLICY) && left; left &= left - 1) {
            unsigned i = LANES == 1 ? 0 : (unsigned)__builtin_ctzll(left);
            follow_policy(LANE_OF(context, k, i), round);
        }
    return among_live(due, live);
}

/* Steps until round `last`, or until some runs finish. Returns a bit for each of those. */
INLINE uint64_t take_steps(struct context context, uint32_t slots, struct pack *packs,
                           struct lane *lanes, unsigned live, uint64_t stop, uint32_t *round,
                           uint32_t last)
{
    struct ql_table table = context.job->table;
    table.slots = slots;
    uint64_t finished = 0;
    do {
        uint64_t due = step(context, &table, packs, lanes, live, ++*round);
        for (; LANES == 1 ? UNLIKELY(due) : due; due &= due - 1) {
            unsigned i = LANES == 1 ? 0 : (unsigned)__builtin_ctzll(due);
            EACH_AGENT(k, context)
                if (UNLIKELY(!handle_events(LANE_OF(context, k, i), stop, *round)))
                    finished |= (uint64_t)1 << i;
        }
    } while (!finished && *round != last);
    return finished;
}

/* Puts the run of that number in lane i. */
INLINE void load_run(struct context context, struct pack *packs, struct lane *lanes, unsigned i,
                     uint64_t index, const struct run_range *range, uint32_t round)
{
    EACH_AGENT(k, context) {
        load_lane(LANE_OF(context, k, i), &context.job[k].runs[index], range, round);
        make_ready(LANE_OF(context, k, i), round);
    }
}

INLINE void store_run(struct context context, struct pack *packs, struct lane *lanes, unsigned i,
                      uint32_t round)
{
    EACH_AGENT(k, context)
        store_lane(LANE_OF(context, k, i), round);
}

/* The packs are zeros. `tiles` has one for each, if the features are tiles. */
INLINE void train_range(const struct ql_job *job, struct run_range range, struct specialisation is,
                        vf *row, struct pack *packs, struct lane *lanes, struct tile_rows *tiles)
{
    struct context context = context_of(job, is, range.first, row);
    bool plain = is_plain(context);
    bool plain_game = is.environment == REPEATED && !is.any_rule;
#if WIDTH == 1
    struct guesses guesses;
    if (plain)
        start_guessing(context.guesses = &guesses, is.actions);
#endif
    struct exchange exchanges[PACKS];
    for (int p = 0; is.environment == COMPILED && p < PACKS; p++)
        packs[p].exchange = memset(&exchanges[p], 0, sizeof *exchanges);
    EACH_AGENT(k, context)
        for (uint32_t p = k * PACKS; is.features == TILES && p < (k + 1) * PACKS; p++)
            packs[p].tiles = ready(memset(&tiles[p], 0, sizeof *tiles));
#if WIDTH > 1
    if (may(context, LANE_UPDATES) && !IS_GAME(is.environment))
        context.update = update_of(job, range.queue);
    for (uint32_t i = 0; has_dense_traces(context) && i < LANES; i++)
        lanes[i].traces = range.room + i * dense_room(job);
    for (uint32_t i = 0; may(context, LANE_UPDATES) && i < LANES; i++)
        packs[i / WIDTH].power[i % WIDTH] = 1;
#endif
    unsigned live = 0, most = (unsigned)least(range.queue->share, LANES);
    uint32_t round = 0, rounds_per_look = 1 + (uint32_t)((1 << 18) / (job->step_cost * LANES));
    uint32_t look = rounds_per_look, slots = job->table.slots;

    for (;;) {
        for (struct ql_run *run; live < most && (run = next_run(job, &range)); live++)
            load_run(context, packs, lanes, live, number(job, run), &range, round);
        if (live == 0) {
            __atomic_store_n(&range.queue->idle, true, __ATOMIC_RELAXED);
            return;
        }

        /* Constants for the commonest cases save about a twentieth. */
        uint64_t finished;
        struct context usual = context;
        usual.agents = plain_game ? 2 : 1;
        if (live == LANES && (plain ? slots == 1 : plain_game && job->agents == 2))
            finished = take_steps(usual, 1, packs, lanes, LANES, range.stop, &round, look);
        else if (plain && live == LANES && slots == 3)
            finished = take_steps(context, 3, packs, lanes, LANES, range.stop, &round, look);
        else
            finished = take_steps(context, slots, packs, lanes, live, range.stop, &round, look);

        /* The last lane fills each gap, so that the live ones stay together. */
        for (unsigned i = live; finished && i-- > 0;) {
            if (!(finished >> i & 1))
                continue;
            store_run(context, packs, lanes, i, round);
            if (i < --live && LANES > 1) {
                store_run(context, packs, lanes, live, round);
                load_run(context, packs, lanes, i, number(job, lanes[live].run), &range, round);
            }
        }

        if (round == look) {
            if (slice_over(range.slice) || __atomic_load_n(&range.queue->idle, __ATOMIC_RELAXED))
                break;
            look += rounds_per_look;
        }
    }
    for (unsigned i = 0; i < live; i++)
        store_run(context, packs, lanes, i, round);
}

#include "specialisations.h"
