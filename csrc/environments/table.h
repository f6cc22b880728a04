/* An environment given as a table. Its state is a number, and so is its observation. */
#ifndef QL_TABLE_H
#define QL_TABLE_H
#include "../core/maths.h"
#include "../features/features.h"

/* Returns the environment's number of actions, which a prediction's table does not have. */
INLINE uint32_t choices(const struct context *context)
{
    return uses(context, QL_PREDICTION) ? context->job->learner.prediction.policy_actions
                                        : context->is.actions;
}

NOINLINE vu search_outcomes(const uint32_t *first, const int32_t *bounds, unsigned which, vu pair,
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

/* Returns what a search of the pair's bounds would find. The guide nearly always settles it. */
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

INLINE vu shared_outcome(const struct ql_table *table, vu pair, vu random)
{
    vu which = splat(0);
    UNROLL(3)
    for (uint32_t k = 0; k < QL_MAX_SHARED - 1; k++)
        if (k < 2 || table->shared > 3)
            which -= above(random, splat((uint32_t)table->shared_bounds[k]));
    return pair * table->shared + which;
}

/* In a large table, all lanes ask for their guides and then for their outcomes before any waits. */
#define fetches_ahead(context, table) \
    (WIDTH > 1 && (context)->compiled.actions == ANY && (table)->large)

INLINE void table_sample_late(const struct ql_table *table, struct pack *pack)
{
    pack->outcome.all = guided_outcome(table, pack->pair.all, pack->draw.all * FOR_OUTCOME);
    for (int lane = 0; lane < WIDTH; lane++)
        __builtin_prefetch(table->outcomes + pack->outcome.at[lane]);
}

/* Draws which of the pair's outcomes happens. The outcome is loaded in a later phase. */
INLINE void table_sample(const struct context *context, const struct ql_table *table,
                         struct pack *pack, vu action)
{
    vu pair = pack->state.all * choices(context) + action;
    if (may_use(context, QL_OWN_PROBLEMS))
        pair += pack->first_pair.all;
    if (table->shared == 1) {
        pack->outcome.all = pair;
    } else if (table->shared) {
        pack->outcome.all = shared_outcome(table, pair, pack->draw.all * FOR_OUTCOME);
    } else if (fetches_ahead(context, table)) {
        words guide = {guide_of(table, pack->pair.all = pair, pack->draw.all * FOR_OUTCOME)};
        for (int lane = 0; lane < WIDTH; lane++)
            __builtin_prefetch(table->guides + guide.at[lane]);
    } else {
        pack->outcome.all = guided_outcome(table, pair, pack->draw.all * FOR_OUTCOME);
    }
    if (may_use(context, QL_NOISE))
        pack->pair.all = pair;
}

/* Whether a lane that terminates goes straight to its next start. Its update needs no row, and so
 * fetches that one. Noise is drawn between two starts, so with noise they are not known ahead. */
#define restarts_at_once(context)                                                        \
    (WIDTH > 1 && (context)->is.environment == QL_TABLE && !may_use(context, QL_NOISE) && \
     !may_update_by_lane(context))

/* Returns the generator of starts and noise. Only planners and players have a separate one. */
INLINE uint32_t *table_random(const struct context *context, struct ql_run *run)
{
    bool apart = may_update_by_lane(context) || context->is.environment != QL_TABLE;
    return apart ? environment_random(run) : run->event_random;
}

INLINE void table_outcome(const struct context *context, const struct ql_table *table,
                          struct pack *pack, const struct lane *lanes, unsigned live)
{
    gather_outcomes(table->outcomes, pack->outcome.at, &pack->next.all, &pack->reward.all);
    pack->state.all = restarts_at_once(context) ? if_negative(pack->next.all, pack->start.all)
                                                : pack->next.all & ~QL_TERMINATED;
    if (uses(context, QL_NOISE))
        for (unsigned lane = 0; lane < live; lane++) {
            float deviation = table->noise[pack->pair.at[lane]];
            if (deviation > 0)
                pack->reward.at[lane] +=
                    (float)(deviation * ql_normal(table_random(context, lanes[lane].run)));
        }
}

/* Returns where the run's next episode starts. Unless it is to `spend` the draw, it only looks. */
INLINE uint32_t draw_start(const struct context *context, struct ql_run *run, bool spend)
{
    const struct ql_environment *environment = &context->job->environment;
    const struct ql_table *table = &environment->table;
    const struct ql_starts *starts = table->starts;
    if (uses(context, QL_OWN_PROBLEMS))
        starts += environment->problem_index[number(context->job, run)];
    const uint32_t *states = table->start_states + starts->first;
    if (starts->count == 1)
        return *states;
    uint32_t *random = table_random(context, run);
    uint32_t draw = spend ? draw_word(random) : XOSHIRO_OUTPUT(random[0], random[3]);
    return states[starts->uniform
                      ? scale_word(draw, starts->count)
                      : search(table->start_bounds + starts->first, starts->count, draw)];
}

INLINE void table_reset(const struct context *context, struct pack *pack, int lane,
                        struct ql_run *run, bool terminated)
{
    uint32_t start = draw_start(context, run, true);
    if (!terminated || !restarts_at_once(context))
        place_lane(context, pack, lane, start, NULL);
}

/* Must be called after the run has made all draws that come before its next start. */
INLINE void table_prepare(const struct context *context, struct pack *pack, int lane,
                          struct ql_run *run)
{
    if (restarts_at_once(context))
        pack->start.at[lane] = draw_start(context, run, false);
}

#endif
