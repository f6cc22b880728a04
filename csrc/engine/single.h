/* The loop's phases for one run at a time, on the scalar backend. */

INLINE struct bench bench_of(const struct ql_job *job, uint64_t run, float *row)
{
    uint64_t share = run * job->model.cells;
    return (struct bench){job, {job->rule, job->model.actions, true}, job->q + share,
                          job->twins ? job->twins + 2 * share : NULL, row, NULL};
}

INLINE uint32_t first_action(struct bench bench, struct shape shape, struct ql_run *run,
                             float explore)
{
    struct pack pack = {.row = {run->row},
                        .explore = {explore},
                        .explore_bound = {explore_bound(explore)}};
    bench.shape = shape;
    load_row(bench, bench.q, &pack.row, &pack);
    return choose(bench, &pack, draw_word(run->event_random)).action;
}

uint32_t ql_first_action(const struct ql_job *job, struct ql_run *run, float explore,
                         float *scratch)
{
    float row[FIXED_ACTIONS];
    struct bench bench = bench_of(job, number(job, run), row);
    if (scratch)
        return first_action(bench_of(job, number(job, run), scratch), bench.shape, run, explore);
    return job->model.actions == 4
               ? first_action(bench, (struct shape){QL_SARSA, 4, false}, run, explore)
               : first_action(bench, (struct shape){QL_SARSA, 6, false}, run, explore);
}

uint32_t ql_restart(const struct ql_job *job, uint64_t index)
{
    struct ql_run *run = &job->runs[index];
    run->episode_start = run->steps;
    run->episode_return = 0;
    run->live_traces = 0;
    run->action = QL_NO_ACTION;
    return draw_word(run->event_random);
}

/* Puts a run in a lane of its own. The caller frees the bench's row, which is NULL on failure. */
static struct bench sit_down(const struct ql_job *job, uint64_t run, struct pack *pack,
                             struct seat *seat)
{
    struct bench bench = bench_of(job, run, malloc(2 * job->model.actions * sizeof(float)));
    struct shift shift = {.first = run, .stop = UINT64_MAX};
    if (bench.row)
        admit(bench, pack, 0, seat, &job->runs[run], &shift, 0);
    return bench;
}

int64_t ql_act(const struct ql_job *job, uint64_t run)
{
    struct pack pack = {0};
    struct seat seat;
    struct bench bench = sit_down(job, run, &pack, &seat);
    if (!bench.row)
        return -1;

    pack.action.all = act(bench, &pack) - pack.row.all;
    release(&pack, 0, &seat, 0);
    free(bench.row);
    return seat.run->action;
}

int ql_observe(const struct ql_job *job, uint64_t run, uint32_t next, double reward, int truncated)
{
    struct pack pack = {0};
    struct seat seat;
    struct bench bench = sit_down(job, run, &pack, &seat);
    if (!bench.row)
        return -1;

    pack.cell.all = pack.row.all + pack.action.all;
    pack.value.all = bench.q[pack.cell.all];
    pack.action.all = QL_NO_ACTION;
    pack.next.all = next;
    pack.reward.all = (float)reward + 0.0f;
    move(bench, &pack);
    earn(&pack);
    store_lane(bench, &pack, 0, seat.run, update(bench, &pack));
    check_episode(bench, &pack, 0, &seat, 1, truncated);
    release(&pack, 0, &seat, 1);
    free(bench.row);
    return 0;
}
