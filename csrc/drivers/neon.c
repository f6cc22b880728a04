/* Four lanes a vector, for 64-bit Arm processors, all of which have NEON. */
#include "queue.h"

#if defined(__aarch64__)
#include <arm_neon.h>

#define TRAIN ql_train_neon
#define TEAM ql_team_neon
#define WIDTH 4
#define PACKS 8
#include "vectors.h"

INLINE vf select_f(vu mask, vf yes, vf no) { return vbslq_f32(mask, yes, no); }
INLINE vu if_negative(vu x, vu other) { return vbslq_u32(negative(x), other, x); }
INLINE vf max_f(vf a, vf b) { return vmaxq_f32(a, b); }
INLINE vf max_across(vf x) { return splat_f(vmaxvq_f32(x)); }
INLINE unsigned signs(vu x) { return vaddvq_u32(negative(x) & (vu){1, 2, 4, 8}); }
INLINE vf root_f(vf x) { return vsqrtq_f32(x); }
INLINE vd root(vd x) { return vsqrtq_f64(x); }
INLINE vd toward_zero(vd x) { return vrndq_f64(x); }
INLINE vd widen_half(vf x, int h) { return vcvt_f64_f32(h ? vget_high_f32(x) : vget_low_f32(x)); }
INLINE vf narrow(const vd *halves) { return vcvt_high_f32_f64(vcvt_f32_f64(halves[0]), halves[1]); }

INLINE vf gather(const float *table, const uint32_t *at)
{
    return (vf){table[at[0]], table[at[1]], table[at[2]], table[at[3]]};
}

INLINE void gather4(vf *columns, const float *table, const uint32_t *at)
{
    float32x4x2_t even = vzipq_f32(vld1q_f32(table + at[0]), vld1q_f32(table + at[2]));
    float32x4x2_t odd = vzipq_f32(vld1q_f32(table + at[1]), vld1q_f32(table + at[3]));
    for (int half = 0; half < 2; half++) {
        columns[2 * half] = vzip1q_f32(even.val[half], odd.val[half]);
        columns[2 * half + 1] = vzip2q_f32(even.val[half], odd.val[half]);
    }
}

INLINE vf gather_max(const float *table, const uint32_t *at, uint32_t actions)
{
    vf rows[WIDTH];
#pragma GCC unroll 4
    for (int k = 0; k < WIDTH; k++)
        rows[k] = vld1q_f32(table + at[k] + actions - 4);
    for (uint32_t a = 0; a + 4 < actions; a += 4)
#pragma GCC unroll 4
        for (int k = 0; k < WIDTH; k++)
            rows[k] = max_f(rows[k], vld1q_f32(table + at[k] + a));
    return vpmaxq_f32(vpmaxq_f32(rows[0], rows[1]), vpmaxq_f32(rows[2], rows[3]));
}

INLINE void scatter(float *table, const uint32_t *at, vf x)
{
#pragma GCC unroll 4
    for (int lane = 0; lane < WIDTH; lane++)
        table[at[lane]] = x[lane];
}

INLINE void gather_outcomes(const struct ql_outcome *all, const uint32_t *at, vu *next, vf *reward)
{
    vu low = vcombine_u32(vld1_u32(&all[at[0]].next), vld1_u32(&all[at[1]].next));
    vu high = vcombine_u32(vld1_u32(&all[at[2]].next), vld1_u32(&all[at[3]].next));
    *next = vuzp1q_u32(low, high);
    *reward = (vf)vuzp2q_u32(low, high);
}

#include "across.h"
#include "specialisations.h"
#endif
