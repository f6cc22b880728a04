/* Sixteen lanes a vector, for x86-64 processors with AVX-512. It has the loops for tables alone. */
#include "queue.h"

#if defined(__x86_64__)
#include <immintrin.h>
#include <stdlib.h>
#include <string.h>

#if defined(__clang__) && __clang_major__ >= 18 && __clang_major__ < 22
#pragma clang attribute push(__attribute__((target("avx512f,avx512dq,evex512"))), \
                             apply_to = function)
#elif defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx512f,avx512dq"))), apply_to = function)
#else
#pragma GCC target("avx512f,avx512dq")
#endif

#define TRAIN ql_train_avx512
#define OTHERWISE ql_train_avx2
#define WIDTH 16
#define PACKS 4
#include "vectors.h"
#include "x86.h"

INLINE vf select_f(vu mask, vf yes, vf no) { return (vf)(((vu)yes & mask) | ((vu)no & ~mask)); }
INLINE vu if_negative(vu x, vu other) { return (vu)select_f(negative(x), (vf)other, (vf)x); }
INLINE vf max_f(vf a, vf b) { return _mm512_max_ps(a, b); }
INLINE unsigned signs(vu x) { return _mm512_movepi32_mask((__m512i)x); }
INLINE vf max_across(vf x) { return splat_f(_mm512_reduce_max_ps(x)); }
INLINE vf root_f(vf x) { return _mm512_sqrt_ps(x); }
INLINE vd root(vd x) { return _mm512_sqrt_pd(x); }
INLINE vd toward_zero(vd x) { return _mm512_roundscale_pd(x, _MM_FROUND_TO_ZERO); }

INLINE vd widen_half(vf x, int h)
{
    return _mm512_cvtps_pd(h ? _mm512_extractf32x8_ps(x, 1) : _mm512_castps512_ps256(x));
}

INLINE vf narrow(const vd *halves)
{
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(halves[0])),
                              _mm512_cvtpd_ps(halves[1]), 1);
}

INLINE vf join(__m128 a, __m128 b, __m128 c, __m128 d)
{
    vf low = _mm512_insertf32x4(_mm512_castps128_ps512(a), b, 1);
    return _mm512_insertf32x4(_mm512_insertf32x4(low, c, 2), d, 3);
}

/* Four floats for each of the lanes k, k + 4, k + 8 and k + 12. */
INLINE vf load_quads(const float *table, const size_t *at, int k)
{
    return join(_mm_loadu_ps(table + at[k]), _mm_loadu_ps(table + at[k + 4]),
                _mm_loadu_ps(table + at[k + 8]), _mm_loadu_ps(table + at[k + 12]));
}

INLINE vf gather(const float *table, const uint32_t *indices)
{
    size_t at[WIDTH];
    split(at, indices);
    return (vf){table[at[0]],  table[at[1]],  table[at[2]],  table[at[3]],
                table[at[4]],  table[at[5]],  table[at[6]],  table[at[7]],
                table[at[8]],  table[at[9]],  table[at[10]], table[at[11]],
                table[at[12]], table[at[13]], table[at[14]], table[at[15]]};
}

INLINE void scatter(float *table, const uint32_t *indices, vf x)
{
    _mm512_i32scatter_ps(table, _mm512_loadu_si512(indices), x, 4);
}

INLINE void gather_outcomes(const struct ql_outcome *all, const uint32_t *indices, vu *next,
                            vf *reward)
{
    size_t at[WIDTH];
    split(at, indices);
    vf pairs[2];
#pragma GCC unroll 2
    for (int k = 0; k < 2; k++)
        pairs[k] = join(two_outcomes(all, at + 2 * k), two_outcomes(all, at + 2 * k + 4),
                        two_outcomes(all, at + 2 * k + 8), two_outcomes(all, at + 2 * k + 12));
    *next = (vu)_mm512_shuffle_ps(pairs[0], pairs[1], 0x88);
    *reward = _mm512_shuffle_ps(pairs[0], pairs[1], 0xDD);
}

#define MM(name) _mm512_##name
#include "x86_rows.h"

#include "across.h"
#include "specialisations.h"

#if defined(__clang__)
#pragma clang attribute pop
#endif
#endif
