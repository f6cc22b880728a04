/* exp, log and normal draws from basic IEEE operations: libm's last bit differs by platform. */
#include <string.h>

#include "random.h"

/* ln 2 in two parts, the first short enough that its multiples are exact. */
static const double LN2_HIGH = 0x1.62e42feep-1, LN2_LOW = 0x1.a39ef35793c76p-33;

/* For x <= 0. NaN gives 0. */
double ql_exp(double x)
{
    static const double inverse_factorial[] = {
        1.0,         1.0,          1.0 / 2,       1.0 / 6,        1.0 / 24,
        1.0 / 120,   1.0 / 720,    1.0 / 5040,    1.0 / 40320,    1.0 / 362880,
        1 / 3628800., 1 / 39916800., 1 / 479001600., 1 / 6227020800.};
    if (!(x > -700 && x <= 0))
        return 0;

    int twos = (int)(x * (1 / LN2_HIGH) - 0.5);
    double rest = (x - twos * LN2_HIGH) - twos * LN2_LOW, sum = 0, power;
    for (int n = 13; n >= 0; n--)
        sum = sum * rest + inverse_factorial[n];

    uint64_t bits = (uint64_t)(1023 + twos) << 52;
    memcpy(&power, &bits, sizeof power);
    return sum * power;
}

void ql_exp_each(double *x, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        x[i] = ql_exp(x[i]);
}

int ql_all_finite(const float *values, uint64_t count)
{
    /* A full exponent carries into the sign bit. Two values are tested at a time. */
    uint64_t carries = 0, two;
    for (uint64_t i = 0; i + 1 < count; i += 2) {
        memcpy(&two, values + i, sizeof two);
        carries |= (two & 0x7F8000007F800000) + 0x0080000000800000;
    }
    return !(carries & 0x8000000080000000) && isfinite(values[count - 1]);
}

/* For x > 0, by the series of 2 atanh((m - 1) / (m + 1)) on a mantissa m near 1. */
double ql_log(double x)
{
    int twos;
    double m = frexp(x, &twos);
    if (m < 0.7071) {
        m *= 2;
        twos--;
    }
    double z = (m - 1) / (m + 1), sum = 0;
#pragma GCC unroll 11
    for (int n = 21; n >= 1; n -= 2)
        sum = sum * (z * z) + 1.0 / n;
    return twos * LN2_HIGH + (twos * LN2_LOW + 2 * z * sum);
}

/* Marsaglia's polar method. */
double ql_normal(uint32_t *random)
{
    for (;;) {
        double x = (draw_word(random) + 0.5) * 0x1p-31 - 1;
        double y = (draw_word(random) + 0.5) * 0x1p-31 - 1;
        double square = x * x + y * y;
        if (square < 1)
            return x * sqrt(-2 * ql_log(square) / square);
    }
}
