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
        load_row(bench, bench.q, &pack->row, pack);
        struct choice choice = choose(bench, pack, pack->draw.all);
        action = choice.action;
        pack->value.all = choice.value;
    }
    pack->cell.all = pack->row.all + action;
    return model_row(pack) + action;
}

/* Draws which of the cell's outcomes happens. */
INLINE void sample(const struct ql_model *model, struct pack *pack, vu cell)
{
    if (model->slots == 1) {
        pack->outcome.all = cell;
    } else if (model->slots) {
        vu random = pack->draw.all * FOR_OUTCOME, slot = splat(0);
#pragma GCC unroll 3
        for (uint32_t k = 0; k < QL_MAX_SLOTS - 1; k++)
            if (k < 2 || model->slots > 3)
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
INLINE void move(struct bench bench, struct pack *pack)
{
    vu next = pack->next.all, left = pack->row.all;
    advance(pack);
    next = restarts_at_once(bench.shape) ? if_negative(next, pack->start.all) : next & ~QL_ENDED;
    pack->row.all = pack->base.all + next;
    if (bench.shape.rule == QL_DOUBLE) {
        pack->twin_cell.all = pack->cell.all + left;
        pack->twin_row.all = 2 * pack->row.all;
    }
}

INLINE void earn(struct pack *pack)
{
    add_wide(pack->episode_return, pack->reward.all);
    pack->rewarded.all |= bits_of(pack->reward.all);
}

/* The cell's new value, or its target if ql_learn is to take over.
 * The arithmetic is q_table_update's, operation for operation. */
INLINE vf update(struct bench bench, struct pack *pack)
{
    vu ended = negative(pack->next.all);
    vf ahead = bootstrap(bench, pack);
    /* Zeroing gamma need not wait for the row, but will not do for a mask's -inf. */
    vf target = pack->reward.all + (bench.shape.extras ? pack->gamma.all * unless(ended, ahead)
                                                       : unless(ended, pack->gamma.all) * ahead);
    if (learns_apart(bench))
        return target;

    vf old = bench.shape.rule == QL_SARSA ? gather(bench.q, pack->cell.at) : pack->value.all;
    vf other = old;
    if (bench.shape.rule == QL_DOUBLE) {
        vf first = gather(bench.twins, pack->twin_cell.at);
        vf second = gather(bench.twins + bench.shape.actions, pack->twin_cell.at);
        old = select_f(pack->second.all, second, first);
        other = select_f(pack->second.all, first, second);
    }
    vf value = old + pack->alpha.all * (target - old);
    if (bench.shape.rule == QL_DOUBLE)
        pack->mean.all = 0.5f * (value + other);
    return value;
}

/* Stores what `update` gave, in every lane. Not for jobs that learn apart. */
INLINE void store(struct bench bench, const struct pack *pack, vf value)
{
    if (bench.shape.rule == QL_DOUBLE) {
        words learner = {pack->twin_cell.all + (pack->second.all & bench.shape.actions)};
        scatter(bench.twins, learner.at, value);
        value = pack->mean.all;
    }
    scatter(bench.q, pack->cell.at, value);
}

/* The same for one lane, of any job. */
INLINE void store_lane(struct bench bench, const struct pack *pack, int lane, struct ql_run *run,
                       float value)
{
    bool twins = bench.shape.rule == QL_DOUBLE;
    uint32_t actions = bench.shape.actions, cell = pack->cell.at[lane];
    uint32_t first = pack->twin_cell.at[lane], base = pack->base.at[lane];
    uint32_t learner = twins ? first + (pack->second.at[lane] & actions) : cell;

    if (learns_apart(bench))
        ql_learn(bench.job, run, learner - (twins ? 2 * base : base), pack->alpha.at[lane], value,
                 (struct ql_outcome){pack->next.at[lane], pack->reward.at[lane]});
    else
        (twins ? bench.twins : bench.q)[learner] = value;
    if (twins)
        bench.q[cell] = 0.5f * (bench.twins[first] + bench.twins[first + actions]);
}
