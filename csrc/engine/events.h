/* All that happens to one lane now and then: a run enters or leaves, an episode ends, a
 * schedule moves on. Keeping this out of the vector code makes every kind of budget and
 * schedule cost the same. `round` counts the steps that the lanes have taken together. */

/* A bin's counts are the run's on leaving it, less those on entering. */
INLINE void take_plan(struct bench bench, struct pack *pack, int lane, struct seat *seat,
                      uint64_t stop)
{
    ql_plan(bench.job, seat->run, stop, &seat->plan);
    seat->plan.bin->episodes -= seat->run->episodes;
    seat->plan.bin->steps -= seat->run->episode_start;
    pack->alpha.at[lane] = seat->plan.alpha;
    pack->explore.at[lane] = seat->plan.explore;
    pack->explore_bound.at[lane] = explore_bound(seat->plan.explore);
}

INLINE void leave_plan(const struct seat *seat)
{
    seat->plan.bin->episodes += seat->run->episodes;
    seat->plan.bin->steps += seat->run->episode_start;
}

INLINE void enter_row(struct pack *pack, int lane, uint32_t row)
{
    pack->row.at[lane] = pack->base.at[lane] + row;
}

/* Sets the lane's deadline and next start, and gives Sarsa an action if it has none. */
INLINE void make_ready(struct bench bench, struct pack *pack, int lane, const struct seat *seat,
                       uint32_t round)
{
    struct ql_run *run = seat->run;
    uint64_t mark = least(run->episode_start + bench.job->cap, seat->plan.step_mark);
    pack->deadline.at[lane] = round + (uint32_t)least(mark - run->steps, INT32_MAX);

    if (bench.shape.rule == QL_SARSA && pack->action.at[lane] == QL_NO_ACTION) {
        run->row = pack->row.at[lane] - pack->base.at[lane];
        pack->action.at[lane] = ql_first_action(bench.job, run, seat->plan.explore,
                                                bench.shape.extras ? (float *)bench.row : NULL);
    }
    if (restarts_at_once(bench.shape))
        pack->start.at[lane] = peek_start(&bench.job->model, run);
}

INLINE void admit(struct bench bench, struct pack *pack, int lane, struct seat *seat,
                  struct ql_run *run, const struct shift *shift, uint32_t round)
{
    const struct ql_job *job = bench.job;
    seat->run = run;
    seat->steps_at_round_0 = run->steps - round;
    take_plan(bench, pack, lane, seat, shift->stop);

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
    leave_plan(seat);
    for (int k = 0; k < 4; k++)
        run->step_random[k] = pack->random[k].at[lane];
    run->steps = seat->steps_at_round_0 + round;
    run->episode_return = pack->episode_return[lane];
    run->row = pack->row.at[lane] - pack->base.at[lane];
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
    bool terminated = pack->next.at[lane] & QL_ENDED;
    if (UNLIKELY(!terminated)) {
        if (!cut_short && run->steps - run->episode_start < bench.job->cap)
            return;
        seat->plan.bin->truncated++;
    }
    seat->plan.bin->returns += pack->episode_return[lane];
    pack->episode_return[lane] = 0;
    run->episodes++;
    run->episode_start = run->steps;
    if (bench.shape.extras)
        run->live_traces = 0;
    if (bench.shape.rule == QL_SARSA)
        pack->action.at[lane] = QL_NO_ACTION;

    uint32_t start = draw_start(&bench.job->model, run);
    if (!terminated || !restarts_at_once(bench.shape))
        enter_row(pack, lane, start);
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
        leave_plan(seat);
        take_plan(bench, pack, lane, seat, stop);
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
