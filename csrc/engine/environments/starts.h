/* Where a table's episodes start. */
#ifndef QL_STARTS_H
#define QL_STARTS_H
#include "../random.h"

/* Where the next episode would start. It spends no draw. */
INLINE uint32_t peek_start(const struct ql_table *table, const uint32_t *random)
{
    if (table->starts == 1)
        return table->start_states[0];
    uint32_t draw = XOSHIRO_OUTPUT(random[0], random[3]);
    return table->start_states[table->start_bounds
                                   ? search(table->start_bounds, table->starts, draw)
                                   : scale_word(draw, table->starts)];
}

INLINE uint32_t draw_start(const struct ql_table *table, uint32_t *random)
{
    uint32_t state = peek_start(table, random);
    if (table->starts > 1)
        draw_word(random);
    return state;
}

#endif
