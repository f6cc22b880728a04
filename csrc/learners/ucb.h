/* Upper-confidence-bound selection (Sutton and Barto, 2.7), in each state by its own counts. */
#ifndef QL_UCB_H
#define QL_UCB_H
#include "../core/context.h"

/* Returns the action, and the mean value of those that tied with it. `rows` index `counts`. */
NOINLINE struct choice ucb_choice(vf *row, uint32_t actions, const uint64_t *counts,
                               const uint32_t *rows, vf c, vu draw)
{
    doubles *bounds = spare_doubles(row, actions), time = widen(splat_f(1)), one = time;
    for (uint32_t a = 0; a < actions; a++) {
        bounds[a] = gather_counts(counts + a, rows);
        EACH_HALF(h)
            time.half[h] += bounds[a].half[h];
    }
    take_log(&time, 1);
    doubles scale = widen(c), best = widen(splat_f(-INFINITE));
    doubles endless = widen(splat_f(INFINITE));
    for (uint32_t a = 0; a < actions; a++) {
        doubles value = widen(row[a]);
        EACH_HALF(h) {
            vd count = bounds[a].half[h];
            vd bound = value.half[h] + scale.half[h] * root(time.half[h] / count);
            bound = select_d(HOLDS(count > 0), bound, endless.half[h]);
            bound = select_d(HOLDS(value.half[h] > -INFINITE), bound, -endless.half[h]);
            best.half[h] = select_d(HOLDS(bound > best.half[h]), bound, best.half[h]);
            bounds[a].half[h] = bound;
        }
    }

    /* Each bound is replaced by the number of best actions up to its own. */
    doubles ties = ZEROS, sum = ZEROS, action = ZEROS, rank = fraction(draw);
    for (uint32_t a = 0; a < actions; a++)
        EACH_HALF(h) {
            vl tied = HOLDS(bounds[a].half[h] == best.half[h]);
            sum.half[h] += only_where(tied, widen_half(row[a], h));
            bounds[a].half[h] = ties.half[h] += only_where(tied, one.half[h]);
        }
    EACH_HALF(h) {
        rank.half[h] *= ties.half[h];
        sum.half[h] /= ties.half[h];
    }
    for (uint32_t a = 0; a + 1 < actions; a++)
        EACH_HALF(h)
            action.half[h] += only_where(HOLDS(bounds[a].half[h] <= rank.half[h]), one.half[h]);
    struct choice choice = {to_whole(narrow(action.half)), narrow(sum.half)};
    return choice;
}

#endif
