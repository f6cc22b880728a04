/* From an observation to the slots that stand for it, and to the sum of their values. A numbered
 * state has one slot. Tile coding gives a slot in each tiling (Sutton and Barto, 9.5.4). */
#ifndef QL_FEATURES_H
#define QL_FEATURES_H
#include "masks.h"
#include "tiles.h"

INLINE void find_rows(const struct context *context, struct pack *pack)
{
    find_tiles(&context->job->features.tiles, slots_per_value(context), context->is.actions,
               pack->tiles->observation, pack->base.all, pack->tiles->rows);
    pack->row = pack->tiles->rows[0];
}

/* Moves on to the rows of the pack's new observations. */
INLINE void observe(const struct context *context, struct pack *pack)
{
    if (!tiled(context)) {
        vu left = pack->row.all;
        pack->row.all = pack->base.all + pack->state.all * context->is.actions;
        if (context->tables > 1) {
            pack->learning_cell.all = pack->cell.all + (context->tables - 1) * left;
            pack->learning_row.all = context->tables * pack->row.all;
        }
        return;
    }
    struct tile_rows *tiles = pack->tiles;
    leave_rows(tiles);
    tiles->action.all = pack->cell.all - pack->row.all;
    find_rows(context, pack);
}

/* Puts one lane at an observation: a numbered state, or the variables that the tiles cover. */
INLINE void place_lane(const struct context *context, struct pack *pack, int lane, uint32_t state,
                       const float *variables)
{
    pack->state.at[lane] = state;
    pack->row.at[lane] = pack->base.at[lane] + state * context->is.actions;
    if (tiled(context)) {
        EACH_DIMENSION(d, context->job->features.tiles)
            pack->tiles->observation[d].at[lane] = variables[d];
        find_rows(context, pack);
    }
}

/* Returns the slot that one lane has just entered, plus QL_TERMINATED if it has terminated. */
INLINE uint32_t slot_entered(const struct context *context, const struct pack *pack, int lane)
{
    if (!tiled(context))
        return pack->next.at[lane];
    uint32_t slot = (pack->row.at[lane] - pack->base.at[lane]) / context->is.actions;
    return slot | (pack->next.at[lane] & QL_TERMINATED);
}

/* Returns one lane's cell of the observation left and the action taken, in tiling k. */
INLINE uint32_t cell_taken(const struct context *context, const struct pack *pack, int lane,
                           uint32_t k)
{
    if (!tiled(context))
        return pack->cell.at[lane];
    return pack->tiles->left[k].at[lane] + pack->tiles->action.at[lane];
}

INLINE float *variables_of(const struct ql_job *job, const struct ql_run *run)
{
    if (job->configuration.features != QL_TILES)
        return NULL;
    return job->features.observation + number(job, run) * DIMENSIONS_OF(job->features.tiles);
}

INLINE void load_observation(const struct context *context, struct pack *pack, int lane,
                             const struct ql_run *run)
{
    place_lane(context, pack, lane, run->state, variables_of(context->job, run));
}

INLINE void store_observation(const struct context *context, const struct pack *pack, int lane,
                              struct ql_run *run)
{
    run->state = pack->state.at[lane];
    if (tiled(context))
        EACH_DIMENSION(d, context->job->features.tiles)
            variables_of(context->job, run)[d] = pack->tiles->observation[d].at[lane];
}

/* Loads four columns of the table, summed over the tilings. */
INLINE void load_columns(const struct context *context, const float *table, uint32_t tables,
                         const struct pack *pack, vf *into)
{
    if (!tiled(context)) {
        gather4(into, table, (tables == 1 ? &pack->row : &pack->learning_row)->at);
        return;
    }
    vf sums[4] = ZEROS, columns[4];
    uint32_t fixed = context->compiled.actions, used = fixed != ANY && fixed < 4 ? fixed : 4;
    EACH_TILING(k, context) {
        words spread = {tables * pack->tiles->rows[k].all};
        gather4(columns, table, (tables == 1 ? &pack->tiles->rows[k] : &spread)->at);
        EACH_ACTION(a, 0, used)
            sums[a] += columns[a];
    }
    EACH_ACTION(a, 0, 4)
        into[a] = sums[a];
}

#ifdef ONE_LANE_QUADS
/* Does what load_values does, and may write three values more. */
INLINE void load_quads_of(const struct context *context, const float *table, uint32_t tables,
                          const struct pack *pack, float *into)
{
    for (size_t a = 0; a < context->is.actions; a += 4) {
        quad sum = quad_of(0);
        if (!tiled(context))
            sum = load_quad(table + a + (tables == 1 ? pack->row : pack->learning_row).all);
        else
            EACH_TILING(k, context)
                sum += load_quad(table + a + tables * pack->tiles->rows[k].all);
        copy_bytes(into + a, &sum, sizeof sum);
    }
}
#endif

/* Sets into[a] to each lane's value of action a. A slot of `table` has `tables` rows. */
INLINE void load_values(const struct context *context, const float *table, uint32_t tables,
                        const struct pack *pack, vf *into)
{
    uint32_t actions = context->is.actions, last = actions < 4 ? 0 : actions - 4;
#ifdef ONE_LANE_QUADS
    if (in_quads(context)) {
        load_quads_of(context, table, tables, pack, into);
        return;
    }
#endif
    if (WIDTH == 1 && !tiled(context)) {
        EACH_ACTION(a, 0, actions)
            into[a] = gather(table + a, (tables == 1 ? &pack->row : &pack->learning_row)->at);
        return;
    }
    for (uint32_t a = 0; a + 4 < actions; a += 4)
        load_columns(context, table + a, tables, pack, into + a);
    /* The last four may overlap those before. Only a shorter row is read past: see QL_PADDING. */
    load_columns(context, table + last, tables, pack, into + last);
}

/* Loads q's values into context->row, with -inf for the actions that are masked. */
INLINE void load_row(const struct context *context, const struct pack *pack)
{
    load_values(context, context->q, 1, pack, context->row);
    apply_masks(context, pack, context->row);
}

/* One lane of a CPU reads a weight again as quickly as it would read a copy. */
#ifdef ONE_LANE_QUADS
enum { REREADS_WEIGHTS = true };
#else
enum { REREADS_WEIGHTS = false };
#endif

/* Returns the value of the observation left and the action taken. */
INLINE vf value_left(const struct context *context, const struct pack *pack)
{
    if (!tiled(context))
        return gather(context->q, pack->cell.at);
    struct tile_rows *tiles = pack->tiles;
    vf sum = splat_f(0);
    EACH_TILING(k, context) {
        words cell = {tiles->left[k].all + tiles->action.all};
        vf weight = gather(context->q, cell.at);
        sum += weight;
        if (!REREADS_WEIGHTS)
            tiles->weights[k].all = weight;
    }
    return sum;
}

#endif
