/* The softmax policy: probabilities in proportion to exp(Q / temperature).
 * Masked values are -inf and weigh nothing. */
#ifndef QL_SOFTMAX_H
#define QL_SOFTMAX_H
#include "../core/context.h"

/* Returns the weights, which lie in the row's scratch. */
NOINLINE doubles *softmax_weights(vf *row, uint32_t actions, vf best, vf temperature)
{
    doubles *weights = spare_doubles(row, actions), top = widen(best), scale = widen(temperature);
    for (uint32_t first = 0; first < actions; first += GROUP) {
        doubles x[GROUP];
        EACH_CHAIN(k, GROUP) {
            int h = k % HALVES;
            vd value = widen_half(row[least(first + (uint32_t)k / HALVES, actions - 1)], h);
            CHAIN(x, k) =
                only_where(HOLDS(value != top.half[h]), (value - top.half[h]) / scale.half[h]);
        }
        take_exp(x, GROUP);
        EACH_CHAIN(k, GROUP)
            CHAIN(weights + first, k) = CHAIN(x, k);
    }
    return weights;
}

NOINLINE vu softmax_action(vf *row, uint32_t actions, vf best, vf temperature, vu draw)
{
    doubles *sums = softmax_weights(row, actions, best, temperature);
    doubles total = ZEROS, action = ZEROS, one = widen(splat_f(1)), point = fraction(draw);
    for (uint32_t a = 0; a < actions; a++)
        EACH_HALF(h)
            sums[a].half[h] = total.half[h] += sums[a].half[h];
    EACH_HALF(h)
        point.half[h] *= total.half[h];
    for (uint32_t a = 0; a + 1 < actions; a++)
        EACH_HALF(h)
            action.half[h] += only_where(~HOLDS(sums[a].half[h] > point.half[h]), one.half[h]);
    return to_whole(narrow(action.half));
}

NOINLINE vf softmax_mean(vf *row, uint32_t actions, vf best, vf temperature)
{
    doubles *weights = softmax_weights(row, actions, best, temperature), total = ZEROS, sum = ZEROS;
    for (uint32_t a = 0; a < actions; a++)
        EACH_HALF(h) {
            vd weight = weights[a].half[h];
            total.half[h] += weight;
            sum.half[h] += only_where(HOLDS(weight > 0), weight * widen_half(row[a], h));
        }
    EACH_HALF(h)
        sum.half[h] /= total.half[h];
    return select_f(above_f(narrow(total.half), splat_f(0)), narrow(sum.half), best);
}

#endif
