/* The CPU's training loop: it keeps the lanes filled with runs from the queue, and looks at the
 * clock. Each backend defines the primitives that core/lanes.h lists, and its shortcuts. */
#ifndef QL_LOOP_H
#define QL_LOOP_H
#include <string.h>

#include "calls.h"
#include "queue.h"

#include "../core/step.h"

/* Puts the run of that number in lane i. */
INLINE void load_run(const struct context *context, struct pack *packs, struct lane *lanes,
                     unsigned i, uint64_t index, uint64_t stop, uint32_t round)
{
    EACH_AGENT(k, context) {
        struct context own = agent_of(context, k);
        load_lane(&own, LANE_OF(k, i), &own.job->learner.runs[index], stop, round);
        load_shortcuts(&own, LANE_OF(k, i));
        make_ready(&own, LANE_OF(k, i), round);
    }
}

INLINE void store_run(const struct context *context, struct pack *packs, struct lane *lanes,
                      unsigned i, uint32_t round)
{
    EACH_AGENT(k, context) {
        struct context own = agent_of(context, k);
        store_lane(&own, LANE_OF(k, i), round);
        store_shortcuts(&own, LANE_OF(k, i));
    }
}

/* Takes one lane's steps, with the number of tilings as a constant. */
INLINE uint64_t take_tiled_steps(struct context context, uint32_t tilings, struct pack *packs,
                                 struct lane *lanes, uint64_t stop, uint32_t *round, uint32_t last)
{
    context.tilings = tilings;
    return take_steps(&context, 0, packs, lanes, 1, stop, round, last);
}

/* The packs must be zeros. `tiles` has an entry for each pack, if the features may be tiles. */
INLINE void train_claimed(const struct ql_job *job, struct claim claim,
                          struct ql_configuration compiled, vf *row, float *room,
                          struct pack *packs, struct lane *lanes, struct tile_rows *tiles)
{
    struct ql_queue *queue = claim.queue;
    struct context first = context_of(job, compiled, queue->runs[queue->first], row);
    const struct context *context = &first;
    struct shortcuts shortcuts[PACKS];
    struct exchange each_exchange[PACKS];
    floats seen[QL_MAX_DIMENSIONS] = {0};
    start_shortcuts(&first, queue, packs, shortcuts, room);
    if (context->is.environment == QL_COMPILED)
        memset(each_exchange, 0, sizeof each_exchange);
    for (uint32_t p = 0; p < context->agents * PACKS; p++) {
        packs[p].explore.all = splat_f(1); /* A temperature of 0 would slow a spare lane's pack. */
        if (tiled(context))
            packs[p].tiles = ready(memset(&tiles[p], 0, sizeof *tiles));
        if (context->is.environment == QL_COMPILED) { /* A lone learner's tiles need no copy. */
            packs[p].exchange = &each_exchange[p % PACKS];
            packs[p].exchange->observation =
                tiled(context) && context->is.movers == QL_ALONE ? tiles[p].observation : seen;
        }
    }

    unsigned live = 0, most = (unsigned)least(queue->claim, LANES);
    uint32_t round = 0, rounds_per_look = 1 + (uint32_t)((1 << 18) / (queue->step_cost * LANES));
    uint32_t look = rounds_per_look, shared = job->environment.table.shared;
    uint64_t stop = queue->stop, finished;
    bool plain_game = context->is.movers != QL_ALONE && compiled.target != ANY;
    bool plain_tiles = LANES == 1 && compiled.features == QL_TILES && compiled.actions != ANY;
    for (;;) {
        for (int64_t index; live < most && (index = ql_next_run(job, &claim)) >= 0; live++)
            load_run(context, packs, lanes, live, (uint64_t)index, stop, round);
        if (live == 0) {
            __atomic_store_n(&queue->idle, true, __ATOMIC_RELAXED);
            return;
        }

        /* Constants for the commonest cases save about a twentieth. */
        struct context usual = first;
        usual.agents = plain_game ? 2 : 1;
        if (live == LANES && (is_plain(context) ? shared == 1 : plain_game && first.agents == 2))
            finished = take_steps(&usual, staged(context) ? shared : 1, packs, lanes, LANES, stop,
                                  &round, look);
        else if (is_plain(context) && live == LANES && shared == 3)
            finished = take_steps(context, 3, packs, lanes, LANES, stop, &round, look);
        else if (plain_tiles && first.tilings == 1)
            finished = take_tiled_steps(first, 1, packs, lanes, stop, &round, look);
        else if (plain_tiles && first.tilings == 8)
            finished = take_tiled_steps(first, 8, packs, lanes, stop, &round, look);
        else if (plain_tiles && first.tilings == 16)
            finished = take_tiled_steps(first, 16, packs, lanes, stop, &round, look);
        else
            finished = take_steps(context, shared, packs, lanes, live, stop, &round, look);

        bool leaving = round == look && (slice_over(claim.slice) ||
                                         __atomic_load_n(&queue->idle, __ATOMIC_RELAXED));
        look += round == look ? rounds_per_look : 0;

        /* The run in the last lane fills each gap, so that the live lanes stay together. */
        for (unsigned i = live; (finished || leaving) && i-- > 0;) {
            if (!leaving && !(finished >> i & 1))
                continue;
            store_run(context, packs, lanes, i, round);
            if (i < --live && LANES > 1) {
                store_run(context, packs, lanes, live, round);
                load_run(context, packs, lanes, i, number(job, lanes[live].run), stop, round);
            }
        }
        if (leaving)
            return;
    }
}

#endif
