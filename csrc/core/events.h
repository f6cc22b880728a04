/* What happens to one lane now and then: a run enters or leaves it, an episode ends, or a schedule
 * moves on. Since this is kept out of the vector code, every budget and schedule costs the same. */
#ifndef QL_EVENTS_H
#define QL_EVENTS_H
#include "../environments/environment.h"
#include "../learners/learner.h"

/* A bin's counts are the run's on leaving it, less those on entering it. */
INLINE void enter_stage(const struct context *context, struct pack *pack, int i, struct lane *lane,
                        uint64_t stop)
{
    ql_find_stage(context->job, lane->run, stop, &lane->stage);
    lane->returns = lane->stage.bin->returns;
    lane->truncated = lane->stage.bin->truncated;
    lane->stage.bin->episodes -= lane->run->episodes;
    lane->stage.bin->steps -= lane->run->episode_start;
    pack->alpha.at[i] = lane->stage.alpha;
    pack->explore.at[i] = lane->stage.explore;
    pack->exploring.at[i] = lane->stage.exploring;
    pack->explore_bound.at[i] = explore_bound(lane->stage.explore);
}

INLINE void leave_stage(const struct pack *pack, int i, const struct lane *lane)
{
    struct ql_bin *bin = lane->stage.bin;
    bin->returns = lane->returns;
    bin->truncated = lane->truncated;
    bin->episodes += lane->run->episodes;
    bin->steps += lane->run->episode_start;
    bin->open_return = pack->episode_return[i];
    bin->open_steps = lane->run->steps - lane->run->episode_start;
}

INLINE uint64_t cap_of(const struct context *context, const struct ql_run *run)
{
    bool endless = context->is.environment != QL_TABLE && run->episodes && !run->ended;
    return endless ? context->job->environment.later_cap : context->job->environment.cap;
}

/* Prepares the lane for the steps up to its next event. */
INLINE void make_ready(const struct context *context, struct pack *pack, int i,
                       const struct lane *lane, uint32_t round)
{
    const struct ql_job *job = context->job;
    struct ql_run *run = lane->run;
    uint64_t mark = least(run->episode_start + cap_of(context, run), lane->stage.step_mark);
    if (uses(context, QL_GREEDY))
        mark = least(mark, stable_mark(job, number(job, run)));
    if (may_fill_up(context))
        mark = least(mark, run->steps + room_left(job, run));
    pack->deadline.at[i] = round + (uint32_t)least(mark - run->steps, INT32_MAX);
    if (!takes_turns(context))
        begin_episode(context, pack, i, run, lane->stage.explore);
    prepare_explorer(context, pack, i, run);
    read_lane_greedy(context, pack, i);
    table_prepare(context, pack, i, run);
}

/* Puts a run in a lane, at the observation that it has stored. */
INLINE void load_lane(const struct context *context, struct pack *pack, int i, struct lane *lane,
                      struct ql_run *run, uint64_t stop, uint32_t round)
{
    const struct ql_job *job = context->job;
    uint32_t place = (uint32_t)(number(job, run) - context->first_run);
    lane->run = run;
    if (context->compiled.update == QL_COUNTING)
        lane->model = counts_of(job, number(job, run));
    lane->stage.places[0] = lane->stage.places[1] = lane->stage.places[2] = 0;
    lane->steps_at_round_0 = run->steps - round;
    enter_stage(context, pack, i, lane, stop);

    for (int k = 0; k < 4; k++)
        pack->random[k].at[i] = run->step_random[k];
    pack->draw.at[i] = XOSHIRO_OUTPUT(run->step_random[0], run->step_random[3]);
    pack->base.at[i] = place * cells(job);
    if (may_use(context, QL_GREEDY))
        pack->first_slot.at[i] = place * job->features.slots;
    pack->action.at[i] = run->action;
    pack->rewarded.at[i] = run->rewarded;
    pack->gamma.at[i] = setting_of(job, run)->gamma;
    pack->episode_return[i] = run->episode_return;
    load_environment(context, pack, i, number(job, run));
    load_observation(context, pack, i, run);
}

