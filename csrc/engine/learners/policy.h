/* Rows of values, and the choice of an action from them. bench.row[a] is action a of each lane. */

struct choice {
    vu action;
    vf value;
};

/* Loads each lane's row from `table`, with -inf for the actions masked in its state. */
INLINE void load_row(struct bench bench, const float *table, const words *index,
                     const struct pack *pack)
{
    uint32_t actions = bench.shape.actions;
    if (WIDTH == 1 || actions < 4) {
        EACH_ACTION(a, 0, actions)
            bench.row[a] = gather(table + a, index->at);
    } else {
        for (uint32_t a = 0; a + 4 < actions; a += 4)
            gather4(bench.row + a, table + a, index->at);
        /* The last four may overlap those before, so that nothing is read past the row. */
        gather4(bench.row + actions - 4, table + actions - 4, index->at);
    }

    const float *ceiling = bench.job->model.ceiling;
    words state = {model_row(pack)};
    if (bench.shape.extras && ceiling)
        for (uint32_t a = 0; a < actions; a++)
            bench.row[a] = min_f(bench.row[a], gather(ceiling + a, state.at));
}

INLINE vu allowed(struct bench bench, uint32_t a)
{
    return bench.shape.extras ? above_f(bench.row[a], splat_f(-INFINITY)) : splat(~0u);
}

INLINE vf row_max(struct bench bench)
{
    /* Two chains halve the wait. */
    uint32_t actions = bench.shape.actions;
    vf chain[2] = {bench.row[0], bench.row[actions - 1]};
    EACH_ACTION(a, 1, actions - 1)
        if (2 * a < actions)
            chain[0] = max_f(chain[0], bench.row[a]);
        else
            chain[1] = max_f(chain[1], bench.row[a]);
    return max_f(chain[0], chain[1]);
}

INLINE vu candidate(struct bench bench, uint32_t a, vf bar)
{
    return at_least_f(bench.row[a], bar) & allowed(bench, a);
}

/* Maps a draw evenly onto 0 to count - 1. For most rows 24 bits do, with no wide product. */
INLINE vu scale(struct bench bench, vu random, vu count)
{
    if (bench.shape.actions < 256)
        return (random >> 8) * count >> 24;
    words draws = {random}, counts = {count};
    for (int lane = 0; lane < WIDTH; lane++)
        draws.at[lane] = scale_word(draws.at[lane], counts.at[lane]);
    return draws.all;
}

/* Picks evenly among the allowed actions worth at least `bar`, and reads off `values`. */
INLINE struct choice pick(struct bench bench, vf bar, vu random, const vf *values)
{
    vu count = splat(0);
    EACH_ACTION(a, 0, bench.shape.actions)
        count -= candidate(bench, a, bar);
    vu rank = scale(bench, random, count);

    /* Counts down from the last action, so even a row of NaN gives a real one. */
    struct choice choice = {splat(bench.shape.actions - 1), values[0]};
    vu passed = splat(0);
    EACH_ACTION(a, 0, bench.shape.actions - 1) {
        passed -= candidate(bench, a, bar);
        vu found = above(passed, rank);
        choice.action += found;
        choice.value = select_f(found, choice.value, values[a + 1]);
    }
    return choice;
}

INLINE struct choice choose(struct bench bench, const struct pack *pack, vu random)
{
    vf best = row_max(bench);
    if (bench.shape.extras && bench.job->softmax) {
        floats top = {best}, value;
        words draws = {random}, action;
        for (int lane = 0; lane < WIDTH; lane++) {
            const float *row = (const float *)bench.row + lane;
            action.at[lane] = ql_softmax_action(row, WIDTH, bench.shape.actions, top.at[lane],
                                                pack->explore.at[lane], draws.at[lane]);
            value.at[lane] = row[action.at[lane] * WIDTH];
        }
        return (struct choice){action.all, value.all};
    }
    vu explores = above(pack->explore_bound.all, random);
#if WIDTH == 1
    if (bench.guesses) {
        vu action = pick_by_guess(bench, pack->row.all, best, ~explores, random * FOR_ACTION);
        return (struct choice){action, bench.q[pack->row.all + action]};
    }
#endif
    return pick(bench, select_f(explores, splat_f(-INFINITY), best), random * FOR_ACTION,
                bench.row);
}

/* The row's mean under the policy that `choose` follows. */
INLINE vf policy_mean(struct bench bench, const struct pack *pack)
{
    floats best = {row_max(bench)};
    if (bench.shape.extras && bench.job->softmax) {
        for (int lane = 0; lane < WIDTH; lane++)
            best.at[lane] = ql_softmax_mean((const float *)bench.row + lane, WIDTH,
                                            bench.shape.actions, best.at[lane],
                                            pack->explore.at[lane]);
        return best.all;
    }
    vf sum = splat_f(0);
    vu count = splat(0);
    EACH_ACTION(a, 0, bench.shape.actions) {
        sum += unless(~allowed(bench, a), bench.row[a]);
        count -= allowed(bench, a);
    }
    return best.all + pack->explore.all * (sum / to_float(count) - best.all);
}
