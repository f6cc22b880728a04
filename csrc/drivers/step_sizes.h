/* The scalar backend's step sizes by visits. One is a long chain of operations, and a cell needs them
 * in order. So they are worked out a line at a time, side by side, and kept. */
#ifndef QL_STEP_SIZES_H
#define QL_STEP_SIZES_H
#include "../core/lanes.h"

enum { LINE = 2 * GROUP, LINES = 512 };

struct step_sizes {
    struct {
        uint64_t first; /* the visits of its first size, or 0 */
        double power;
    } held[LINES];
    doubles sizes[LINES][LINE];
};

NOINLINE void fill_line(doubles *sizes, uint64_t first, double power)
{
    for (int k = 0; k < LINE; k += GROUP) {
        doubles x[GROUP];
        EACH_CHAIN(j, GROUP)
            CHAIN(x, j) = (double)(first + (uint64_t)(k + j));
        take_log(x, GROUP);
        EACH_CHAIN(j, GROUP)
            CHAIN(x, j) *= -power;
        take_exp(x, GROUP);
        copy_bytes(sizes + k, x, sizeof x);
    }
}

/* Returns what step_size in learners/update.h will, for the visit that follows so many. */
INLINE double next_step_size(struct step_sizes *kept, uint64_t visits, double power)
{
    uint64_t line = visits / LINE % LINES, first = visits - visits % LINE + 1;
    if (kept->held[line].first != first || kept->held[line].power != power) {
        kept->held[line].first = first, kept->held[line].power = power;
        fill_line(kept->sizes[line], first, power);
    }
    return kept->sizes[line][visits % LINE].half[0];
}

#endif
