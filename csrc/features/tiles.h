/* Tile coding: see struct ql_tiles. */
#ifndef QL_TILES_H
#define QL_TILES_H
#include "../core/context.h"

/* Returns how many tiles lie below the value. Anything out of range, NaN included, is clipped. */
INLINE vf clipped_to(const struct ql_axis *axis, vf value)
{
    vf x = (value - axis->low) * axis->scale;
#ifdef ONE_LANE_QUADS
    return UNLIKELY(!(x > 0)) ? 0 : UNLIKELY(x > axis->top) ? axis->top : x;
#else
    x = select_f(above_f(x, splat_f(0)), x, splat_f(0));
    return select_f(above_f(x, splat_f(axis->top)), splat_f(axis->top), x);
#endif
}

#ifdef ONE_LANE_QUADS
/* Does what find_tiles does, for 8 or 16 tilings. Multiplying by those is exact, so one conversion
 * gives both the tile and the part. */
INLINE void find_tiles_in_quads(const struct ql_tiles *tiles, uint32_t tilings, uint32_t actions,
                                const floats *observation, uint32_t base, words *rows)
{
    const whole_quad order = {0, 1, 2, 3};
    const float *thresholds = (const float *)tiles->thresholds;
    whole_quad carried[4] = ZEROS;
    for (size_t d = 0, dimensions = tiles->dimensions; d < dimensions; d++, thresholds += tilings) {
        const struct ql_axis *axis = &tiles->axes[d];
        float x = clipped_to(axis, observation[d].all);
        uint32_t parts = to_whole(x * (float)tilings), stride = axis->stride * actions;
        base += parts / tilings * stride;
        UNROLL(4)
        for (uint32_t k = 0; k < tilings; k += 4)
            carried[k / 4] += ((int32_t)(parts % tilings) > (whole_quad)load_quad(thresholds + k)) &
                              (int32_t)stride;
    }
    int32_t step = (int32_t)(tiles->size * actions);
    whole_quad first = (-(order & 1) & step) + (-(order >> 1) & 2 * step) + (int32_t)base;
    UNROLL(4)
    for (uint32_t k = 0; k < tilings; k += 4) {
        whole_quad four = first + (int32_t)k * step + carried[k / 4];
        copy_bytes(rows + k, &four, sizeof four);
    }
}
#endif

/* Sets rows[k] to base + the row of each lane's tile in tiling k. */
INLINE void find_tiles(const struct ql_tiles *tiles, uint32_t tilings, uint32_t actions,
                       const floats *observation, vu base, words *rows)
{
#ifdef ONE_LANE_QUADS
    if (tilings == 8 || tilings == 16) {
        find_tiles_in_quads(tiles, tilings, actions, observation, base, rows);
        return;
    }
#endif
    vu parts[QL_MAX_DIMENSIONS], strides[QL_MAX_DIMENSIONS];
    EACH_DIMENSION(d, *tiles) {
        const struct ql_axis *axis = &tiles->axes[d];
        vf x = clipped_to(axis, observation[d].all);
        vu whole = to_whole(x);
        parts[d] = to_whole((x - to_float(whole)) * (float)tilings);
        strides[d] = splat(axis->stride * actions);
        base += whole * strides[d];
    }
    /* A shift carries x into the next tile if its part of a tile is past the tiling's threshold. */
    uint32_t step = tiles->size * actions;
    if (tilings == 1) {
        rows[0].all = base;
        return;
    }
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
