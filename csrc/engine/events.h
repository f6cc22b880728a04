/* All that happens to one lane now and then: a run enters or leaves, an episode ends, a
 * schedule moves on. Keeping this out of the vector code makes every kind of budget and
 * schedule cost the same. `round` counts the steps that the lanes have taken together. */

/* A bin's counts are the run's on leaving it, less those on entering. */
INLINE void enter_stage(struct context context, struct pack *pack, int i, struct lane *lane,
                        uint64_t stop)
{
    ql_find_stage(context.job, lane->run, stop, &lane->stage);
    lane->stage.bin->episodes -= lane->run->episodes;
    lane->stage.bin->steps -= lane->run->episode_start;
    pack->alpha.at[i] = lane->stage.alpha;
    pack->explore.at[i] = lane->stage.explore;
    pack->explore_bound.at[i] = explore_bound(lane->stage.explore);
}

INLINE void leave_stage(const struct pack *pack, int i, const struct lane *lane)
{
    struct ql_bin *bin = lane->stage.bin;
    bin->episodes += lane->run->episodes;
    bin->steps += lane->run->episode_start;
    bin->open_return = pack->episode_return[i];
    bin->open_steps = lane->run->steps - lane->run->episode_start;
}

INLINE uint64_t cap_of(struct context context, const struct ql_run *run)
{
    bool endless = context.is.environment != TABLE && run->episodes && !run->ended;
    return endless ? context.job->later_cap : context.job->cap;
}

/* Readies the lane for the steps up to its next event. */
INLINE void make_ready(struct context context, struct pack *pack, int i, const struct lane *lane,
                       uint32_t round)
{
    struct ql_run *run = lane->run;
    uint64_t mark = least(run->episode_start + cap_of(context, run), lane->stage.step_mark);
    if (may(context, POLICY))
        mark = least(mark, stable_mark(context.job, run));
    if (updates_by_lane(context))
        mark = least(mark, run->steps + room_left(context.job, run));
    pack->deadline.at[i] = round + (uint32_t)least(mark - run->steps, INT32_MAX);
    if (context.is.environment != TURNS)
        begin_episode(context, pack, i, run, lane->stage.explore);
    read_lane_policy(context, pack, i);
    table_prepare(context, pack, i, run);
}

INLINE void load_lane(struct context context, struct pack *pack, int i, struct lane *lane,
                      struct ql_run *run, const struct run_range *range, uint32_t round)
{
    const struct ql_job *job = context.job;
    lane->run = run;
    lane->stage.places[0] = lane->stage.places[1] = 0;
    lane->steps_at_round_0 = run->steps - round;
    enter_stage(context, pack, i, lane, range->stop);

    for (int k = 0; k < 4; k++)
        pack->random[k].at[i] = run->step_random[k];
    pack->draw.at[i] = XOSHIRO_OUTPUT(run->step_random[0], run->step_random[3]);
    pack->base.at[i] = (uint32_t)(number(job, run) - range->first) * cells(job);
    if (may(context, POLICY))
        pack->first_state.at[i] = (uint32_t)(number(job, run) - range->first) * job->states;
    if (may(context, OWN_PROBLEMS) && job->problem_index)
        pack->first_pair.at[i] =
            job->problem_index[number(job, run)] * job->states * choices(context);
    pack->action.at[i] = run->action;
    pack->rewarded.at[i] = run->rewarded;
    pack->gamma.at[i] = job->settings[run->setting].gamma;
    pack->episode_return[i] = run->episode_return;
#if WIDTH > 1
    if (updates_by_lane(context)) {
        pack->index.at[i] = (uint32_t)(number(job, run) - range->first);
        pack->planning.at[i] = job->settings[run->setting].planning;
        pack->power[i] = job->settings[run->setting].power;
    }
    if (has_dense_traces(context)) {
        lane->trace_decay = pack->gamma.at[i] * job->settings[run->setting].trace_decay;
        spread_traces(job, number(job, run), lane->traces);
    }
#endif
    if (context.is.environment == COMPILED)
        pack->exchange->records[i] = record_of(job, run);
    load_observation(context, pack, i, run);
}

