/* Random numbers, and what one run draws with them. */
#ifndef QL_SAMPLING_H
#define QL_SAMPLING_H
#include "internal.h"

/* Blackman and Vigna's xoshiro128++, for plain words and for vectors of them alike. */
#define ROTATE(x, k) (((x) << (k)) | ((x) >> (32 - (k))))
#define DEFINE_XOSHIRO(name, word)                      \
    INLINE word name(word *s)                           \
    {                                                   \
        word a = s[0], b = s[1], c = s[2], d = s[3];    \
        word sum = a + d;                               \
        c ^= a;                                         \
        d ^= b;                                         \
        s[0] = a ^ d;                                   \
        s[1] = b ^ c;                                   \
        s[2] = c ^ (b << 9);                            \
        s[3] = ROTATE(d, 11);                           \
        return ROTATE(sum, 7) + a;                      \
    }

DEFINE_XOSHIRO(draw_word, uint32_t)

/* One draw u serves a whole step. It says whether to explore; u * FOR_ACTION picks the action,
 * and u * FOR_OUTCOME the outcome. Each product alone is exactly uniform. The three form a
 * lattice, chosen for its evenness (Zaremba's index), on which any joint event has the
 * probability that independent draws would give it, to about 1e-8. */
#define FOR_ACTION 0x9E3779B9u
#define FOR_OUTCOME 0xBBB43AB5u

/* Maps a draw evenly onto 0 to count - 1. */
INLINE uint32_t scale_word(uint32_t draw, uint32_t count)
{
    return (uint32_t)(((uint64_t)draw * count) >> 32);
}

/* The first of `count` choices whose bound is not below the draw's top 31 bits. */
INLINE uint32_t search(const int32_t *bounds, uint32_t count, uint32_t draw)
{
    uint32_t low = 0;
    for (uint32_t half; (half = count / 2) > 0; count -= half)
        low += half & -(uint32_t)((int32_t)(draw >> 1) > bounds[low + half - 1]);
    return low;
}

INLINE uint32_t draw_start(const struct ql_model *model, struct ql_run *run)
{
    if (model->starts == 1)
        return model->start_rows[0];
    uint32_t draw = draw_word(run->event_random);
    return model->start_rows[model->start_bounds ? search(model->start_bounds, model->starts, draw)
                                                 : scale_word(draw, model->starts)];
}

#endif
