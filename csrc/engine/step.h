/* The phases of one step, for a pack of lanes or for one lane. */

/* Whether updates go through ql_learn. */
INLINE bool learns_apart(struct bench bench)
{
    return bench.shape.extras && (bench.job->residue || bench.job->traces || bench.job->memory);
}

/* Chooses an action and returns its cell within the model. */
INLINE vu act(struct bench bench, struct pack *pack)
{
    vu action = pack->action.all;
    if (bench.shape.rule != QL_SARSA) {
        load_row(bench, bench.q, &pack->table_row, &pack->row);
        struct choice choice = choose(bench, pack, pack->draw.all);
        action = choice.action;
        pack->value.all = choice.value;
    }
    pack->cell.all = pack->table_row.all + action;
    return pack->row.all + action;
}

/* Draws which of the cell's outcomes happens. */
INLINE void sample(const struct ql_model *model, struct pack *pack, vu cell)
{
    if (model->slots == 1) {
        pack->outcome.all = cell;
    } else if (model->slots) {
        vu random = pack->draw.all * FOR_OUTCOME >> 1, slot = splat(0);
        for (int k = 0; k < QL_MAX_SLOTS - 1; k++)
            slot -= above(random, splat((uint32_t)model->slot_bounds[k]));
        pack->outcome.all = cell * model->slots + slot;
    } else {
        words random = {pack->draw.all * FOR_OUTCOME}, cells = {cell};
        for (int lane = 0; lane < WIDTH; lane++) {
            const uint32_t *first = model->first + cells.at[lane];
            pack->outcome.at[lane] =
                first[0] + search(model->bounds + first[0], first[1] - first[0], random.at[lane]);
        }
    }
}

INLINE void add_noise(struct bench bench, struct pack *pack, int lane, struct ql_run *run)
{
    float deviation = bench.job->model.noise[pack->cell.at[lane] - pack->base.at[lane]];
    if (deviation > 0)
        pack->reward.at[lane] += (float)(deviation * ql_normal(run->event_random));
}

/* Enters the next state. */
INLINE void move(struct pack *pack)
{
    pack->row.all = pack->next.all & ~QL_ENDED;
    pack->table_row.all = pack->base.all + pack->row.all;
}

INLINE void earn(struct pack *pack)
{
    add_wide(pack->episode_return, pack->reward.all);
    pack->rewarded.all |= bits_of(pack->reward.all);
}

/* Leaves the cell's new value in pack->value, or the target if ql_learn is to take over.
 * The arithmetic is q_table_update's, operation for operation. */
INLINE void update(struct bench bench, struct pack *pack)
{
    vu ended = negative(pack->next.all);
    vf ahead = bootstrap(bench, pack);
    /* Zeroing gamma need not wait for the row, but will not do for a mask's -inf. */
    vf target = pack->reward.all + (bench.shape.extras ? pack->gamma.all * unless(ended, ahead)
                                                       : unless(ended, pack->gamma.all) * ahead);
    if (learns_apart(bench)) {
        pack->value.all = target;
        return;
    }
    vf old = bench.shape.rule == QL_DOUBLE  ? gather(bench.twins, pack->twin_cell.at)
             : bench.shape.rule == QL_SARSA ? gather(bench.q, pack->cell.at)
                                            : pack->value.all;
    pack->value.all = old + pack->alpha.all * (target - old);
}

INLINE void store(struct bench bench, const struct pack *pack, int lane, struct ql_run *run)
{
    bool twins = bench.shape.rule == QL_DOUBLE;
    uint32_t base = pack->base.at[lane], cell = pack->cell.at[lane];
    uint32_t learning = twins ? pack->twin_cell.at[lane] : cell;

    if (learns_apart(bench))
        ql_learn(bench.job, run, learning - (twins ? 2 * base : base), pack->alpha.at[lane],
                 pack->value.at[lane],
                 (struct ql_outcome){pack->next.at[lane], pack->reward.at[lane]});
    else
        (twins ? bench.twins : bench.q)[learning] = pack->value.at[lane];

    if (twins) {
        const float *first = bench.twins + base + cell;
        bench.q[cell] = 0.5f * first[0] + 0.5f * first[bench.job->model.cells];
    }
}
