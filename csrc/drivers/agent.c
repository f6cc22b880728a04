/* The driver for a loop of the caller's. It takes the core's step, with the caller's transition as
 * the environment's answer. */
#include "agent.h"

#include <string.h>

#include "calls.h"
#include "clock.h"

#include "../core/single.h"

INLINE struct context agent_context(const struct ql_agent *agent)
{
    struct ql_configuration caller = {QL_CALLER, QL_ALONE, ANY, ANY, ANY, ANY, ALL_OPTIONS};
    return context_of(agent->job, caller, agent->run, agent->scratch);
}

INLINE struct ql_run *run_of(const struct ql_agent *agent)
{
    return &agent->job->learner.runs[agent->run];
}

/* An observation is a state's number, or under tile coding its variables. */
struct observation {
    int64_t state;
    const float *variables;
};

#define NUMBERED(state) ((struct observation){state, NULL})
#define MEASURED(variables) ((struct observation){0, variables})

INLINE uint32_t dimensions_of(const struct ql_agent *agent)
{
    return agent->job->features.tiles.dimensions;
}

static bool is_state(const struct ql_agent *agent, struct observation seen)
{
    for (uint32_t d = 0; d < dimensions_of(agent); d++)
        if (isnan(seen.variables[d]))
            return false;
    return seen.state >= 0 && seen.state < agent->job->features.slots;
}

static bool is_at(const struct ql_agent *agent, struct observation seen)
{
    if (!dimensions_of(agent))
        return run_of(agent)->state == seen.state;
    return !memcmp(variables_of(agent->job, run_of(agent)), seen.variables,
                   dimensions_of(agent) * sizeof(float));
}

static int place_run(const struct ql_agent *agent, struct observation seen)
{
    if (!is_state(agent, seen))
        return QL_BAD_ARGUMENT;
    if (is_at(agent, seen))
        return true;
    run_of(agent)->state = (uint32_t)seen.state;
    for (uint32_t d = 0; d < dimensions_of(agent); d++)
        variables_of(agent->job, run_of(agent))[d] = seen.variables[d];
    return false;
}

/* Returns the first best action that the mask allows where the pack stands, or a refusal. */
INLINE int inspect(const struct context *context, const struct pack *pack, const uint8_t *mask)
{
    const float *row = tiled(context) ? context->row : context->q + pack->row.all;
    if (tiled(context))
        load_values(context, context->q, 1, pack, context->row);
    int best = QL_BAD_VALUE;
    float most = -INFINITY;
    bool any = false;
    for (uint32_t a = 0; a < context->is.actions; a++) {
        if (mask && mask[a] > 1)
            return QL_BAD_ARGUMENT;
        if (mask && !mask[a])
            continue;
        if (!(row[a] < INFINITY))
            return QL_BAD_VALUE;
        any = true;
        best = row[a] > most ? (int)a : best;
        most = row[a] > most ? row[a] : most;
    }
    return any ? best : QL_BAD_ARGUMENT;
}

/* The caller may have written to q since the last call, so the arrays behind it are made to agree.
 * A residue that is larger than its cell's last digit belonged to an older value. */
INLINE void accept_edits(const struct context *context, const struct pack *pack)
{
    const struct ql_learner *learner = &context->job->learner;
    for (uint32_t k = 0; k < slots_per_value(context); k++) {
        uint64_t row = (tiled(context) ? pack->tiles->rows[k] : pack->row).all;
        uint64_t first = context->tables * (context->first_run * cells(context->job) + row);
        if (context->is.target == QL_DOUBLE)
            double_q_accept_edits(context, (uint32_t)row);
        if (uses(context, QL_RESIDUES))
            for (uint64_t c = first; c < first + context->tables * context->is.actions; c++)
                if (fabsf(learner->residue[c]) > fabsf(learner->learning[c]) * 0x1p-23f)
                    learner->residue[c] = 0;
    }
}

INLINE bool rule_has_failed(const struct context *context)
{
    return uses(context, QL_OWN_UPDATE) &&
           rule_record_of(context->job, context->first_run)[QL_FAILURE];
}

