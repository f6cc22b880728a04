/* exp, log and normal draws for one number, and two passes over arrays. */
#include "maths.h"

#include "scalar.h"

#include "lanes.h"

double ql_exp(double x)
{
    doubles own = {{x}};
    take_exp(&own, 1);
    return own.half[0];
}

double ql_log(double x)
{
    doubles own = {{x}};
    take_log(&own, 1);
    return own.half[0];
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
        copy_bytes(&two, values + i, sizeof two);
        carries |= (two & 0x7F8000007F800000) + 0x0080000000800000;
    }
    return !(carries & 0x8000000080000000) && __builtin_isfinite(values[count - 1]);
}

/* This is Marsaglia's polar method. */
double ql_normal(uint32_t *random)
{
    for (;;) {
        double x = (draw_word(random) + 0.5) * 0x1p-31 - 1;
        double y = (draw_word(random) + 0.5) * 0x1p-31 - 1;
        double square = x * x + y * y;
        if (square < 1)
            return x * __builtin_sqrt(-2 * ql_log(square) / square);
    }
}
