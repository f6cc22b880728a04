/* Functions that give the same bits on every platform, which those of libm do not. */
#ifndef QL_MATHS_H
#define QL_MATHS_H
#include <stdint.h>

double ql_exp(double x); /* for x <= 0 */
double ql_log(double x);
void ql_exp_each(double *x, uint64_t count);

/* Returns a draw from the standard normal distribution. */
double ql_normal(uint32_t *random);

int ql_all_finite(const float *values, uint64_t count);

#endif
