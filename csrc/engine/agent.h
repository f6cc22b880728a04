/* The learner for one run at a time, on the scalar backend: the loop's own phases, with the
 * caller in the environment's place. */

INLINE struct context agent_context(const struct ql_job *job, uint64_t run, float *row)
{
    struct specialisation is = {CALLER, job->rule, job->actions, false, ANYTHING};
    return context_of(job, is, run, row);
}

INLINE uint32_t choose_in(struct context context, uint32_t state, float explore, uint32_t draw)
{
    struct pack pack = {
        .state = {state}, .explore = {explore}, .explore_bound = {explore_bound(explore)}};
    observe_lane(context, &pack, 0);
    load_row(context, context.q, &pack.row, &pack);
    return choose(context, &pack, draw).action;
}

uint32_t ql_first_action(const struct ql_job *job, struct ql_run *run, uint32_t state,
                         float explore, float *scratch)
{
    uint64_t index = number(job, run);
    uint32_t draw = draw_word(run->event_random);
    if (scratch)
        return choose_in(agent_context(job, index, scratch), state, explore, draw);
    float row[FIXED_ACTIONS];
    struct specialisation four = {TABLE, QL_SARSA, 4, true, 0}, six = {TABLE, QL_SARSA, 6, true, 0};
    return job->actions == 4 ? choose_in(context_of(job, four, index, row), state, explore, draw)
                             : choose_in(context_of(job, six, index, row), state, explore, draw);
}

