/* In a repeated game, updates every action as if it had been played against what the others
 * played. All targets come from the table as it was before. Returns what `update` does. */
APART unsigned update_every_action(const struct context *copy, const struct pack *taken,
                                   const words *joint, const struct lane *lanes, unsigned live)
{
    struct context context = *copy;
    context.is = (struct specialisation){
        REPEATED, ONE_ROW, context.is.rule, context.is.actions, false, ANYTHING, true};
    const struct ql_game *game = &context.job->game;
    struct pack pack = *taken;
    vu row = pack.base.all + pack.left.all * context.is.actions;
    vu others = joint->all - joint_share(context, pack.cell.all - row);
    vf *values = context.row + context.is.actions + 4;

    for (uint32_t a = 0; a < game->actions; a++) {
        repeated_step(context, &pack, pack.left.all, &(words){others + a * game->stride});
        observe(context, &pack);
        read_policy(context, &pack);
        pack.cell.all = row + a;
        pack.value.all = gather(context.q, pack.cell.at);
        values[a] = new_value(context, &pack);
    }
    for (uint32_t a = 0; a < game->actions; a++) {
        pack.cell.all = row + a;
        store(context, &pack, lanes, live, (floats){values[a]});
    }
    return (1u << WIDTH) - 1;
}
