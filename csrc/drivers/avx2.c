/* Eight lanes a vector, for x86-64 processors with AVX2. Only this file is compiled for them. */
#include "queue.h"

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
#define TEAM ql_team_avx2
#define WIDTH 8
#define PACKS 4
#include "vectors.h"
#include "x86.h"

INLINE vf select_f(vu mask, vf yes, vf no) { return _mm256_blendv_ps(no, yes, (vf)mask); }
INLINE vu if_negative(vu x, vu other) { return (vu)select_f(x, (vf)other, (vf)x); }
INLINE vf max_f(vf a, vf b) { return _mm256_max_ps(a, b); }
INLINE unsigned signs(vu x) { return (unsigned)_mm256_movemask_ps((vf)x); }
INLINE vf root_f(vf x) { return _mm256_sqrt_ps(x); }
INLINE vd root(vd x) { return _mm256_sqrt_pd(x); }
INLINE vd toward_zero(vd x) { return _mm256_round_pd(x, _MM_FROUND_TO_ZERO); }

INLINE vd widen_half(vf x, int h)
{
    return _mm256_cvtps_pd(h ? _mm256_extractf128_ps(x, 1) : _mm256_castps256_ps128(x));
}

INLINE vf narrow(const vd *halves)
{
    return _mm256_set_m128(_mm256_cvtpd_ps(halves[1]), _mm256_cvtpd_ps(halves[0]));
}

INLINE vf max_across(vf x)
{
    x = max_f(x, _mm256_permute2f128_ps(x, x, 1));
    x = max_f(x, _mm256_permute_ps(x, 0x4E));
    return max_f(x, _mm256_permute_ps(x, 0xB1));
}

/* The gathers are plain loads and shuffles: on many processors vgather is slower. */
INLINE vf gather(const float *table, const uint32_t *indices)
{
    size_t at[WIDTH];
    split(at, indices);
    return (vf){table[at[0]], table[at[1]], table[at[2]], table[at[3]],
                table[at[4]], table[at[5]], table[at[6]], table[at[7]]};
}

INLINE void scatter(float *table, const uint32_t *indices, vf x)
{
    size_t at[WIDTH];
    split(at, indices);
#pragma GCC unroll 8
    for (int lane = 0; lane < WIDTH; lane++)
        table[at[lane]] = x[lane];
}

/* Four floats for each of the lanes k and k + 4. */
INLINE vf load_quads(const float *table, const size_t *at, int k)
{
    return _mm256_loadu2_m128(table + at[k + 4], table + at[k]);
}

INLINE void gather_outcomes(const struct ql_outcome *all, const uint32_t *indices, vu *next,
                            vf *reward)
{
    size_t at[WIDTH];
    split(at, indices);
    __m256 a = _mm256_set_m128(two_outcomes(all, at + 4), two_outcomes(all, at));
    __m256 b = _mm256_set_m128(two_outcomes(all, at + 6), two_outcomes(all, at + 2));
    *next = (vu)_mm256_shuffle_ps(a, b, 0x88);
    *reward = _mm256_shuffle_ps(a, b, 0xDD);
}

#define MM(name) _mm256_##name
#include "x86_rows.h"

#include "across.h"
#include "specialisations.h"

#if defined(__clang__)
#pragma clang attribute pop
#endif
#endif
