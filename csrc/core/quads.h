/* Vectors of four, for one run. They lie along a row's actions or an observation's tilings, where a
 * backend's own vectors lie across runs. Every processor that has vectors has these. */
#ifndef QL_QUADS_H
#define QL_QUADS_H
#include "base.h"

#ifndef QL_NO_VECTORS
typedef float quad __attribute__((vector_size(16)));
typedef int32_t whole_quad __attribute__((vector_size(16)));

enum { SET_SIZE = 64 }; /* the most actions that a set holds, as the bits of a word */

INLINE quad load_quad(const float *values)
{
    quad four;
    copy_bytes(&four, values, sizeof four);
    return four;
}

INLINE quad quad_of(float x)
{
    quad four = {x, x, x, x};
    return four;
}

INLINE quad select_quad(whole_quad mask, quad yes, quad no)
{
    return (quad)(((whole_quad)yes & mask) | ((whole_quad)no & ~mask));
}

#ifdef __SSE2__
INLINE quad max_quad(quad a, quad b) { return __builtin_ia32_maxps(a, b); }
INLINE uint64_t quad_signs(whole_quad x) { return (unsigned)__builtin_ia32_movmskps((quad)x); }
#else
INLINE quad max_quad(quad a, quad b) { return select_quad(a > b, a, b); }
INLINE uint64_t quad_signs(whole_quad x)
{
    return (uint64_t)((x[0] & 1) | (x[1] & 2) | (x[2] & 4) | (x[3] & 8));
}
#endif

INLINE float largest_of(quad x)
{
    quad high = {x[2], x[3], x[2], x[3]};
    x = max_quad(x, high);
    return x[0] > x[1] ? x[0] : x[1];
}

/* Returns the row's last values, filled up with -inf. It reads past the row: see QL_PADDING. */
INLINE quad last_quad(const float *row, uint32_t count)
{
    static const int32_t inside[] = {-1, -1, -1, -1, 0, 0, 0};
    whole_quad mask;
    copy_bytes(&mask, inside + (-count & 3), sizeof mask);
    return select_quad(mask, load_quad(row + ((count - 1) & ~3u)), quad_of(-INFINITE));
}

INLINE float row_max(const float *row, uint32_t count)
{
    quad best = last_quad(row, count);
    for (size_t a = 4; a < count; a += 4)
        best = max_quad(best, load_quad(row + a - 4));
    return largest_of(best);
}

/* Returns the set of the actions that are worth at least `bar`. */
INLINE uint64_t row_at_least(const float *row, uint32_t count, float bar)
{
    uint64_t set = 0;
    for (size_t a = (count - 1) & ~3u;; a -= 4) {
        set = set << 4 | quad_signs(load_quad(row + a) >= quad_of(bar));
        if (!a)
            return set & UINT64_MAX >> (SET_SIZE - count);
    }
}

/* Returns the largest value below `bar`, or -inf. */
INLINE float row_max_below(const float *row, uint32_t count, float bar)
{
    quad none = quad_of(-INFINITE), four = last_quad(row, count);
    quad best = select_quad(four < quad_of(bar), four, none);
    for (size_t a = 4; a < count; a += 4) {
        four = load_quad(row + a - 4);
        best = max_quad(best, select_quad(four < quad_of(bar), four, none));
    }
    return largest_of(best);
}

/* The builtin is a call of a library where the processor may lack the instruction. */
INLINE uint32_t size_of_set(uint64_t set)
{
    set -= set >> 1 & 0x5555555555555555u;
    set = (set & 0x3333333333333333u) + (set >> 2 & 0x3333333333333333u);
    return (uint32_t)(((set + (set >> 4)) & 0x0F0F0F0F0F0F0F0Fu) * 0x0101010101010101u >> 56);
}

/* Picks a member by a draw, as `pick` in learners/policy.h does. An empty set gives `otherwise`. */
INLINE uint32_t pick_member(uint64_t set, uint32_t random, uint32_t otherwise)
{
    if (set & (set - 1)) {
        uint32_t rank = (random >> 8) * size_of_set(set) >> 24;
        if (!(set & (set + 1)))
            return rank;
        while (rank--)
            set &= set - 1;
    }
    return set ? (uint32_t)__builtin_ctzll(set) : otherwise;
}
#endif

#endif
