/* The softmax policy: probabilities in proportion to exp(Q / temperature).
 * Masked values are -inf and weigh nothing. */

INLINE doubles weight_of(vf value, doubles best, doubles temperature)
{
    doubles x = widen(value);
    EACH_HALF(h)
        x.half[h] = only_where(HOLDS(x.half[h] != best.half[h]),
                               (x.half[h] - best.half[h]) / temperature.half[h]);
    return exp_of(x);
}

APART vu softmax_action(vf *row, uint32_t actions, vf best, vf temperature, vu draw)
{
    doubles *sums = spare_doubles(row, actions), top = widen(best), scale = widen(temperature);
    doubles total = {0}, action = {0}, one = widen(splat_f(1)), point = fraction(draw);
    for (uint32_t a = 0; a < actions; a++) {
        doubles weight = weight_of(row[a], top, scale);
        EACH_HALF(h)
            sums[a].half[h] = total.half[h] += weight.half[h];
    }
    EACH_HALF(h)
        point.half[h] *= total.half[h];
    for (uint32_t a = 0; a + 1 < actions; a++)
        EACH_HALF(h)
            action.half[h] += only_where(~HOLDS(sums[a].half[h] > point.half[h]), one.half[h]);
    return to_whole(narrow(action.half));
}

APART vf softmax_mean(const vf *row, uint32_t actions, vf best, vf temperature)
{
    doubles top = widen(best), scale = widen(temperature), total = {0}, sum = {0};
    for (uint32_t a = 0; a < actions; a++) {
        doubles weight = weight_of(row[a], top, scale), value = widen(row[a]);
        EACH_HALF(h) {
            total.half[h] += weight.half[h];
            sum.half[h] += only_where(HOLDS(weight.half[h] > 0), weight.half[h] * value.half[h]);
        }
    }
    EACH_HALF(h)
        sum.half[h] /= total.half[h];
    return select_f(above_f(narrow(total.half), splat_f(0)), narrow(sum.half), best);
}
