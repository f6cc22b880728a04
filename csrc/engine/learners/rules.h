/* A one-step algorithm is its bootstrap: what it takes the next state to be worth.
 * Sections are those of Sutton and Barto, Reinforcement Learning: An Introduction, 2nd ed. */

/* 6.5: the best action's value. */
INLINE vf bootstrap_max(struct bench bench, struct pack *pack)
{
#if WIDTH > 1
    if (!bench.shape.extras)
        return gather_max(bench.q, pack->row.at, bench.shape.actions);
#endif
    load_row(bench, bench.q, &pack->row, pack);
    return row_max(bench);
}

/* 6.4: the value of the action that will be taken. */
INLINE vf bootstrap_sarsa(struct bench bench, struct pack *pack)
{
    load_row(bench, bench.q, &pack->row, pack);
    struct choice next = choose(bench, pack, pack->draw.all);
    pack->action.all = next.action;
    return next.value;
}

/* 6.6: the mean value under the policy. */
INLINE vf bootstrap_expected(struct bench bench, struct pack *pack)
{
    load_row(bench, bench.q, &pack->row, pack);
    return policy_mean(bench, pack);
}

/* 6.7: a coin says which twin learns. That one picks the action, and the other values it. */
INLINE vf bootstrap_double(struct bench bench, struct pack *pack)
{
    struct bench judge = bench;
    judge.row += bench.shape.actions;
    load_row(bench, bench.twins, &pack->twin_row, pack);
    load_row(judge, bench.twins + bench.shape.actions, &pack->twin_row, pack);

    vu random = pack->draw.all, second = pack->second.all = negative(random << 31);
    advance(pack);
    EACH_ACTION(a, 0, bench.shape.actions) {
        vf first = bench.row[a];
        bench.row[a] = select_f(second, judge.row[a], first);
        judge.row[a] = select_f(second, first, judge.row[a]);
    }
    return pick(bench, row_max(bench), random, judge.row).value;
}

INLINE vf bootstrap(struct bench bench, struct pack *pack)
{
    switch (bench.shape.rule) {
    case QL_SARSA:
        return bootstrap_sarsa(bench, pack);
    case QL_EXPECTED:
        return bootstrap_expected(bench, pack);
    case QL_DOUBLE:
        return bootstrap_double(bench, pack);
    default:
        return bootstrap_max(bench, pack);
    }
}
