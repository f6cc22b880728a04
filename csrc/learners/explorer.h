/* Exploring without regard to rewards. The explorer is greedy on a table E of its own, which it
 * learns by Q-learning as if every step cost 1 (Koenig and Simmons, 1993):
 *     E(S, A) ← E(S, A) + (−1 + max E(S′, a) − E(S, A)) / 2.
 * Each visit lowers a value, so the highest values lead the way to the pairs tried least. A
 * termination leads back to where the episode began, and after a truncation E(S, A) itself stands in
 * for the maximum. Under tiles, E goes by the first tiling. */
#ifndef QL_EXPLORER_H
#define QL_EXPLORER_H
#include "../features/masks.h"
#include "targets.h"

/* Whether any of the pack's runs still follows its explorer. */
#define explores(context, pack) (uses(context, QL_EXPLORER) && signs((pack)->exploring.all))

INLINE float *explorer_of(const struct context *context)
{
    return context->job->learner.novelty + context->first_run * cells(context->job);
}

/* Returns the context, with E's values at the pack's observations as its row. */
INLINE struct context at_novelty(const struct context *context, const struct pack *pack)
{
    struct context own = *context;
    own.row += context->is.actions + 4;
#ifdef ONE_LANE_QUADS
    if (in_quads(context)) {
        for (size_t a = 0; a < context->is.actions; a += 4)
            copy_bytes(own.row + a, explorer_of(context) + pack->row.all + a, sizeof(quad));
    } else
#endif
    if (WIDTH == 1 || context->is.actions < 4) {
        EACH_ACTION(a, 0, context->is.actions)
            own.row[a] = gather(explorer_of(context) + a, pack->row.at);
    } else {
        uint32_t last = context->is.actions - 4;
        for (uint32_t a = 0; a < last; a += 4)
            gather4(own.row + a, explorer_of(context) + a, pack->row.at);
        gather4(own.row + last, explorer_of(context) + last, pack->row.at);
    }
    apply_masks(context, pack, own.row);
    return own;
}

/* Must come before the first step of an episode, and before a run's first step in a lane. */
INLINE void prepare_explorer(const struct context *context, struct pack *pack, int lane,
                             const struct ql_run *run)
{
    if (!uses(context, QL_EXPLORER) || !pack->exploring.at[lane])
        return;
    float *first = context->job->learner.first_novelty + number(context->job, run);
    if (run->steps == run->episode_start) {
        bool masked = uses(context, QL_CHANGING_MASKS);
        const uint8_t *excluded = masked ? excluded_in(context, pack, lane) : NULL;
        const float *row = explorer_of(context) + pack->row.at[lane];
        *first = -0x1p127f;
        for (uint32_t a = 0; a < context->is.actions; a++)
            *first = row[a] > *first && !(excluded && excluded[a]) ? row[a] : *first;
    }
    pack->first_novelty.at[lane] = *first;
}

/* Lanes that do not explore write back what is there. */
INLINE void update_explorer(const struct context *context, struct pack *pack, unsigned live)
{
    vf old = pack->novelty.all = gather(explorer_of(context), pack->cell.at);
    struct context own = at_novelty(context, pack);
    vf best = best_of_row(&own);
    vf ahead = select_f(negative(pack->next.all), pack->first_novelty.all, best);
    vf value = td_update(old, splat_f(0.5f), ahead - 1);
    scatter_live(explorer_of(context), &pack->cell, select_f(pack->exploring.all, value, old), live);
}

/* A truncation shows only after the update, which is then made again. */
INLINE void truncate_explorer(const struct context *context, const struct pack *pack, int lane)
{
    if (uses(context, QL_EXPLORER) && pack->exploring.at[lane])
        explorer_of(context)[pack->cell.at[lane]] = pack->novelty.at[lane] - 0.5f;
}

#endif