/* Returns the first best action that the mask allows in a state, or a refusal. */
static int inspect(struct context context, int64_t state, const uint8_t *mask)
{
    const float *row = context.q + state * context.is.actions;
    int best = QL_BAD_VALUE;
    float most = -INFINITY;
    bool any = false;
    for (uint32_t a = 0; a < context.is.actions; a++) {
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

static void note_mask(struct context context, int64_t state, const uint8_t *mask)
{
    if (context.excluded)
        for (uint32_t a = 0; a < context.is.actions; a++)
            context.excluded[state * context.is.actions + a] = mask && !mask[a];
}

/* The caller may have written to q since the last call. The arrays behind it follow. */
static void accept_edits(struct context context, uint64_t run, int64_t state)
{
    const struct ql_job *job = context.job;
    int64_t actions = job->actions, tables = context.table_pair ? 2 : 1;
    float *q = context.q + state * actions;
    float *values = context.table_pair ? context.table_pair + 2 * state * actions : q;
    for (int64_t a = 0; context.table_pair && a < actions; a++)
        if (q[a] != 0.5f * (values[a] + values[actions + a]))
            values[a] = values[actions + a] = q[a];
    for (int64_t k = 0; job->residue && k < tables * actions; k++) {
        float *residue = job->residue + tables * ((int64_t)run * cells(job) + state * actions) + k;
        if (fabsf(*residue) > fabsf(values[k]) * 0x1p-23f)
            *residue = 0;
    }
}

static int agent_act(struct ql_agent *agent, int64_t state, const uint8_t *mask, int greedy)
{
    const struct ql_job *job = agent->job;
    struct context context = agent_context(job, agent->run, agent->scratch);
    if (state < 0 || state >= job->states)
        return QL_BAD_ARGUMENT;
    int best = inspect(context, state, mask);
    if (best < 0 || greedy)
        return best;
    note_mask(context, state, mask);

    struct ql_run *run = &job->runs[agent->run];
    struct stage stage;
    ql_find_stage(job, run, UINT64_MAX, &stage);
    bool again = run->acted;
    run->acted = true;
    if (job->rule != QL_SARSA) {
        uint32_t *random = run->step_random;
        if (again)
            draw_word(random); /* no update has spent the last draw */
        return (int)choose_in(context, (uint32_t)state, stage.explore,
                              XOSHIRO_OUTPUT(random[0], random[3]));
    }

    bool here = run->state == state;
    if (here && !again && run->action != QL_NO_ACTION && (!mask || mask[run->action]))
        return (int)run->action;
    uint32_t action =
        choose_in(context, (uint32_t)state, stage.explore, draw_word(run->event_random));
    run->action = here ? action : run->action;
    return (int)action;
}

static int agent_update(struct ql_agent *agent, int64_t state, int64_t action, double reward,
                        int64_t next, int terminated, int truncated, const uint8_t *next_mask,
                        int64_t next_action)
{
    struct context context = agent_context(agent->job, agent->run, agent->scratch);
    int64_t states = context.job->states, actions = context.is.actions;
    if (state < 0 || state >= states || action < 0 || action >= actions || next < 0 ||
        next >= states || next_action < -1 || next_action >= actions ||
        !(fabs(reward) <= FLT_MAX) || (terminated | truncated) & ~1)
        return QL_BAD_ARGUMENT;
    float *value = context.q + state * actions + action;
    int best = terminated ? 0 : inspect(context, next, next_mask);
    if (best < 0 || !isfinite(*value))
        return best < 0 ? best : QL_BAD_VALUE;
    if (!terminated)
        note_mask(context, next, next_mask);
    accept_edits(context, agent->run, state);
    accept_edits(context, agent->run, next);

    struct pack pack = {0};
    struct lane lane;
    struct ql_run *run = &agent->job->runs[agent->run];
    if (run->state != state) /* then the steps before do not lead up to this one */
        end_episode(context, &pack, 0, run);
    run->state = (uint32_t)state;
    load_lane(context, &pack, 0, &lane, run,
              &(struct run_range){.first = agent->run, .stop = UINT64_MAX}, 0);
    pack.cell.all = pack.row.all + (uint32_t)action;
    pack.value.all = *value;
    pack.reward.all = (float)reward + 0.0f;
    pack.state.all = (uint32_t)next;
    pack.next.all = (uint32_t)next | (terminated ? QL_TERMINATED : 0);
    pack.action.all = (uint32_t)next_action;

    advance(&pack);
    observe(context, &pack);
    count_reward(&pack);
    update(context, &pack, &lane, 1);
    if (context.is.rule != QL_SARSA)
        pack.action.all = QL_NO_ACTION;
    bool over = check_episode(context, &pack, 0, &lane, 1, truncated);
    store_lane(&pack, 0, &lane, 1);
    run->acted = false;
    return isfinite(*value) ? over : QL_OVERFLOW;
}

/* Python lets go of its lock for each call, so two threads could meet here. */
INLINE bool lock(struct ql_agent *agent)
{
    return !__atomic_exchange_n(&agent->busy, 1, __ATOMIC_ACQUIRE);
}

INLINE int unlock(struct ql_agent *agent, int answer)
{
    __atomic_store_n(&agent->busy, 0, __ATOMIC_RELEASE);
    return answer;
}

int ql_agent_act(struct ql_agent *agent, int64_t state, const uint8_t *mask, int greedy)
{
    return lock(agent) ? unlock(agent, agent_act(agent, state, mask, greedy)) : QL_BUSY;
}

int ql_agent_update(struct ql_agent *agent, int64_t state, int64_t action, double reward,
                    int64_t next, int terminated, int truncated, const uint8_t *next_mask,
                    int64_t next_action)
{
    if (!lock(agent))
        return QL_BUSY;
    return unlock(agent, agent_update(agent, state, action, reward, next, terminated, truncated,
                                      next_mask, next_action));
}

int ql_agent_replay(struct ql_agent *agent, struct ql_log *log, double seconds)
{
    if (!lock(agent))
        return QL_BUSY;
    struct slice slice = {now(), seconds};
    for (uint64_t effort = 0, i; (i = log->done) < log->count;) {
        int answer = agent_update(agent, log->state[i], log->action[i], log->reward[i],
                                  log->next[i], log->terminated[i], log->truncated[i],
                                  log->next_mask ? log->next_mask + i * agent->job->actions : NULL,
                                  log->next_action ? log->next_action[i] : -1);
        if (answer < 0)
            return unlock(agent, answer);
        log->done++;
        if ((effort += agent->job->step_cost) > 1 << 16) {
            if (slice_over(slice))
                break;
            effort = 0;
        }
    }
    return unlock(agent, 0);
}

void ql_agent_end_episode(struct ql_agent *agent)
{
    const struct ql_job *job = agent->job;
    struct ql_run *run = &job->runs[agent->run];
    run->episode_start = run->steps;
    run->episode_return = 0;
    run->action = QL_NO_ACTION;
    run->acted = false;
    if (job->traces)
        job->live_traces[agent->run] = 0;
}

uint32_t ql_agent_restart(struct ql_agent *agent)
{
    const struct ql_job *job = agent->job;
    struct ql_run *run = &job->runs[agent->run];
    ql_agent_end_episode(agent);
    job->open_episode[agent->run] = run->episodes + 1;
    return job->open_seed[agent->run] = draw_word(environment_random(run));
}
