/* From an observation to the rows of the table that stand for it, and the sum of those rows.
 * A numbered state has one row. Tile coding gives a row in each tiling (Sutton and Barto, 9.5.4).
 * context.row[a] is the value of action a in each lane. */
#include "tiles.h"

/* Whether a value is the sum of several weights. */
#define overlapping(context) (tiled(context) && (context).job->tiles.tilings > 1)

/* Moves on to the rows of the pack's new observations. */
INLINE void observe(struct context context, struct pack *pack)
{
    vu left = pack->row.all;
    if (tiled(context)) {
        struct tile_rows *tiles = pack->tiles;
        words *spare = tiles->left;
        tiles->left = tiles->rows;
        tiles->rows = spare;
        tiles->action.all = pack->cell.all - left;
        find_tiles(&context.job->tiles, context.is.actions, tiles->observation, pack->base.all,
                   tiles->rows);
        pack->row = tiles->rows[0];
        return;
    }
    pack->row.all = pack->base.all + pack->state.all * context.is.actions;
    if (context.is.rule == QL_DOUBLE) {
        pack->pair_cell.all = pack->cell.all + left;
        pack->pair_row.all = 2 * pack->row.all;
    }
}

/* Puts one lane at an observation: the numbered state, or the variables that tiles cover. */
INLINE void place_lane(struct context context, struct pack *pack, int lane, uint32_t state,
                       const float *variables)
{
    pack->state.at[lane] = state;
    pack->row.at[lane] = pack->base.at[lane] + state * context.is.actions;
    if (tiled(context)) {
        struct tile_rows *tiles = pack->tiles;
        for (uint32_t d = 0; d < context.job->tiles.dimensions; d++)
            tiles->observation[d].at[lane] = variables[d];
        find_tiles(&context.job->tiles, context.is.actions, tiles->observation, pack->base.all,
                   tiles->rows);
        pack->row = tiles->rows[0];
    }
}

INLINE float *variables_of(const struct ql_job *job, const struct ql_run *run)
{
    return job->observation ? job->observation + number(job, run) * job->tiles.dimensions : NULL;
}

INLINE void load_observation(struct context context, struct pack *pack, int lane,
                             const struct ql_run *run)
{
    place_lane(context, pack, lane, run->state, variables_of(context.job, run));
}

INLINE void store_observation(struct context context, const struct pack *pack, int lane,
                              struct ql_run *run)
{
    run->state = pack->state.at[lane];
    for (uint32_t d = 0; tiled(context) && d < context.job->tiles.dimensions; d++)
        variables_of(context.job, run)[d] = pack->tiles->observation[d].at[lane];
}

/* Each state keeps the mask last seen there. Overlapping tiles have no states, so a run keeps
 * just two masks: of the observation left, and of the present one. */
INLINE uint8_t *excluded_in(struct context context, const struct pack *pack, int lane)
{
    if (!overlapping(context))
        return context.excluded + pack->row.at[lane];
    size_t run = pack->base.at[lane] / cells(context.job);
    return context.excluded + (2 * run + 1) * context.is.actions;
}

INLINE void note_mask(struct context context, const struct pack *pack, int lane,
                      const uint8_t *mask, bool terminated)
{
    uint8_t *excluded = excluded_in(context, pack, lane);
    if (overlapping(context))
        memcpy(excluded - context.is.actions, excluded, context.is.actions);
    for (uint32_t a = 0; !terminated && a < context.is.actions; a++)
        excluded[a] = mask && !mask[a];
}

/* Four columns from `first` on, summed over the tilings. */
INLINE void load_columns(struct context context, const float *table, bool paired,
                         const struct pack *pack, uint32_t first)
{
    vf *into = context.row + first;
    if (!tiled(context)) {
        gather4(into, table + first, (paired ? &pack->pair_row : &pack->row)->at);
        return;
    }
    vf sums[4] = {0}, columns[4];
    uint32_t used = context.is.fixed_width && context.is.actions < 4 ? context.is.actions : 4;
    for (uint32_t k = 0; k < context.job->tiles.tilings; k++) {
        words doubled = {2 * pack->tiles->rows[k].all};
        gather4(columns, table + first, (paired ? &doubled : &pack->tiles->rows[k])->at);
        EACH_ACTION(a, 0, used)
            sums[a] += columns[a];
    }
    EACH_ACTION(a, 0, 4)
        into[a] = sums[a];
}

/* Loads each lane's values from `table`, which is q, or if `paired` one of Double Q's. */
INLINE void load_values(struct context context, const float *table, bool paired,
                        const struct pack *pack)
{
    uint32_t actions = context.is.actions;
    if (WIDTH == 1 && !tiled(context)) {
        EACH_ACTION(a, 0, actions)
            context.row[a] = gather(table + a, (paired ? &pack->pair_row : &pack->row)->at);
        return;
    }
    for (uint32_t a = 0; a + 4 < actions; a += 4)
        load_columns(context, table, paired, pack, a);
    /* The last four may overlap those before. Only a shorter row is read past: see QL_PADDING. */
    load_columns(context, table, paired, pack, actions < 4 ? 0 : actions - 4);
}

/* The same, with -inf for the actions masked. */
INLINE void load_row(struct context context, const float *table, bool paired,
                     const struct pack *pack)
{
    load_values(context, table, paired, pack);
    if (may(context, CHANGING_MASKS) && context.excluded)
        for (int lane = 0; lane < WIDTH; lane++) {
            const uint8_t *excluded = excluded_in(context, pack, lane);
            for (uint32_t a = 0; a < context.is.actions; a++)
                if (excluded[a])
                    ((float *)(context.row + a))[lane] = -INFINITY;
        }
}

/* The value of the observation left and the action taken. */
INLINE vf value_left(struct context context, const struct pack *pack)
{
    if (!tiled(context))
        return gather(context.q, pack->cell.at);
    struct tile_rows *tiles = pack->tiles;
    vf sum = splat_f(0);
    for (uint32_t k = 0; k < context.job->tiles.tilings; k++) {
        words cell = {tiles->left[k].all + tiles->action.all};
        sum += tiles->weights[k].all = gather(context.q, cell.at);
    }
    return sum;
}