static int agent_act(const struct ql_agent *agent, struct observation state, const uint8_t *mask,
                     int greedy)
{
    const struct ql_job *job = agent->job;
    struct context own = agent_context(agent), *context = &own;
    if (!is_state(agent, state))
        return QL_BAD_ARGUMENT;
    struct tile_rows tiles;
    struct pack pack = {.tiles = ready(&tiles)};
    place_lane(context, &pack, 0, (uint32_t)state.state, state.variables);
    int best = inspect(context, &pack, uses(context, QL_PREDICTION) ? NULL : mask);
    if (best < 0 || greedy)
        return best;
    if (uses(context, QL_CHANGING_MASKS))
        note_mask(context, &pack, 0, mask, false);

    struct ql_run *run = run_of(agent);
    struct stage stage = {0};
    ql_find_stage(job, run, UINT64_MAX, &stage);
    bool again = run->acted, sarsa = own.is.target == QL_SARSA, here = sarsa && is_at(agent, state);
    run->acted = true;
    if (here && !again && run->action != QL_NO_ACTION && (!mask || mask[run->action]))
        return (int)run->action;

    uint32_t *random = run->step_random;
    if (again && !sarsa)
        draw_word(random); /* No update has spent the last draw. */
    uint32_t draw = sarsa ? draw_word(run->event_random) : XOSHIRO_OUTPUT(random[0], random[3]);
    if (uses(context, QL_PREDICTION)) {
        uint32_t own_state = state_at(job, agent->run * cells(job) + pack.row.all, pack.state.all);
        return (int)given_action(&job->learner.prediction, own_state, mask, draw);
    }
    if (uses(context, QL_OWN_CHOICE)) {
        pack.explore.all = stage.explore;
        pack.gamma.all = setting_of(job, run)->gamma;
        struct lane lane = {.run = run, .steps_at_round_0 = run->steps};
        uint32_t chosen = choose_by_rule(job, &pack, &lane, 1, 1);
        return rule_has_failed(context) ? QL_RULE_FAILED : (int)chosen;
    }
    uint32_t action = choose_with(context, &pack, run, stage.explore, draw);
    run->action = here ? action : run->action;
    return (int)action;
}

static bool is_past(const struct ql_schedule *schedule, const struct ql_run *run)
{
    return (schedule->by_episodes ? run->episodes : run->steps) >= schedule->known;
}

static int agent_update(const struct ql_agent *agent, struct observation state, int64_t action,
                        double reward, struct observation next, int terminated, int truncated,
                        const uint8_t *next_mask, int64_t next_action)
{
    const struct ql_job *job = agent->job;
    struct context own = agent_context(agent), *context = &own;
    struct ql_run *run = run_of(agent);
    int64_t actions = own.is.actions;
    if (uses(context, QL_PREDICTION))
        action = 0, next_mask = NULL;
    if (!is_state(agent, state) || !is_state(agent, next) || action < 0 || action >= actions ||
        next_action < -1 || next_action >= actions || !(fabs(reward) <= FLT_MAX) ||
        (terminated | truncated) & ~1)
        return QL_BAD_ARGUMENT;
    if (terminated && own.is.update == QL_DIFFERENTIAL)
        return QL_MUST_CONTINUE;
    if (!room_left(job, run))
        return QL_NO_ROOM;
    if (is_past(&setting_of(job, run)->alpha, run) || is_past(&setting_of(job, run)->explore, run))
        return QL_PAST_SCHEDULE;

    struct tile_rows tiles;
    struct exchange exchange;
    struct pack pack = {.tiles = ready(&tiles), .exchange = &exchange};
    place_lane(context, &pack, 0, (uint32_t)next.state, next.variables);
    if (uses(context, QL_CHANGING_MASKS) && !next_mask && !terminated &&
        memchr(excluded_in(context, &pack, 0), 1, own.is.actions))
        return QL_NEEDS_MASK;
    int best = terminated ? 0 : inspect(context, &pack, next_mask);
    accept_edits(context, &pack);
    place_lane(context, &pack, 0, (uint32_t)state.state, state.variables);
    accept_edits(context, &pack);
    load_values(context, own.q, 1, &pack, own.row);
    if (best < 0 || !isfinite(own.row[action]))
        return best < 0 ? best : QL_BAD_VALUE;

    struct lane lane;
    bool follows_on = place_run(agent, state);
    pack.value.all = own.row[action];
    load_lane(context, &pack, 0, &lane, run, UINT64_MAX, 0);
    if (!follows_on)
        end_episode(context, &pack, 0, run);
    prepare_explorer(context, &pack, 0, run);
    pack.cell.all = pack.row.all + (uint32_t)action;
    pack.action.all = (uint32_t)next_action;
    exchange.rewards[0].all = (float)reward;
    exchange.next.all = (uint32_t)next.state | (terminated ? QL_TERMINATED : 0);
    exchange.masks[0] = next_mask;
    for (uint32_t d = 0; d < dimensions_of(agent); d++)
        tiles.observation[d].all = next.variables[d];

    step(context, NULL, &pack, &lane, 1, 1);
    if (own.is.target != QL_SARSA)
        pack.action.all = QL_NO_ACTION;
    bool over = check_episode(context, &pack, 0, &lane, 1, truncated);
    store_lane(context, &pack, 0, &lane, 1);
    record_bin(context, &lane);
    run->acted = false;
    if (rule_has_failed(context))
        return QL_RULE_FAILED;
    int endings = over * QL_EPISODE_OVER + (run->steps >= stable_mark(job, agent->run)) * QL_STABLE;
    return isfinite(value_left(context, &pack)) ? endings : QL_OVERFLOW;
}

