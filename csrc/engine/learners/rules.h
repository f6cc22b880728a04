/* A one-step algorithm is its bootstrap: what it takes the next state to be worth.
 * Sections are those of Sutton and Barto, Reinforcement Learning: An Introduction, 2nd ed. */

/* 6.5: the best action's value. */
INLINE vf bootstrap_max(struct context context, struct pack *pack)
{
    if (reads_policy(context))
        return pack->best.all = gather(context.q, pack->greedy.at);
#if WIDTH > 1
    if (context.is.actions >= 4 && !tiled(context) &&
        !(may(context, CHANGING_MASKS) && context.excluded))
        return gather_max(context.q, pack->row.at, context.is.actions);
#endif
    load_row(context, context.q, false, pack);
    return row_max(context);
}

/* 6.4: the value of the action that will be taken, which a caller may know already. */
INLINE vf bootstrap_sarsa(struct context context, struct pack *pack)
{
    load_row(context, context.q, false, pack);
#if WIDTH == 1
    if (context.is.environment == CALLER && pack->action.all != QL_NO_ACTION)
        return context.row[pack->action.all];
#endif
    struct choice next = choose(context, pack, pack->draw.all);
    pack->action.all = next.action;
    return next.value;
}

/* 6.6: the mean value under the policy. */
INLINE vf bootstrap_expected(struct context context, struct pack *pack)
{
    load_row(context, context.q, false, pack);
    return policy_mean(context, pack);
}

/* 6.7: one of two tables, at random, learns. That one picks the action, and the other values it. */
INLINE vf bootstrap_double(struct context context, struct pack *pack)
{
    struct context evaluator = context;
    evaluator.row += context.is.actions;
    load_row(context, context.table_pair, true, pack);
    load_row(evaluator, context.table_pair + context.is.actions, true, pack);

    vu random = pack->draw.all, second = pack->second.all = negative(random << 31);
    advance(pack);
    EACH_ACTION(a, 0, context.is.actions) {
        vf first = context.row[a];
        context.row[a] = select_f(second, evaluator.row[a], first);
        evaluator.row[a] = select_f(second, first, evaluator.row[a]);
    }
    return pick(context, row_max(context), random, evaluator.row).value;
}

INLINE vf bootstrap(struct context context, struct pack *pack)
{
    switch (context.is.rule) {
    case QL_SARSA:
        return bootstrap_sarsa(context, pack);
    case QL_EXPECTED:
        return bootstrap_expected(context, pack);
    case QL_DOUBLE:
        return bootstrap_double(context, pack);
    default:
        return bootstrap_max(context, pack);
    }
}
