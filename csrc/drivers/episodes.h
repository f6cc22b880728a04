/* What the CPU and the GPU share when they play given policies: see play.h. */
#ifndef QL_EPISODES_H
#define QL_EPISODES_H
#include "../core/base.h"

/* A step's generator starts this far past the last step's. */
#define NEXT_STEP 0xD1B54A32D192ED03u

INLINE int32_t best_allowed(const float *row, uint32_t actions, const uint8_t *mask)
{
    int32_t best = -1;
    float most = -INFINITE;
    for (uint32_t a = 0; a < actions; a++) {
        bool better = (!mask || mask[a]) & (row[a] > most || best < 0);
        best = better ? (int32_t)a : best;
        most = better ? row[a] : most;
    }
    return best;
}

#endif
