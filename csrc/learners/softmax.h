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

NOINLINE vu exact_softmax_action(vf *row, uint32_t actions, vf best, vf temperature, vu draw)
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

/* Returns 2^x for x <= 0, to within 4e-6 of its size or 1e-9. NaN gives 1e-9 too. */
INLINE vf rough_power_of_two(vf x)
{
    const float rounder = 0x1.8p23f + 127; /* leaves a biased exponent in the last bits */
    x = max_f(x, splat_f(-30));
    vf shifted = x + rounder, r = x - (shifted - rounder), square = r * r, whole;
    vu bits = bits_of(shifted) << 23;
    copy_bytes(&whole, &bits, sizeof whole);
    vf high = (0.2402265f + r * 0.05550411f) + square * (0.009618129f + r * 0.001333356f);
    return whole * ((1 + r * 0.6931472f) + square * high);
}

/* Returns what exact_softmax_action does. Rough weights settle that, unless the draw falls very near
 * the border between two actions. */
INLINE vu softmax_action(vf *row, uint32_t actions, vf best, vf temperature, vu draw)
{
    vf *sums = row + actions + 4, total = splat_f(0), scale = 1.442695f / temperature;
    EACH_ACTION(a, 0, actions)
        sums[a] = total += rough_power_of_two((row[a] - best) * scale);
    vf point = to_float(draw >> 8) * 0x1p-24f * total;
    vf doubt = total * (2e-5f + 3e-7f * (float)actions);
    vu action = splat(0), at_most = splat(0);
    EACH_ACTION(a, 0, actions - 1) {
        action -= above_f(point - doubt, sums[a]);
        at_most -= above_f(point + doubt, sums[a]);
    }
    vu sure = equal(action, at_most) & above_f(total, splat_f(0.5f)) &
              above_f(scale, splat_f(1e-30f)) & above_f(splat_f(1e30f), scale);
    return UNLIKELY(signs(~sure)) ? exact_softmax_action(row, actions, best, temperature, draw) : action;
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
