/* Where a table's episodes start. */
#ifndef QL_STARTS_H
#define QL_STARTS_H
#include "../random.h"

INLINE const struct ql_starts *own_starts(const struct ql_job *job, const struct ql_run *run)
{
    return job->table.starts + (job->problem_index ? job->problem_index[number(job, run)] : 0);
}

/* Where the next episode would start. It spends no draw. */
INLINE uint32_t peek_start(const struct ql_table *table, const struct ql_starts *starts,
                           const uint32_t *random)
{
    const uint32_t *states = table->start_states + starts->first;
    if (starts->count == 1)
        return *states;
    uint32_t draw = XOSHIRO_OUTPUT(random[0], random[3]);
    return states[starts->uniform
                      ? scale_word(draw, starts->count)
                      : search(table->start_bounds + starts->first, starts->count, draw)];
}

INLINE uint32_t draw_start(const struct ql_table *table, const struct ql_starts *starts,
                           uint32_t *random)
{
    uint32_t state = peek_start(table, starts, random);
    if (starts->count > 1)
        draw_word(random);
    return state;
}

#endif
