/* Float64 in all lanes, with exp and log from basic IEEE operations: libm's last bit differs by
 * platform. A vector holds half as many doubles as floats, so the lanes come in HALVES. */

typedef struct {
    vd half[HALVES];
} doubles;

#define EACH_HALF(h) _Pragma("GCC unroll 2") for (int h = 0; h < HALVES; h++)

/* ln 2 in two parts, the first short enough that its multiples are exact. */
static const double LN2_HIGH = 0x1.62e42feep-1, LN2_LOW = 0x1.a39ef35793c76p-33;

INLINE vl long_bits(vd x)
{
    vl bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

INLINE vd of_bits(vl bits)
{
    vd x;
    memcpy(&x, &bits, sizeof x);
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

/* For whole numbers below 2^52. */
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

/* A draw over 2^32. */
INLINE doubles fraction(vu draw)
{
    doubles high = widen(to_float(draw >> 16)), low = widen(to_float(draw & 0xFFFF));
    EACH_HALF(h)
        high.half[h] = high.half[h] * 0x1p-16 + low.half[h] * 0x1p-32;
    return high;
}

/* The count at each lane's index. */
INLINE doubles gather_counts(const uint64_t *counts, const uint32_t *indices)
{
    doubles count;
    EACH_HALF(h) {
#if WIDTH == 1
        vl own = counts[*indices];
#else
        vl own = {0};
#pragma GCC unroll 8
        for (int k = 0; k < WIDTH / HALVES; k++)
            own[k] = counts[indices[h * WIDTH / HALVES + k]];
#endif
        count.half[h] = to_double(own >> 32) * 0x1p32 + to_double(own & UINT32_MAX);
    }
    return count;
}

/* For x <= 0. NaN gives 0. The halves take turns, since each is one long chain. */
INLINE doubles exp_of(doubles x)
{
    static const double inverse_factorial[] = {
        1.0,         1.0,          1.0 / 2,       1.0 / 6,        1.0 / 24,
        1.0 / 120,   1.0 / 720,    1.0 / 5040,    1.0 / 40320,    1.0 / 362880,
        1 / 3628800., 1 / 39916800., 1 / 479001600., 1 / 6227020800.};
    doubles rest, power, sum;
    EACH_HALF(h) {
        vl in_range = HOLDS(x.half[h] > -700) & HOLDS(x.half[h] <= 0);
        vd own = only_where(in_range, x.half[h]), twos = toward_zero(own * (1 / LN2_HIGH) - 0.5);
        rest.half[h] = (own - twos * LN2_HIGH) - twos * LN2_LOW;
        power.half[h] = of_bits(long_bits(twos + (0x1p52 + 1023)) << 52 & in_range);
        sum.half[h] = inverse_factorial[13] * rest.half[h] + inverse_factorial[12];
    }
#pragma GCC unroll 12
    for (int n = 11; n >= 0; n--)
        EACH_HALF(h)
            sum.half[h] = sum.half[h] * rest.half[h] + inverse_factorial[n];
    EACH_HALF(h)
        sum.half[h] *= power.half[h];
    return sum;
}

/* For a normal x > 0, by the series of 2 atanh((m - 1) / (m + 1)) on a mantissa m near 1. */
INLINE doubles log_of(doubles x)
{
    doubles twos, z, sum;
    EACH_HALF(h) {
        vl bits = long_bits(x.half[h]);
        vd m = of_bits((bits & 0xFFFFFFFFFFFFFu) | 0x3FE0000000000000u);
        vl low = HOLDS(m < 0.7071);
        m += only_where(low, m);
        twos.half[h] = to_double((bits >> 52) + low) - 1022;
        z.half[h] = (m - 1) / (m + 1);
        sum.half[h] = 1.0 / 21 * (z.half[h] * z.half[h]) + 1.0 / 19;
    }
#pragma GCC unroll 9
    for (int n = 17; n >= 1; n -= 2)
        EACH_HALF(h)
            sum.half[h] = sum.half[h] * (z.half[h] * z.half[h]) + 1.0 / n;
    EACH_HALF(h)
        sum.half[h] =
            twos.half[h] * LN2_HIGH + (twos.half[h] * LN2_LOW + 2 * z.half[h] * sum.half[h]);
    return sum;
}
