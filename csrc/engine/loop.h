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
#include "environments/table.h"
#include "learners/learner.h"

#include "events.h"

/* With one lane, a constant index lets the compiler keep the whole pack in registers. */
#define PACK(i) (&packs[LANES == 1 ? 0 : (i) / WIDTH])
#define LANE(i) (LANES == 1 ? 0 : (int)((i) % WIDTH))

/* How many of pack p's lanes are among the first `live`. */
INLINE unsigned live_in(unsigned p, unsigned live)
{
    return LANES == 1 ? 1 : live == LANES ? WIDTH : (unsigned)least(live - p * WIDTH, WIDTH);
}

/* Takes one step in the first `live` lanes, and returns a bit for each that has an event.
 * Spare lanes of the last pack walk along on some run's table, and write nothing. */
INLINE uint64_t step(struct context context, const struct ql_table *table, struct pack *packs,
                     const struct lane *lanes, unsigned live, uint32_t round)
{
    unsigned used = LANES == 1 ? 1 : (live + WIDTH - 1) / WIDTH;
    uint64_t due = 0;

    if (context.is.environment == TABLE) {
#pragma GCC unroll 4
        for (unsigned p = 0; p < used; p++)
            table_sample(context, table, &packs[p], act(context, &packs[p]));
    } else {
        for (unsigned p = 0; p < used; p++)
            packs[p].exchange->action.all = act(context, &packs[p]);
        for (unsigned p = 0; p < used; p++)
            compiled_call(context, &packs[p], live_in(p, live));
    }

    for (unsigned p = 0; p < used; p++) {
        struct pack *pack = &packs[p];
        if (context.is.environment == TABLE)
            table_step(context, table, pack, lanes + p * WIDTH, live_in(p, live));
        else
            compiled_step(context, pack);
        advance(pack);
        observe(context, pack);
        if (context.is.environment == COMPILED)
            compiled_masks(context, pack, live_in(p, live));
        count_reward(pack);
        due |= (uint64_t)signs(pack->next.all | equal(pack->deadline.all, splat(round)))
               << (p * WIDTH);
    }

    for (unsigned p = 0; p < used; p++)
        update(context, &packs[p], lanes + p * WIDTH, live_in(p, live));

    return LANES == 1 ? due : due & (~(uint64_t)0 >> (64 - live));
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
            if (UNLIKELY(!handle_events(context, PACK(i), LANE(i), &lanes[i], stop, *round)))
                finished |= (uint64_t)1 << i;
        }
    } while (!finished && *round != last);
    return finished;
}

INLINE void train_range(const struct ql_job *job, struct run_range range,
                        struct specialisation is, vf *row)
{
    struct context context = context_of(job, is, range.first, row);
    bool plain = is_plain(context);
#if WIDTH == 1
    struct guesses guesses;
    if (plain)
        start_guessing(context.guesses = &guesses, is.actions);
#endif
    struct pack packs[PACKS] = {0};
    struct exchange exchanges[PACKS];
    struct tile_rows tiles[PACKS];
    for (int p = 0; is.environment == COMPILED && p < PACKS; p++) {
        packs[p].exchange = memset(&exchanges[p], 0, sizeof *exchanges);
        if (is.features == TILES)
            packs[p].tiles = ready(memset(&tiles[p], 0, sizeof *tiles));
    }
    struct lane lanes[LANES];
    unsigned live = 0;
    uint32_t round = 0, rounds_per_look = 1 + (uint32_t)((1 << 18) / (job->step_cost * LANES));
    uint32_t look = rounds_per_look, slots = job->table.slots;

    for (;;) {
        for (struct ql_run *run; live < LANES && (run = next_run(job, &range)); live++) {
            load_lane(context, PACK(live), LANE(live), &lanes[live], run, &range, round);
            make_ready(context, PACK(live), LANE(live), &lanes[live], round);
        }
        if (live == 0)
            return;

        /* Constants for the commonest cases save about a twentieth. */
        uint64_t finished;
        if (plain && live == LANES && slots == 1)
            finished = take_steps(context, 1, packs, lanes, LANES, range.stop, &round, look);
        else if (plain && live == LANES && slots == 3)
            finished = take_steps(context, 3, packs, lanes, LANES, range.stop, &round, look);
        else
            finished = take_steps(context, slots, packs, lanes, live, range.stop, &round, look);

        /* The last lane fills each gap, so that the live ones stay together. */
        for (unsigned i = live; finished && i-- > 0;) {
            if (!(finished >> i & 1))
                continue;
            store_lane(context, PACK(i), LANE(i), &lanes[i], round);
            if (i < --live) {
                store_lane(context, PACK(live), LANE(live), &lanes[live], round);
                load_lane(context, PACK(i), LANE(i), &lanes[i], lanes[live].run, &range, round);
                make_ready(context, PACK(i), LANE(i), &lanes[i], round);
            }
        }

        if (round == look) {
            if (slice_over(range.slice))
                break;
            look += rounds_per_look;
        }
    }
    for (unsigned i = 0; i < live; i++)
        store_lane(context, PACK(i), LANE(i), &lanes[i], round);
}

#include "specialisations.h"