INLINE int leave(struct ql_agent *agent, int answer)
{
    __atomic_store_n(&agent->busy, false, __ATOMIC_RELEASE);
    return answer;
}

INLINE bool enter(struct ql_agent *agent)
{
    if (__atomic_exchange_n(&agent->busy, true, __ATOMIC_SEQ_CST))
        return false;
    return !__atomic_load_n(&agent->paused, __ATOMIC_SEQ_CST) || leave(agent, false);
}

void ql_agent_pause(struct ql_agent *agent, int paused)
{
    __atomic_store_n(&agent->paused, paused != 0, __ATOMIC_SEQ_CST);
    while (paused && __atomic_load_n(&agent->busy, __ATOMIC_SEQ_CST))
        continue;
}

/* Defines the entry points for one type of observation. */
#define ENTRY_POINTS(suffix, type, OBSERVED)                                                       \
    int ql_agent_act##suffix(struct ql_agent *agent, type state, const uint8_t *mask, int greedy)  \
    {                                                                                              \
        return enter(agent) ? leave(agent, agent_act(agent, OBSERVED(state), mask, greedy))        \
                            : QL_BUSY;                                                             \
    }                                                                                              \
    int ql_agent_update##suffix(struct ql_agent *agent, type state, int64_t action, double reward, \
                                type next, int terminated, int truncated,                          \
                                const uint8_t *next_mask, int64_t next_action)                     \
    {                                                                                              \
        if (!enter(agent))                                                                         \
            return QL_BUSY;                                                                        \
        return leave(agent, agent_update(agent, OBSERVED(state), action, reward, OBSERVED(next),   \
                                         terminated, truncated, next_mask, next_action));          \
    }                                                                                              \
    int ql_agent_place##suffix(struct ql_agent *agent, type state)                                 \
    {                                                                                              \
        return place_run(agent, OBSERVED(state));                                                  \
    }

ENTRY_POINTS(, int64_t, NUMBERED)
ENTRY_POINTS(_at, const void *, MEASURED)

INLINE struct observation logged(const struct ql_agent *agent, const void *column, uint64_t i)
{
    return dimensions_of(agent) ? MEASURED((const float *)column + i * dimensions_of(agent))
                                : NUMBERED(((const int32_t *)column)[i]);
}

int ql_agent_replay(struct ql_agent *agent, struct ql_log *log, double seconds)
{
    struct slice slice = {now(), seconds};
    for (uint64_t effort = 0, i; (i = log->done) < log->count;) {
        uint64_t mask = i * agent->job->configuration.actions;
        int answer = agent_update(agent, logged(agent, log->state, i), log->action[i],
                                  log->reward[i], logged(agent, log->next, i), log->terminated[i],
                                  log->truncated[i], log->next_mask ? log->next_mask + mask : NULL,
                                  log->next_action ? log->next_action[i] : -1);
        if (answer < 0)
            return answer;
        log->done++;
        if ((effort += log->step_cost) > 1 << 16) {
            if (slice_over(slice))
                break;
            effort = 0;
        }
    }
    return 0;
}

void ql_agent_end_episode(struct ql_agent *agent)
{
    const struct ql_job *job = agent->job;
    struct ql_run *run = run_of(agent);
    run->episode_start = run->steps;
    run->episode_return = 0;
    run->action = QL_NO_ACTION;
    run->acted = false;
    if (job->configuration.update == QL_TRACES)
        job->learner.eligibility.live_traces[agent->run] = 0;
    if (job->configuration.update == QL_RETURNS)
        job->learner.returns.pending_steps[agent->run] = 0;
}

uint32_t ql_agent_restart(struct ql_agent *agent)
{
    ql_agent_end_episode(agent);
    agent->open_episode[agent->run] = run_of(agent)->episodes + 1;
    return agent->open_seed[agent->run] = draw_word(environment_random(run_of(agent)));
}
