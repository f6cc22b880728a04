/* Tile coding: see struct ql_tiles. */
#ifndef QL_TILES_H
#define QL_TILES_H
#include "../core/lanes.h"

/* Sets rows[k] to base + the row of each lane's tile in tiling k. Anything that is out of range,
 * NaN included, is clipped. */
INLINE void find_tiles(const struct ql_tiles *tiles, uint32_t actions, const floats *observation,
                       vu base, words *rows)
{
    uint32_t tilings = TILINGS_OF(*tiles);
    vu parts[QL_MAX_DIMENSIONS], strides[QL_MAX_DIMENSIONS];
    EACH_DIMENSION(d, *tiles) {
        const struct ql_axis *axis = &tiles->axes[d];
        vf x = (observation[d].all - axis->low) * axis->scale;
        x = select_f(above_f(x, splat_f(0)), x, splat_f(0));
        x = select_f(above_f(x, splat_f(axis->top)), splat_f(axis->top), x);
        vu whole = to_whole(x);
        parts[d] = to_whole((x - to_float(whole)) * (float)tilings);
        strides[d] = splat(axis->stride * actions);
        base += whole * strides[d];
    }
    /* A shift carries x into the next tile if its part of a tile is past the tiling's threshold. */
    uint32_t step = tiles->size * actions;
    UNROLL_ALL
    for (uint32_t k = 0; k < tilings; k++, base += step)
        rows[k].all = base;
    const uint32_t *threshold = tiles->thresholds;
    UNROLL_ALL
    for (uint32_t d = 0, dimensions = DIMENSIONS_OF(*tiles); d < dimensions; d++)
        UNROLL(4)
        for (uint32_t k = 0; k < tilings; k++)
            rows[k].all += above(parts[d], splat(*threshold++)) & strides[d];
}

#endif
