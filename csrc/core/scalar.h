/* The primitives that lanes.h lists, for one lane in plain C. */
#ifndef QL_SCALAR_H
#define QL_SCALAR_H
#include "base.h"
#include "job.h"

#define WIDTH 1
#define PACKS 1
typedef uint32_t vu;
typedef float vf;
typedef double vd;
typedef uint64_t vl;

#define HALVES 1
#define HOLDS(comparison) (-(vl)(comparison))

INLINE vu splat(uint32_t x) { return x; }
INLINE vf splat_f(float x) { return x; }
INLINE vu above(vu a, vu b) { return -(vu)((int32_t)a > (int32_t)b); }
INLINE vu equal(vu a, vu b) { return -(vu)(a == b); }
INLINE vu negative(vu x) { return -(x >> 31); }
INLINE vu above_f(vf a, vf b) { return -(vu)(a > b); }
INLINE vu at_least_f(vf a, vf b) { return -(vu)(a >= b); }
INLINE vu to_whole(vf x) { return (uint32_t)(int32_t)x; }
INLINE vf to_float(vu x) { return (float)x; }
INLINE vu if_negative(vu x, vu other) { return x >> 31 ? other : x; }
INLINE vf max_f(vf a, vf b) { return a > b ? a : b; }
INLINE unsigned signs(vu x) { return x >> 31; }
INLINE vf root_f(vf x) { return __builtin_sqrtf(x); }
INLINE vd root(vd x) { return __builtin_sqrt(x); }
INLINE vd toward_zero(vd x) { return (int)x; }
INLINE vd widen_half(vf x, int h) { return (void)h, x; }
INLINE vf narrow(const vd *halves) { return (float)*halves; }
INLINE vf gather(const float *table, const uint32_t *at) { return table[*at]; }
INLINE void scatter(float *table, const uint32_t *at, vf x) { table[*at] = x; }

/* This works on the bits, because a branch here would be mispredicted. */
INLINE vf select_f(vu mask, vf yes, vf no)
{
    union { vf value; vu bits; } a = {yes}, b = {no};
    b.bits ^= (a.bits ^ b.bits) & mask;
    return b.value;
}

INLINE void gather4(vf *columns, const float *table, const uint32_t *at)
{
    copy_bytes(columns, table + *at, 4 * sizeof *columns);
}

INLINE void gather_outcomes(const struct ql_outcome *all, const uint32_t *at, vu *next, vf *reward)
{
    *next = all[*at].next;
    *reward = all[*at].reward;
}

#endif
