/* Laying out a table's probabilities for sampling: see struct ql_table. */
#ifndef QL_SAMPLER_H
#define QL_SAMPLER_H
#include "../core/job.h"

/* Turns each group's probabilities, first[g] to first[g + 1] - 1, into bounds for a draw. */
void ql_lay_bounds(const uint32_t *first, uint32_t groups, const double *probability,
                   int32_t *bounds);

/* Fills in the guides of a table that has its first, bounds and guide_bits. */
void ql_lay_guides(const struct ql_table *table, uint32_t pairs, struct ql_guide *guides);

#endif
