/* Masks that change from one visit to the next. Each slot keeps the mask that was last seen there.
 * Overlapping tiles have no slot of their own for an observation, so there a run keeps two masks:
 * that of the observation left, and that of the present one. */
#ifndef QL_MASKS_H
#define QL_MASKS_H
#include "../core/context.h"

#define overlapping(context) (slots_per_value(context) > 1)

/* Returns a byte for each action, which is 1 if the lane's present mask forbids it. */
INLINE uint8_t *excluded_in(const struct context *context, const struct pack *pack, int lane)
{
    if (!overlapping(context))
        return context->excluded + pack->row.at[lane];
    size_t run = pack->base.at[lane] / cells(context->job);
    return context->excluded + (2 * run + 1) * context->is.actions;
}

/* A mask of NULL allows all actions. */
INLINE void note_mask(const struct context *context, const struct pack *pack, int lane,
                      const uint8_t *mask, bool terminated)
{
    uint8_t *excluded = excluded_in(context, pack, lane);
    uint32_t actions = context->is.actions;
    if (overlapping(context))
        copy_bytes(excluded - actions, excluded, actions);
    for (uint32_t a = 0; !terminated && a < actions; a++)
        excluded[a] = mask && !mask[a];
}

/* Puts -inf in the row for the actions that are masked. */
INLINE void apply_masks(const struct context *context, const struct pack *pack, vf *row)
{
    if (uses(context, QL_CHANGING_MASKS))
        for (int lane = 0; lane < WIDTH; lane++) {
            const uint8_t *excluded = excluded_in(context, pack, lane);
            for (uint32_t a = 0; a < context->is.actions; a++)
                if (excluded[a])
                    ((float *)(row + a))[lane] = -INFINITE;
        }
}

#endif
