/* Value iteration from below. */
#include <float.h>

#include "../drivers/clock.h"
#include "solver.h"

/* A pair is repeated until it leaves its state. That leaves V* as it is, and makes slow exits
 * cost no sweeps. A pair that never leaves, undiscounted, is the caller's to judge. */
void ql_prepare(struct ql_system *system, double gamma)
{
    const struct ql_problem *problem = system->problem;
    for (uint32_t p = 0; p < problem->states * problem->actions; p++) {
        int32_t s = (int32_t)(p / problem->actions);
        double reward = 0, leak = 0, onward = 0;
        for (uint32_t i = problem->first[p]; i < problem->first[p + 1]; i++) {
            double chance = problem->probability[i];
            bool ends = problem->terminated[i];
            reward += chance * problem->reward[i];
            leak += ends ? chance : (1 - gamma) * chance;
            onward += system->weight[i] = ends || problem->next[i] == s ? 0 : gamma * chance;
        }
        double leaving = leak + onward;
        system->constant[p] = leaving > 0 ? reward / leaving : -INFINITY;
        system->leak[p] = leaving > 0 ? leak / leaving : 0;
        for (uint32_t i = problem->first[p]; leaving > 0 && i < problem->first[p + 1]; i++)
            system->weight[i] /= leaving;
    }
}

/* Returns the largest rise, or infinity if it is too soon to judge by that.
 * Directions alternate, so that values spread both ways. */
static double sweep(struct ql_system *system)
{
    const struct ql_problem problem = *system->problem;
    const double *weight = system->weight, *constant = system->constant;
    double *v = system->v, margin = system->margin * system->scale, rise = 0, scale = 0;
    bool backward = system->sweeps++ & 1, spreading = false;

    for (uint32_t k = 0; k < problem.states; k++) {
        uint32_t s = backward ? problem.states - 1 - k : k, p = s * problem.actions;
        int32_t chosen = system->choice[s], best_action = 0;
        double best = -INFINITY, current = v[s];
        for (int32_t a = 0; a < (int32_t)problem.actions; a++, p++) {
            double value = constant[p];
            for (uint32_t i = problem.first[p]; i < problem.first[p + 1]; i++)
                value += weight[i] * v[problem.next[i]];
            current = a == chosen ? value : current;
            best_action = value > best ? a : best_action;
            best = value > best ? value : best;
        }
        if (best > current + margin) {
            system->choice[s] = best_action;
            current = best;
        }
        if (current > v[s]) {
            /* However faint, the first news of a reward decides which way a state turns. */
            spreading |= current > DBL_MIN && current > 2 * v[s];
            rise = current - v[s] > rise ? current - v[s] : rise;
            v[s] = current;
        }
        scale = fabs(v[s]) > scale ? fabs(v[s]) : scale;
    }
    /* A gain that the old scale's margin hid may count under the new. */
    bool shrank = system->margin > 0 && scale < 0.5 * system->scale;
    system->scale = scale;
    return shrank || spreading ? INFINITY : rise;
}

int ql_sweep(struct ql_system *system, double enough, uint64_t most, double seconds)
{
    struct slice slice = {now(), seconds};
    for (uint64_t n = 0; n < most && !slice_over(slice); n++) {
        double rise = sweep(system);
        if (rise <= enough || rise <= 2 * DBL_EPSILON * system->scale)
            return 1;
    }
    return 0;
}
