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

/* Returns ln x for x >= 1, to within 2e-6 plus its rounding. */
INLINE vf rough_log(vf x)
{
    vu twos = (bits_of(x) - 0x3F3504F3u) >> 23, bits = bits_of(x) - (twos << 23);
    vf m; /* from the root of a half to that of 2 */
    copy_bytes(&m, &bits, sizeof m);
    vf z = (m - 1) / (m + 1), square = z * z;
    return to_float(twos) * 0.6931472f + z * (2 + square * (0.6666667f + square * 0.4f));
}

/* Finds ucb_choice's action from a rough range for each bound. Returns false if, in some lane, the
 * highest range overlaps that of an action which does not plainly tie with it. */
INLINE bool rough_ucb_action(vf *row, uint32_t actions, const uint64_t *counts, const uint32_t *rows,
                             vf c, vu draw, vu *action)
{
    vf *highs = row + actions + 4, *tries = highs + actions, time = splat_f(1);
    EACH_ACTION(a, 0, actions) {
        doubles count = gather_counts(counts + a, rows);
        time += tries[a] = narrow(count.half);
    }
    vf log_time = rough_log(time) + 1e-30f, bar = splat_f(-INFINITE), value = bar, tried = bar;
    float doubt = 1e-5f + 1e-7f * (float)actions;
    EACH_ACTION(a, 0, actions) {
        vu masked = ~above_f(row[a], splat_f(-INFINITE));
        vf bonus = unless(masked, c * root_f(log_time / tries[a]));
        vf slack = unless(masked, max_f(row[a], -row[a]) * 3e-7f + 1e-30f);
        highs[a] = (row[a] + slack) + bonus * (1 + doubt);
        bar = max_f(bar, (row[a] - slack) + bonus * (1 - doubt));
    }
    vu ties = splat(0), unlike = splat(0), passed = splat(0);
    *action = splat(0);
    EACH_ACTION(a, 0, actions) {
        vu leads = ~above_f(bar, highs[a]);
        ties -= leads;
        *action |= leads & a;
    }
    vu usable = above_f(c, splat_f(0)) & above_f(splat_f(1e30f), c);
    if (!signs(~(equal(ties, splat(1)) & usable)))
        return true;

    /* Actions tie if they have one value and one count, or if none has been tried. */
    vu rank = scale_small(draw, ties);
    *action = splat(0);
    EACH_ACTION(a, 0, actions) {
        vu leads = ~above_f(bar, highs[a]), first = leads & equal(passed, splat(0));
        vf own = unless(equal(bits_of(tries[a]), splat(0)) & above_f(row[a], splat_f(-INFINITE)), row[a]);
        value = select_f(first, own, value), tried = select_f(first, tries[a], tried);
        unlike |= leads & ~(equal(bits_of(own), bits_of(value)) & equal(bits_of(tries[a]), bits_of(tried)));
        passed -= leads;
        *action -= ~above(passed, rank);
    }
    usable &= above(ties, splat(0)) & above(splat(1 << 16), ties) & above_f(splat_f(0x1p24f), tried);
    return !signs(unlike | ~usable);
}

#endif
