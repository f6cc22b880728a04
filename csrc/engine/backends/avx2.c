/* Eight lanes a vector, for x86-64 processors with AVX2. Only this file is compiled for them. */
#include "../random.h"

#if defined(__x86_64__)
#include <immintrin.h>
#include <stdlib.h>
#include <string.h>

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2"))), apply_to = function)
#else
#pragma GCC target("avx2")
#endif

#define TRAIN ql_train_avx2
#define WIDTH 8
#define PACKS 4
#include "vectors.h"

INLINE vf select_f(vu mask, vf yes, vf no) { return _mm256_blendv_ps(no, yes, (vf)mask); }
INLINE vu if_negative(vu x, vu other) { return (vu)select_f(x, (vf)other, (vf)x); }
INLINE vf max_f(vf a, vf b) { return _mm256_max_ps(a, b); }
INLINE unsigned signs(vu x) { return (unsigned)_mm256_movemask_ps((vf)x); }

INLINE vf max_across(vf x)
{
    x = max_f(x, _mm256_permute2f128_ps(x, x, 1));
    x = max_f(x, _mm256_permute_ps(x, 0x4E));
    return max_f(x, _mm256_permute_ps(x, 0xB1));
}

INLINE void add_wide(double *sums, vf x)
{
    _mm256_storeu_pd(sums, _mm256_loadu_pd(sums) + _mm256_cvtps_pd(_mm256_castps256_ps128(x)));
    _mm256_storeu_pd(sums + 4,
                     _mm256_loadu_pd(sums + 4) + _mm256_cvtps_pd(_mm256_extractf128_ps(x, 1)));
}

/* Reads the lanes' indices two at a time, since a load from a fresh store takes a whole cycle.
 * The empty asm keeps the compiler from splitting the loads again. */
INLINE void split(size_t *at, const uint32_t *indices)
{
#pragma GCC unroll 4
    for (int k = 0; k < WIDTH; k += 2) {
        uint64_t two;
        memcpy(&two, indices + k, sizeof two);
        __asm__("" : "+r"(two));
        at[k] = (uint32_t)two;
        at[k + 1] = two >> 32;
    }
}

/* The gathers are plain loads and shuffles: on many processors vgather is slower. */
INLINE vf gather(const float *table, const uint32_t *indices)
{
    size_t at[WIDTH];
    split(at, indices);
    return (vf){table[at[0]], table[at[1]], table[at[2]], table[at[3]],
                table[at[4]], table[at[5]], table[at[6]], table[at[7]]};
}

INLINE void gather4(vf *columns, const float *table, const uint32_t *indices)
{
    size_t at[WIDTH];
    split(at, indices);
    __m256 rows[4];
#pragma GCC unroll 4
    for (int k = 0; k < 4; k++)
        rows[k] = _mm256_loadu2_m128(table + at[k + 4], table + at[k]);
    __m256 low01 = _mm256_unpacklo_ps(rows[0], rows[1]);
    __m256 low23 = _mm256_unpacklo_ps(rows[2], rows[3]);
    __m256 high01 = _mm256_unpackhi_ps(rows[0], rows[1]);
    __m256 high23 = _mm256_unpackhi_ps(rows[2], rows[3]);
    columns[0] = _mm256_shuffle_ps(low01, low23, 0x44);
    columns[1] = _mm256_shuffle_ps(low01, low23, 0xEE);
    columns[2] = _mm256_shuffle_ps(high01, high23, 0x44);
    columns[3] = _mm256_shuffle_ps(high01, high23, 0xEE);
}

/* Cheaper than gather4, as the rows need not be turned into columns all the way. */
INLINE vf gather_max(const float *table, const uint32_t *indices, uint32_t actions)
{
    size_t at[WIDTH];
    split(at, indices);
    const float *last = table + actions - 4;
    vf rows[4];
#pragma GCC unroll 4
    for (int k = 0; k < 4; k++) {
        rows[k] = _mm256_loadu2_m128(last + at[k + 4], last + at[k]);
        if (actions > 4)
            rows[k] = max_f(rows[k], _mm256_loadu2_m128(table + at[k + 4], table + at[k]));
    }
    vf a = max_f(_mm256_unpacklo_ps(rows[0], rows[1]), _mm256_unpackhi_ps(rows[0], rows[1]));
    vf b = max_f(_mm256_unpacklo_ps(rows[2], rows[3]), _mm256_unpackhi_ps(rows[2], rows[3]));
    return max_f(_mm256_shuffle_ps(a, b, 0x44), _mm256_shuffle_ps(a, b, 0xEE));
}

INLINE void scatter(float *table, const uint32_t *indices, vf x)
{
    size_t at[WIDTH];
    split(at, indices);
#pragma GCC unroll 8
    for (int lane = 0; lane < WIDTH; lane++)
        table[at[lane]] = x[lane];
}

INLINE __m128 two_outcomes(const struct ql_outcome *a, const struct ql_outcome *b)
{
    return _mm_loadh_pi((__m128)_mm_loadl_epi64((const __m128i *)a), (const __m64 *)b);
}

INLINE void gather_outcomes(const struct ql_outcome *all, const uint32_t *indices, vu *next,
                            vf *reward)
{
    size_t at[WIDTH];
    split(at, indices);
    __m256 a = _mm256_set_m128(two_outcomes(all + at[4], all + at[5]),
                               two_outcomes(all + at[0], all + at[1]));
    __m256 b = _mm256_set_m128(two_outcomes(all + at[6], all + at[7]),
                               two_outcomes(all + at[2], all + at[3]));
    *next = (vu)_mm256_shuffle_ps(a, b, 0x88);
    *reward = _mm256_shuffle_ps(a, b, 0xDD);
}

#include "../loop.h"

#if defined(__clang__)
#pragma clang attribute pop
#endif
#endif
