/* An environment given as a table. Its state is a number, and so is its observation. */
#include "starts.h"

/* The environment's number of actions. */
#define choices(context) (predicts(context) ? (context).job->policy_actions : (context).is.actions)

#define starts_of(context, run) \
    (may(context, OWN_PROBLEMS) ? own_starts((context).job, run) : (context).job->table.starts)

APART vu search_outcomes(const uint32_t *first, const int32_t *bounds, unsigned which, vu pair,
                         vu random, vu found)
{
    words pairs = {pair}, draws = {random}, outcomes = {found};
    for (; which; which &= which - 1) {
        int lane = WIDTH == 1 ? 0 : __builtin_ctz(which);
        uint32_t from = outcomes.at[lane], end = first[pairs.at[lane] + 1];
        outcomes.at[lane] += search(bounds + from, end - from, draws.at[lane]);
    }
    return outcomes.all;
}

INLINE vu guide_of(const struct ql_table *table, vu pair, vu random)
{
    return (pair << table->guide_bits) + ((random ^ 0x80000000u) >> 1 >> (31 - table->guide_bits));
}

/* What a search of the pair's bounds would find. Its guide nearly always settles it. */
INLINE vu guided_outcome(const struct ql_table *table, vu pair, vu random)
{
    words at = {4 * guide_of(table, pair, random)};
    vf fields[4];
    gather4(fields, (const float *)table->guides, at.at);
    vu first = bits_of(fields[0]), past = above(random, bits_of(fields[3]));
    vu outcome = (first & INT32_MAX) - above(random, bits_of(fields[1])) -
                 above(random, bits_of(fields[2])) - past;
    unsigned unsettled = signs(first & past);
    if (UNLIKELY(unsettled))
        return search_outcomes(table->first, table->bounds, unsettled, pair, random, outcome);
    return outcome;
}

/* In a large table, all lanes ask for their guides and then for their outcomes, before any waits. */
#define fetches_ahead(context, table) (WIDTH > 1 && !(context).is.fixed_width && (table)->large)

INLINE void table_sample_late(const struct ql_table *table, struct pack *pack)
{
    pack->outcome.all = guided_outcome(table, pack->pair.all, pack->draw.all * FOR_OUTCOME);
    for (int lane = 0; lane < WIDTH; lane++)
        __builtin_prefetch(table->outcomes + pack->outcome.at[lane]);
}

/* Draws which of the pair's outcomes happens. It is loaded in a later phase. */
INLINE void table_sample(struct context context, const struct ql_table *table, struct pack *pack,
                         vu action)
{
    vu pair = pack->state.all * choices(context) + action;
    if (may(context, OWN_PROBLEMS))
        pair += pack->first_pair.all;
    if (table->slots == 1) {
        pack->outcome.all = pair;
    } else if (table->slots) {
        vu random = pack->draw.all * FOR_OUTCOME, slot = splat(0);
#pragma GCC unroll 3
        for (uint32_t k = 0; k < QL_MAX_SLOTS - 1; k++)
            if (k < 2 || table->slots > 3)
                slot -= above(random, splat((uint32_t)table->slot_bounds[k]));
        pack->outcome.all = pair * table->slots + slot;
    } else if (fetches_ahead(context, table)) {
        words guide = {guide_of(table, pack->pair.all = pair, pack->draw.all * FOR_OUTCOME)};
        for (int lane = 0; lane < WIDTH; lane++)
            __builtin_prefetch(table->guides + guide.at[lane]);
    } else {
        pack->outcome.all = guided_outcome(table, pair, pack->draw.all * FOR_OUTCOME);
    }
    if (may(context, NOISE))
        pack->pair.all = pair;
}

/* Whether a lane that terminates goes straight to its next start, so that its update, which needs
 * no row, fetches that one. Noise draws between starts, so with it they are not known ahead. */
INLINE bool restarts_at_once(struct context context)
{
    return WIDTH > 1 && context.is.environment == TABLE && !may(context, NOISE | LANE_UPDATES);
}

/* The generator of starts and noise. Only a learner that plans needs it apart, or a game's. */
INLINE uint32_t *table_random(struct context context, struct ql_run *run)
{
    bool apart = may(context, LANE_UPDATES) || context.is.environment == REPEATED;
    return apart ? environment_random(run) : run->event_random;
}

/* Sets the pack's reward and next, and moves on to that state. */
INLINE void table_step(struct context context, const struct ql_table *table, struct pack *pack,
                       const struct lane *lanes, unsigned live)
{
    gather_outcomes(table->outcomes, pack->outcome.at, &pack->next.all, &pack->reward.all);
    pack->state.all = restarts_at_once(context) ? if_negative(pack->next.all, pack->start.all)
                                                : pack->next.all & ~QL_TERMINATED;
    if (may(context, NOISE) && table->noise)
        for (unsigned lane = 0; lane < live; lane++) {
            float deviation = table->noise[pack->pair.at[lane]];
            if (deviation > 0)
                pack->reward.at[lane] +=
                    (float)(deviation * ql_normal(table_random(context, lanes[lane].run)));
        }
}

INLINE void table_reset(struct context context, struct pack *pack, int lane, struct ql_run *run,
                        bool terminated)
{
    uint32_t start =
        draw_start(&context.job->table, starts_of(context, run), table_random(context, run));
    if (!terminated || !restarts_at_once(context))
        place_lane(context, pack, lane, start, NULL);
}

/* Called once the lane's run has made all draws that come before its next start. */
INLINE void table_prepare(struct context context, struct pack *pack, int lane, struct ql_run *run)
{
    if (restarts_at_once(context))
        pack->start.at[lane] =
            peek_start(&context.job->table, starts_of(context, run), table_random(context, run));
}