/* Writes a lane back to its run. The lane can then walk along as a spare one. */
INLINE void store_lane(const struct context *context, struct pack *pack, int i,
                       const struct lane *lane, uint32_t round)
{
    struct ql_run *run = lane->run;
    run->steps = lane->steps_at_round_0 + round;
    leave_stage(pack, i, lane);
    for (int k = 0; k < 4; k++)
        run->step_random[k] = pack->random[k].at[i];
    run->episode_return = pack->episode_return[i];
    store_environment(context, pack, i, number(context->job, run));
    store_observation(context, pack, i, run);
    pack->exploring.at[i] = 0;
    run->action = pack->action.at[i];
    run->rewarded = (pack->rewarded.at[i] << 1) != 0;
    pack->action.at[i] = 0;
    pack->greedy.at[i] = pack->row.at[i]; /* Its last step may have been a restart. */
}

/* Adds each lane's reward to its episode's return. */
INLINE void count_reward(struct pack *pack)
{
    doubles total;
    copy_bytes(&total, pack->episode_return, sizeof total);
    EACH_HALF(h)
        total.half[h] += widen_half(pack->reward.all, h);
    copy_bytes(pack->episode_return, &total, sizeof total);
    pack->rewarded.all |= bits_of(pack->reward.all);
}

INLINE void record_steps(const struct context *context, const struct pack *pack,
                         const struct lane *lanes, unsigned live)
{
    const struct ql_job *job = context->job;
    if (uses(context, QL_COUNTS)) {
        uint64_t *counts = job->recorder.counts + context->first_run * cells(job);
        for (unsigned i = 0; i < live; i++)
            counts[pack->cell.at[i]]++;
    }
    if (uses(context, QL_ACTIONS_BY_BIN | QL_OPTIMAL_BY_BIN))
        for (unsigned i = 0; i < live; i++)
            ql_record_step(job, lanes[i].run, lanes[i].stage.bin,
                           pack->cell.at[i] - pack->base.at[i]);
}

/* Records the table if a bin has just ended. */
INLINE void record_bin(const struct context *context, const struct lane *lane)
{
    const struct ql_job *job = context->job, *first = job - context->player;
    if (uses(context, QL_Q_BY_BIN | QL_ERROR_BY_BIN))
        ql_record_bin(job, lane->run, lane->stage.bin,
                      lane->run->steps >= stable_mark(first, number(job, lane->run)));
}

/* Returns whether the episode is over. If it is, it is counted and the next one is started. */
INLINE bool check_episode(const struct context *context, struct pack *pack, int i,
                          struct lane *lane, uint32_t round, bool truncated)
{
    struct ql_run *run = lane->run;
    run->steps = lane->steps_at_round_0 + round;
    bool terminated = pack->next.at[i] & QL_TERMINATED;
    if (UNLIKELY(!terminated)) {
        if (!truncated && run->steps - run->episode_start < cap_of(context, run))
            return false;
        lane->truncated++;
        truncate_explorer(context, pack, i);
    }
    lane->returns += pack->episode_return[i];
    pack->episode_return[i] = 0;
    if (context->is.environment != QL_TABLE)
        run->ended |= terminated | truncated;
    run->episodes++;
    run->episode_start = run->steps;
    end_episode(context, pack, i, run);
    reset_environment(context, pack, i, run, terminated);
    return true;
}

/* Handles a lane that has terminated or met its deadline. Returns false if its run is finished,
 * has failed, or must wait for room. */
INLINE bool handle_events(const struct context *context, struct pack *pack, int i,
                          struct lane *lane, uint64_t stop, uint32_t round)
{
    const struct ql_job *job = context->job;
    struct ql_run *run = lane->run;
    check_episode(context, pack, i, lane, round, exchanges(context) && pack->truncated.at[i]);
    if (context->is.environment == QL_COMPILED && UNLIKELY(pack->exchange->records[i][QL_FAILURE]))
        return false;
    record_bin(context, lane);
    if (uses(context, QL_GREEDY) && run->steps >= stable_mark(job, number(job, run)))
        return false;
    if (may_fill_up(context) && !room_left(job, run))
        return false;
    if (UNLIKELY(run->steps >= lane->stage.step_mark ||
                 run->episodes >= lane->stage.episode_mark)) {
        if (progress(job, run) >= stop)
            return false;
        leave_stage(pack, i, lane);
        enter_stage(context, pack, i, lane, stop);
    }
    make_ready(context, pack, i, lane, round);
    return true;
}

#endif
