/* Sine and cosine from basic IEEE operations: libm's last bit differs by platform. */
#ifndef QL_TRIGONOMETRY_H
#define QL_TRIGONOMETRY_H
#include "built_in.h"

static const double PI = 0x1.921fb54442d18p+1;

static const double ROUNDER = 0x1.8p52; /* adding it leaves a whole number in the last bits */

/* Defines name(x) = sin(x + quarters * pi / 2), for quarters of 0 or 1, on doubles or vectors of
 * them. It takes off the nearest multiple of pi, in two parts of which the first is short enough
 * to be exact, and sums the series. */
#define DEFINE_SINE(name, real, whole)                                                         \
    INLINE real name(real x, int quarters)                                                     \
    {                                                                                          \
        union {                                                                                \
            real value;                                                                        \
            whole bits;                                                                        \
        } shifted = {(quarters ? x * (1 / PI) + 0.5 : x * (1 / PI)) + ROUNDER}, result;        \
        real turns = shifted.value - ROUNDER - 0.5 * quarters;                                 \
        real r = (x - turns * 0x1.921fb544p+1) - turns * 0x1.0b4611a626331p-33;                \
        real r2 = r * r, r4 = r2 * r2, r8 = r4 * r4;                                           \
        real low = (-1 / 6. + r2 * (1 / 120.)) + r4 * (-1 / 5040. + r2 * (1 / 362880.));       \
        real high = (-1 / 39916800. + r2 * (1 / 6227020800.)) +                                \
                    r4 * (-1 / 1307674368000. + r2 * (1 / 355687428096000.));                  \
        result.value = r + r * r2 * (low + r8 * (high + r8 * (-1 / 121645100408832000.)));     \
        result.bits ^= shifted.bits << 63;                                                     \
        return result.value;                                                                   \
    }

DEFINE_SINE(shifted_sine, double, uint64_t)

INLINE double sine(double x)
{
    return shifted_sine(x, 0);
}

INLINE double cosine(double x)
{
    return shifted_sine(x, 1);
}

#ifndef QL_NO_VECTORS
typedef double two_reals __attribute__((vector_size(16)));
typedef uint64_t two_wholes __attribute__((vector_size(16)));

DEFINE_SINE(shifted_sines, two_reals, two_wholes)

/* Works in place. `x` must have room for QL_MAX_CALL values. */
INLINE void cosines(two_reals *x, uint32_t count)
{
    if (count <= 2)
        x[0] = shifted_sines(x[0], 1);
    else
        UNROLL(4)
        for (uint32_t i = 0; i < QL_MAX_CALL / 2; i++)
            x[i] = shifted_sines(x[i], 1);
}
#endif

#endif
