/* Float64 in all lanes, with exp and log from basic IEEE operations: libm's last bit differs by
 * platform. A vector holds half as many doubles as floats, so the lanes come in HALVES. */
#ifndef QL_DOUBLES_H
#define QL_DOUBLES_H
#include "base.h"

typedef struct {
    vd half[HALVES];
} doubles;

#define EACH_HALF(h) UNROLL(2) for (int h = 0; h < HALVES; h++)

/* ln 2 in two parts, the first short enough that its multiples are exact. */
static const double LN2_HIGH = 0x1.62e42feep-1, LN2_LOW = 0x1.a39ef35793c76p-33;

INLINE vl long_bits(vd x)
{
    vl bits;
    copy_bytes(&bits, &x, sizeof bits);
    return bits;
}

INLINE vd of_bits(vl bits)
{
    vd x;
    copy_bytes(&x, &bits, sizeof x);
    return x;
}

INLINE vd only_where(vl mask, vd x)
{
    return of_bits(long_bits(x) & mask);
}

INLINE vd select_d(vl mask, vd yes, vd no)
{
    return of_bits((long_bits(yes) & mask) | (long_bits(no) & ~mask));
}

/* Converts whole numbers below 2^52. */
INLINE vd to_double(vl whole)
{
    return of_bits(whole | 0x4330000000000000u) - 0x1p52;
}

INLINE doubles widen(vf x)
{
    doubles wide;
    EACH_HALF(h)
        wide.half[h] = widen_half(x, h);
    return wide;
}

/* Returns the draw divided by 2^32. */
INLINE doubles fraction(vu draw)
{
    doubles high = widen(to_float(draw >> 16)), low = widen(to_float(draw & 0xFFFF));
    EACH_HALF(h)
        high.half[h] = high.half[h] * 0x1p-16 + low.half[h] * 0x1p-32;
    return high;
}

/* Returns the count at each lane's index. */
INLINE doubles gather_counts(const uint64_t *counts, const uint32_t *indices)
{
    doubles count;
    EACH_HALF(h) {
#if WIDTH == 1
        count.half[h] = (double)(int64_t)counts[*indices];
#else
        vl own = {0};
        UNROLL(8)
        for (int k = 0; k < WIDTH / HALVES; k++)
            own[k] = counts[indices[h * WIDTH / HALVES + k]];
        count.half[h] = to_double(own >> 32) * 0x1p32 + to_double(own & UINT32_MAX);
#endif
    }
    return count;
}

/* exp and log are each one long chain of operations, so they work on up to GROUP values in turn. */
enum { GROUP = 4 };

#define EACH_CHAIN(k, count) UNROLL(8) for (int k = 0; k < (count) * HALVES; k++)
#define CHAIN(x, k) (x)[(k) / HALVES].half[(k) % HALVES]

/* Works in place, for x <= 0. NaN gives 0. */
INLINE void take_exp(doubles *x, int count)
{
    static const double inverse_factorial[] = {
        1.0,         1.0,          1.0 / 2,       1.0 / 6,        1.0 / 24,
        1.0 / 120,   1.0 / 720,    1.0 / 5040,    1.0 / 40320,    1.0 / 362880,
        1 / 3628800., 1 / 39916800., 1 / 479001600., 1 / 6227020800.};
    vd rest[GROUP * HALVES], sum[GROUP * HALVES];
    EACH_CHAIN(k, count) {
        vl in_range = HOLDS(CHAIN(x, k) > -700) & HOLDS(CHAIN(x, k) <= 0);
        vd own = only_where(in_range, CHAIN(x, k)), twos = toward_zero(own * (1 / LN2_HIGH) - 0.5);
        rest[k] = (own - twos * LN2_HIGH) - twos * LN2_LOW;
        CHAIN(x, k) = of_bits(long_bits(twos + (0x1p52 + 1023)) << 52 & in_range);
        sum[k] = inverse_factorial[13] * rest[k] + inverse_factorial[12];
    }
    UNROLL(12)
    for (int n = 11; n >= 0; n--)
        EACH_CHAIN(k, count)
            sum[k] = sum[k] * rest[k] + inverse_factorial[n];
    EACH_CHAIN(k, count)
        CHAIN(x, k) *= sum[k];
}

/* Works in place, for a normal x > 0, by the series of 2 atanh((m - 1) / (m + 1)) on a mantissa
 * m near 1. */
INLINE void take_log(doubles *x, int count)
{
    static const double inverse_odd[] = {1.0,     1.0 / 3,  1.0 / 5,  1.0 / 7, 1.0 / 9,
                                         1.0 / 11, 1.0 / 13, 1.0 / 15, 1.0 / 17};
    vd z[GROUP * HALVES], square[GROUP * HALVES], sum[GROUP * HALVES];
    EACH_CHAIN(k, count) {
        vl bits = long_bits(CHAIN(x, k));
        vd m = of_bits((bits & 0xFFFFFFFFFFFFFu) | 0x3FE0000000000000u);
        vl low = HOLDS(m < 0.7071);
        m += only_where(low, m);
        CHAIN(x, k) = to_double((bits >> 52) + low) - 1022;
        z[k] = (m - 1) / (m + 1);
        square[k] = z[k] * z[k];
        sum[k] = 1.0 / 21 * square[k] + 1.0 / 19;
    }
    UNROLL(9)
    for (int n = 8; n >= 0; n--)
        EACH_CHAIN(k, count)
            sum[k] = sum[k] * square[k] + inverse_odd[n];
    EACH_CHAIN(k, count)
        CHAIN(x, k) = CHAIN(x, k) * LN2_HIGH + (CHAIN(x, k) * LN2_LOW + 2 * z[k] * sum[k]);
}

#endif
