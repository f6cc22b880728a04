/* Sine and cosine from basic IEEE operations: libm's last bit differs by platform. */
#include "records.h"

static const double PI = 0x1.921fb54442d18p+1;

/* The whole number nearest to x, and in `odd` its last bit as a sign. For |x| below 2^51. */
INLINE double nearest(double x, uint64_t *odd)
{
    double shifted = x + 0x1.8p52;
    memcpy(odd, &shifted, sizeof *odd);
    *odd <<= 63;
    return shifted - 0x1.8p52;
}

/* sin(x - turns * pi), by its series, with the sign `odd`. The argument is within pi / 2. */
INLINE double reduced_sine(double x, double turns, uint64_t odd)
{
    /* pi in two parts, the first short enough that its multiples are exact. */
    double r = (x - turns * 0x1.921fb544p+1) - turns * 0x1.0b4611a626331p-33;
    double r2 = r * r, r4 = r2 * r2, r8 = r4 * r4;
    double low = (-1 / 6. + r2 * (1 / 120.)) + r4 * (-1 / 5040. + r2 * (1 / 362880.));
    double high = (-1 / 39916800. + r2 * (1 / 6227020800.)) +
                  r4 * (-1 / 1307674368000. + r2 * (1 / 355687428096000.));
    double sine = r + r * r2 * (low + r8 * (high + r8 * (-1 / 121645100408832000.)));
    uint64_t bits;
    memcpy(&bits, &sine, sizeof bits);
    bits ^= odd;
    memcpy(&sine, &bits, sizeof sine);
    return sine;
}

INLINE double sine(double x)
{
    uint64_t odd;
    double turns = nearest(x * (1 / PI), &odd);
    return reduced_sine(x, turns, odd);
}

INLINE double cosine(double x)
{
    uint64_t odd;
    double turns = nearest(x * (1 / PI) + 0.5, &odd);
    return reduced_sine(x, turns - 0.5, odd);
}
