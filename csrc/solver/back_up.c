/* One synchronous sweep of the Bellman optimality equation. */
#include <math.h>

#include "solver.h"

void ql_back_up(const struct ql_problem *given, const double *reward, double gamma, const double *v,
                double *best, int32_t *choice, double *q)
{
    const struct ql_problem problem = *given;
    for (uint32_t s = 0, p = 0; s < problem.states; s++) {
        double most = -INFINITY;
        int32_t chosen = 0;
        for (int32_t a = 0; a < (int32_t)problem.actions; a++, p++) {
            /* Two sums, so that one addition need not wait for the last. */
            double sums[2] = {0, 0};
            uint32_t i = problem.first[p], end = reward[p] > -INFINITY ? problem.first[p + 1] : i;
#define AHEAD(i) (problem.terminated[i] ? 0 : problem.probability[i] * v[problem.next[i]])
            for (; i + 1 < end; i += 2)
                sums[0] += AHEAD(i), sums[1] += AHEAD(i + 1);
            double value = reward[p] + gamma * (sums[0] + sums[1] + (i < end ? AHEAD(i) : 0));
            chosen = value > most ? a : chosen;
            most = value > most ? value : most;
            if (q)
                q[p] = value;
        }
        best[s] = most, choice[s] = chosen;
    }
}