/* Writes a lane back to its run. The lane stays fit to idle along. */
INLINE void store_lane(struct context context, struct pack *pack, int i, const struct lane *lane,
                       uint32_t round)
{
    struct ql_run *run = lane->run;
    run->steps = lane->steps_at_round_0 + round;
    leave_stage(pack, i, lane);
    for (int k = 0; k < 4; k++)
        run->step_random[k] = pack->random[k].at[i];
    run->episode_return = pack->episode_return[i];
    store_observation(context, pack, i, run);
#if WIDTH > 1
    if (has_dense_traces(context))
        list_traces(context.job, number(context.job, run), lane->traces);
#endif
    run->action = pack->action.at[i];
    run->rewarded = (pack->rewarded.at[i] << 1) != 0;
    pack->action.at[i] = 0;
    pack->greedy.at[i] = pack->row.at[i]; /* its last step may have been a restart */
}

/* Adds each lane's reward to its episode's return. */
INLINE void count_reward(struct pack *pack)
{
    doubles total;
    memcpy(&total, pack->episode_return, sizeof total);
    EACH_HALF(h)
        total.half[h] += widen_half(pack->reward.all, h);
    memcpy(pack->episode_return, &total, sizeof total);
    pack->rewarded.all |= bits_of(pack->reward.all);
}

/* Returns whether the episode is over. If so, it is counted and the next is started. */
INLINE bool check_episode(struct context context, struct pack *pack, int i,
                          const struct lane *lane, uint32_t round, bool truncated)
{
    const struct ql_job *job = context.job;
    struct ql_run *run = lane->run;
    run->steps = lane->steps_at_round_0 + round;
    bool terminated = pack->next.at[i] & QL_TERMINATED;
    if (UNLIKELY(!terminated)) {
        if (!truncated && run->steps - run->episode_start < cap_of(context, run))
            return false;
        lane->stage.bin->truncated++;
    } else if (may(context, EVALUATION) && job->is_goal) {
        job->goals[number(job, run)] += job->is_goal[pack->next.at[i] & ~QL_TERMINATED];
    }
    if (may(context, EVALUATION) && job->squares)
        job->squares[number(job, run)] += pack->episode_return[i] * pack->episode_return[i];
    lane->stage.bin->returns += pack->episode_return[i];
    pack->episode_return[i] = 0;
    if (context.is.environment != TABLE)
        run->ended |= terminated | truncated;
    run->episodes++;
    run->episode_start = run->steps;
    end_episode(context, pack, i, run);

    if (context.is.environment == TABLE || context.is.environment == REPEATED)
        table_reset(context, pack, i, run, terminated);
    else if (context.is.environment == COMPILED)
        compiled_reset(context, pack, i, run);
    else if (context.is.environment == TURNS)
        players_reset(context, pack, i, run);
    return true;
}

/* For a lane that terminated or met its deadline. Returns false if its run is finished, or must
 * wait for room. */
INLINE bool handle_events(struct context context, struct pack *pack, int i, struct lane *lane,
                          uint64_t stop, uint32_t round)
{
    struct ql_run *run = lane->run;
    check_episode(context, pack, i, lane, round, false);
    bool compiled = context.is.environment == COMPILED || context.is.environment == TURNS;
    if (compiled && UNLIKELY(has_failed(context.job, run)))
        return false;
    if (may(context, RECORDS) && records_bins(context.job))
        ql_record_bin(context.job, run, lane->stage.bin,
                      run->steps >= stable_mark(context.first_job,
                                                context.first_job->runs + number(context.job, run)));
    if (may(context, POLICY) && run->steps >= stable_mark(context.job, run))
        return false;
    if (updates_by_lane(context) && !room_left(context.job, run))
        return false;
    if (UNLIKELY(run->steps >= lane->stage.step_mark ||
                 run->episodes >= lane->stage.episode_mark)) {
        if (progress(context.job, run) >= stop)
            return false;
        leave_stage(pack, i, lane);
        enter_stage(context, pack, i, lane, stop);
    }
    make_ready(context, pack, i, lane, round);
    return true;
}

/* The next run that can take a step, or NULL. It claims them from the queue a share at a time. */
static struct ql_run *next_run(const struct ql_job *job, struct run_range *range)
{
    struct ql_queue *queue = range->queue;
    for (;;) {
        if (range->next >= range->end) {
            if (__atomic_load_n(&queue->next, __ATOMIC_RELAXED) >= queue->end)
                return NULL;
            range->next = __atomic_fetch_add(&queue->next, queue->share, __ATOMIC_RELAXED);
            range->end = least(range->next + queue->share, queue->end);
            continue;
        }
        struct ql_run *run = &job->runs[queue->runs[range->next++]];
        bool ready = has_work(job, run, range->stop) && !has_failed(job, run);
        for (uint32_t k = 0; k == 0 || k < job->agents; k++)
            ready &= room_left(&job[k], &job[k].runs[number(job, run)]) > 0;
        if (ready)
            return run;
    }
}
