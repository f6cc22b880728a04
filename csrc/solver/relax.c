/* Symmetric Gauss-Seidel sweeps for x = b + P x, where P is sparse. */
#include "solver.h"

static inline void relax_row(const struct ql_chain *chain, uint32_t s, const double *b, double *x)
{
    double sum = b ? b[s] : 0;
    for (uint32_t i = chain->first[s]; i < chain->first[s + 1]; i++)
        sum += chain->share[i] * x[chain->to[i]];
    x[s] = sum * chain->stay[s];
}

void ql_relax(const struct ql_chain *given, const double *b, double *x)
{
    const struct ql_chain chain = *given;
    for (uint32_t s = 0; s < chain.states; s++)
        relax_row(&chain, s, b, x);
    for (uint32_t s = chain.states; s-- > 0;)
        relax_row(&chain, s, b, x);
}
