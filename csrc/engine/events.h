/* All that happens to one lane now and then: a run enters or leaves, an episode ends, a
 * schedule moves on. Keeping this out of the vector code makes every kind of budget and
 * schedule cost the same. `round` counts the steps that the lanes have taken together. */

INLINE void follow_plan(struct pack *pack, int lane, const struct seat *seat)
{
    pack->alpha.at[lane] = seat->plan.alpha;
    pack->explore.at[lane] = seat->plan.explore;
    pack->explore_bound.at[lane] = explore_bound(seat->plan.explore);
}

INLINE void enter_row(struct pack *pack, int lane, uint32_t row)
{
    pack->row.at[lane] = row;
    pack->table_row.at[lane] = pack->base.at[lane] + row;
}

/* Sets the lane's deadline, and gives Sarsa an action if it has none. */
INLINE void make_ready(struct bench bench, struct pack *pack, int lane, const struct seat *seat,
                       uint32_t round)
{
    struct ql_run *run = seat->run;
    uint64_t mark = least(run->episode_start + bench.job->cap, seat->plan.step_mark);
    pack->deadline.at[lane] = round + (uint32_t)least(mark - run->steps, INT32_MAX);

    if (bench.shape.rule == QL_SARSA && pack->action.at[lane] == QL_NO_ACTION) {
        run->row = pack->row.at[lane];
        pack->action.at[lane] = ql_first_action(bench.job, run, seat->plan.explore,
                                                bench.shape.extras ? (float *)bench.row : NULL);
    }
}

INLINE void admit(struct bench bench, struct pack *pack, int lane, struct seat *seat,
                  struct ql_run *run, const struct shift *shift, uint32_t round)
{
    const struct ql_job *job = bench.job;
    seat->run = run;
    seat->steps_at_round_0 = run->steps - round;
    ql_plan(job, run, shift->stop, &seat->plan);
    follow_plan(pack, lane, seat);

    for (int k = 0; k < 4; k++)
        pack->random[k].at[lane] = run->step_random[k];
    pack->draw.at[lane] = XOSHIRO_OUTPUT(run->step_random[0], run->step_random[3]);
    pack->base.at[lane] = (uint32_t)(number(job, run) - shift->first) * job->model.cells;
    pack->action.at[lane] = run->action;
    pack->rewarded.at[lane] = run->rewarded;
    pack->gamma.at[lane] = job->settings[run->setting].gamma;
    pack->episode_return[lane] = run->episode_return;
    enter_row(pack, lane, run->row);
    make_ready(bench, pack, lane, seat, round);
}

/* Writes a lane back to its run. The lane stays fit to idle along. */
INLINE void release(struct pack *pack, int lane, const struct seat *seat, uint32_t round)
{
    struct ql_run *run = seat->run;
    for (int k = 0; k < 4; k++)
        run->step_random[k] = pack->random[k].at[lane];
    run->steps = seat->steps_at_round_0 + round;
    run->episode_return = pack->episode_return[lane];
    run->row = pack->row.at[lane];
    run->action = pack->action.at[lane];
    run->rewarded = (pack->rewarded.at[lane] << 1) != 0;
    pack->action.at[lane] = 0;
}

/* Books the episode if it is over, and starts the next. */
INLINE void check_episode(struct bench bench, struct pack *pack, int lane, const struct seat *seat,
                          uint32_t round, bool cut_short)
{
    struct ql_run *run = seat->run;
    run->steps = seat->steps_at_round_0 + round;
    uint64_t length = run->steps - run->episode_start;
    bool terminated = pack->next.at[lane] & QL_ENDED;
    if (!terminated && !cut_short && length < bench.job->cap)
        return;

    struct ql_bin *bin = seat->plan.bin;
    bin->returns += pack->episode_return[lane];
    bin->episodes++;
    bin->steps += length;
    bin->truncated += !terminated;

    run->episodes++;
    run->episode_start = run->steps;
    run->live_traces = 0;
    pack->episode_return[lane] = 0;
    if (bench.shape.rule == QL_SARSA)
        pack->action.at[lane] = QL_NO_ACTION;
    enter_row(pack, lane, draw_start(&bench.job->model, run));
}

/* Sees to a lane that terminated or met its deadline. Returns false if its run is finished. */
INLINE bool attend(struct bench bench, struct pack *pack, int lane, struct seat *seat,
                   uint64_t stop, uint32_t round)
{
    struct ql_run *run = seat->run;
    check_episode(bench, pack, lane, seat, round, false);
    if (UNLIKELY(run->steps >= seat->plan.step_mark || run->episodes >= seat->plan.episode_mark)) {
        if (progress(bench.job, run) >= stop)
            return false;
        ql_plan(bench.job, run, stop, &seat->plan);
        follow_plan(pack, lane, seat);
    }
    make_ready(bench, pack, lane, seat, round);
    return true;
}

/* The shift's next run with work to do, or NULL. */
static struct ql_run *next_run(const struct ql_job *job, struct shift *shift)
{
    while (shift->next < shift->end) {
        struct ql_run *run = &job->runs[shift->next++];
        if (progress(job, run) < shift->stop)
            return run;
    }
    return NULL;
}
