/* From an observation to the row of the table that stands for it, and that row's values.
 * context.row[a] is the value of action a in each lane. */

INLINE void observe(struct context context, struct pack *pack)
{
    vu left = pack->row.all;
    pack->row.all = pack->base.all + pack->state.all * context.is.actions;
    if (context.is.rule == QL_DOUBLE) {
        pack->pair_cell.all = pack->cell.all + left;
        pack->pair_row.all = 2 * pack->row.all;
    }
}

INLINE void observe_lane(struct context context, struct pack *pack, int lane)
{
    pack->row.at[lane] = pack->base.at[lane] + pack->state.at[lane] * context.is.actions;
}

/* Loads each lane's row from `table`, with -inf for the actions masked in its state. */
INLINE void load_row(struct context context, const float *table, const words *index,
                     const struct pack *pack)
{
    uint32_t actions = context.is.actions;
    if (WIDTH == 1 || actions < 4) {
        EACH_ACTION(a, 0, actions)
            context.row[a] = gather(table + a, index->at);
    } else {
        for (uint32_t a = 0; a + 4 < actions; a += 4)
            gather4(context.row + a, table + a, index->at);
        /* The last four may overlap those before, so that nothing is read past the row. */
        gather4(context.row + actions - 4, table + actions - 4, index->at);
    }

    if (may(context, CHANGING_MASKS) && context.excluded)
        for (uint32_t lane = 0; lane < WIDTH; lane++)
            for (uint32_t a = 0; a < actions; a++)
                if (context.excluded[pack->row.at[lane] + a])
                    ((float *)context.row)[a * WIDTH + lane] = -INFINITY;
}
