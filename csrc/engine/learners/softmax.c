/* The softmax policy: probabilities in proportion to exp(Q / temperature).
 * Masked values are -inf and weigh nothing. */
#include "../internal.h"

static double weight_of(float value, float best, float temperature)
{
    return value == best ? 1 : ql_exp(((double)value - best) / temperature);
}

uint32_t ql_softmax_action(const float *row, size_t stride, uint32_t actions, float best,
                           float temperature, uint32_t draw)
{
    enum { KEPT = 32 }; /* weights that the second pass need not compute again */
    double kept[KEPT], total = 0;
    for (uint32_t a = 0; a < actions; a++) {
        double weight = weight_of(row[a * stride], best, temperature);
        if (a < KEPT)
            kept[a] = weight;
        total += weight;
    }

    double point = draw * 0x1p-32 * total, sum = 0;
    uint32_t action = 0;
    for (; action + 1 < actions; action++) {
        sum += action < KEPT ? kept[action] : weight_of(row[action * stride], best, temperature);
        if (sum > point)
            break;
    }
    return action;
}

float ql_softmax_mean(const float *row, size_t stride, uint32_t actions, float best,
                      float temperature)
{
    double total = 0, sum = 0;
    for (uint32_t a = 0; a < actions; a++) {
        double weight = weight_of(row[a * stride], best, temperature);
        total += weight;
        if (weight > 0)
            sum += weight * row[a * stride];
    }
    return total > 0 ? (float)(sum / total) : best;
}
