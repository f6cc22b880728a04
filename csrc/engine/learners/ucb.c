/* Upper-confidence-bound selection (Sutton and Barto, 2.7), in each state by its own counts. */
#include "../random.h"

INLINE double bound_of(float value, uint64_t count, double c, double log_time)
{
    if (!(value > -INFINITY))
        return -INFINITY;
    return count ? value + c * sqrt(log_time / (double)count) : INFINITY;
}

uint32_t ql_ucb_action(const float *row, size_t stride, uint32_t actions, const uint64_t *counts,
                       float c, uint32_t draw, float *mean)
{
    double time = 1, best = -INFINITY, sum = 0;
    for (uint32_t a = 0; a < actions; a++)
        time += (double)counts[a];
    double log_time = ql_log(time);

    uint32_t action = 0, ties = 0;
    for (uint32_t a = 0; a < actions; a++) {
        double bound = bound_of(row[a * stride], counts[a], c, log_time);
        if (bound > best)
            best = bound, action = a, ties = 0, sum = 0;
        if (bound == best)
            ties++, sum += row[a * stride];
    }
    *mean = (float)(sum / ties);
    for (uint32_t rank = scale_word(draw, ties); rank && action + 1 < actions;) {
        action++;
        rank -= bound_of(row[action * stride], counts[action], c, log_time) == best;
    }
    return action;
}
