/* Laying out a table's probabilities for sampling. */
#include "sampler.h"

#include "../core/base.h"

void ql_lay_bounds(const uint32_t *first, uint32_t groups, const double *probability,
                   int32_t *bounds)
{
    for (uint32_t g = 0; g < groups; g++) {
        double sum = 0;
        for (uint32_t i = first[g]; i < first[g + 1]; i++) {
            sum += probability[i];
            uint64_t draws = least((uint64_t)(sum * 0x1p32 + 0.5), 0x100000000);
            bounds[i] = (int32_t)(INT32_MIN + (int64_t)(draws ? draws - 1 : 0));
        }
        bounds[first[g + 1] - 1] = INT32_MAX;
    }
}

void ql_lay_guides(const struct ql_table *table, uint32_t pairs, struct ql_guide *guides)
{
    int64_t stretch = (int64_t)1 << (32 - table->guide_bits);
    for (uint32_t pair = 0; pair < pairs; pair++) {
        uint32_t outcome = table->first[pair], last = table->first[pair + 1] - 1;
        for (int64_t low = INT32_MIN; low <= INT32_MAX; low += stretch, guides++) {
            while (table->bounds[outcome] < low)
                outcome++;
            for (uint32_t k = 0; k < 3; k++)
                guides->bounds[k] = table->bounds[least(outcome + k, last)];
            bool more = table->bounds[least(outcome + 3, last)] < low + stretch - 1;
            guides->outcome = outcome | (uint32_t)more << 31;
        }
    }
}
