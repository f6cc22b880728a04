/* The learner for one run at a time, on the scalar backend: the loop's own phases, with the
 * caller in the environment's place. */

INLINE struct context agent_context(const struct ql_job *job, uint64_t run, float *row)
{
    struct specialisation is = {CALLER, features_of(job), job->rule, job->actions, false, ANYTHING,
                                true};
    return context_of(job, is, run, row);
}

/* Chooses in the observation at which the pack stands. */
INLINE uint32_t choose_with(struct context context, struct pack *pack, float explore, uint32_t draw)
{
    pack->explore.all = explore;
    pack->explore_bound.all = explore_bound(explore);
    load_row(context, context.q, false, pack);
    return choose(context, pack, draw).action;
}

INLINE uint32_t first_action(struct context context, struct ql_run *run, float explore)
{
    struct tile_rows tiles;
    struct pack pack = {.tiles = tiled(context) ? ready(&tiles) : NULL};
    load_observation(context, &pack, 0, run);
    return choose_with(context, &pack, explore, draw_word(run->event_random));
}

uint32_t ql_first_action(const struct ql_job *job, struct ql_run *run, float explore,
                         float *scratch)
{
    uint64_t index = number(job, run);
    if (scratch)
        return first_action(agent_context(job, index, scratch), run, explore);
    float row[FIXED_ACTIONS];
    struct specialisation four = {TABLE, ONE_ROW, QL_SARSA, 4, true, 0, false}, six = four;
    six.actions = 6;
    return job->actions == 4 ? first_action(context_of(job, four, index, row), run, explore)
                             : first_action(context_of(job, six, index, row), run, explore);
}

void ql_note_mask(const struct ql_job *job, struct ql_run *run)
{
    struct context context = agent_context(job, number(job, run), NULL);
    struct tile_rows tiles;
    struct pack pack = {.tiles = ready(&tiles)};
    load_observation(context, &pack, 0, run);
    note_mask(context, &pack, 0, mask_of(record_of(job, run)), false);
}

void ql_find_tiles(const struct ql_tiles *tiles, const float *observations, uint64_t count,
                   uint32_t *rows)
{
    for (uint64_t i = 0; i < count; i++)
        find_tiles(tiles, 1, (const floats *)observations + i * tiles->dimensions, 0,
                   (words *)rows + i * tiles->tilings);
}

/* Under tile coding, the variables that `state` points to; else NULL. */
INLINE const float *variables_at(const struct ql_agent *agent, int64_t state)
{
    uint32_t dimensions = agent->job->tiles.dimensions;
    return dimensions ? agent->observations + state * dimensions : NULL;
}

static bool is_state(const struct ql_agent *agent, int64_t state)
{
    uint32_t dimensions = agent->job->tiles.dimensions;
    if (state < 0 || (uint64_t)state >= (dimensions ? agent->count : agent->job->states))
        return false;
    for (uint32_t d = 0; d < dimensions; d++)
        if (isnan(variables_at(agent, state)[d]))
            return false;
    return true;
}

INLINE void place(struct context context, const struct ql_agent *agent, struct pack *pack,
                  int64_t state)
{
    place_lane(context, pack, 0, tiled(context) ? 0 : (uint32_t)state, variables_at(agent, state));
}

static bool is_at(const struct ql_agent *agent, int64_t state)
{
    const struct ql_job *job = agent->job;
    const struct ql_run *run = &job->runs[agent->run];
    if (!job->observation)
        return run->state == state;
    return !memcmp(variables_of(job, run), variables_at(agent, state),
                   job->tiles.dimensions * sizeof(float));
}

int ql_agent_place(struct ql_agent *agent, int64_t state)
{
    const struct ql_job *job = agent->job;
    struct ql_run *run = &job->runs[agent->run];
    if (!is_state(agent, state))
        return QL_BAD_ARGUMENT;
    if (is_at(agent, state))
        return true;
    if (job->observation)
        memcpy(variables_of(job, run), variables_at(agent, state),
               job->tiles.dimensions * sizeof(float));
    else
        run->state = (uint32_t)state;
    return false;
}

/* Returns the first best action that the mask allows where the pack stands, or a refusal. */
INLINE int inspect(struct context context, const struct pack *pack, const uint8_t *mask)
{
    const float *row = tiled(context) ? context.row : context.q + pack->row.all;
    if (tiled(context))
        load_values(context, context.q, false, pack);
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

/* The caller may have written to q since the last call. The arrays behind it follow. */
static void accept_edits_in(struct context context, uint64_t run, uint64_t row)
{
    const struct ql_job *job = context.job;
    uint64_t actions = job->actions, tables = context.table_pair ? 2 : 1;
    float *q = context.q + row, *values = context.table_pair ? context.table_pair + 2 * row : q;
    for (uint64_t a = 0; context.table_pair && a < actions; a++)
        if (q[a] != 0.5f * (values[a] + values[actions + a]))
            values[a] = values[actions + a] = q[a];
    for (uint64_t k = 0; job->residue && k < tables * actions; k++) {
        float *residue = job->residue + tables * (run * cells(job) + row) + k;
        if (fabsf(*residue) > fabsf(values[k]) * 0x1p-23f)
            *residue = 0;
    }
}

INLINE void accept_edits(struct context context, uint64_t run, const struct pack *pack)
{
    if (context.table_pair || context.job->residue)
        for (uint32_t k = 0; k < (tiled(context) ? context.job->tiles.tilings : 1); k++)
            accept_edits_in(context, run, (tiled(context) ? pack->tiles->rows[k] : pack->row).all);
}

int ql_agent_act(struct ql_agent *agent, int64_t state, const uint8_t *mask, int greedy)
{
    const struct ql_job *job = agent->job;
    struct context context = agent_context(job, agent->run, agent->scratch);
    if (!is_state(agent, state))
        return QL_BAD_ARGUMENT;
    struct tile_rows tiles;
    struct pack pack = {.tiles = ready(&tiles)};
    place(context, agent, &pack, state);
    int best = inspect(context, &pack, job->policy ? NULL : mask);
    if (best < 0 || greedy)
        return best;
    if (context.excluded)
        note_mask(context, &pack, 0, mask, false);

    struct ql_run *run = &job->runs[agent->run];
    struct stage stage = {0};
    ql_find_stage(job, run, UINT64_MAX, &stage);
    bool again = run->acted, sarsa = job->rule == QL_SARSA, here = sarsa && is_at(agent, state);
    run->acted = true;
    if (here && !again && run->action != QL_NO_ACTION && (!mask || mask[run->action]))
        return (int)run->action;

    uint32_t *random = run->step_random;
    if (again && !sarsa)
        draw_word(random); /* no update has spent the last draw */
    uint32_t draw = sarsa ? draw_word(run->event_random) : XOSHIRO_OUTPUT(random[0], random[3]);
    if (job->policy)
        return (int)ql_given_action(job, pack.state.all, mask, draw);
    if (job->own_choice) {
        pack.explore.all = stage.explore;
        pack.gamma.all = job->settings[run->setting].gamma;
        struct lane lane = {.run = run, .steps_at_round_0 = run->steps};
        uint32_t own = choose_by_lane(job, &pack, &lane, 1, 1);
        return rule_has_failed(job, agent->run) ? QL_RULE_FAILED : (int)own;
    }
    uint32_t action = choose_with(context, &pack, stage.explore, draw);
    run->action = here ? action : run->action;
    return (int)action;
}

static bool is_past(const struct ql_schedule *schedule, const struct ql_run *run)
{
    return (schedule->by_episodes ? run->episodes : run->steps) >= schedule->known;
}

int ql_agent_update(struct ql_agent *agent, int64_t state, int64_t action, double reward,
                    int64_t next, int terminated, int truncated, const uint8_t *next_mask,
                    int64_t next_action)
{
    struct context context = agent_context(agent->job, agent->run, agent->scratch);
    const struct ql_job *job = agent->job;
    struct ql_run *run = &job->runs[agent->run];
    int64_t actions = context.is.actions;
    if (job->policy)
        action = 0, next_mask = NULL;
    if (!is_state(agent, state) || !is_state(agent, next) || action < 0 || action >= actions ||
        next_action < -1 || next_action >= actions || !(fabs(reward) <= FLT_MAX) ||
        (terminated | truncated) & ~1)
        return QL_BAD_ARGUMENT;
    if (terminated && job->average_reward)
        return QL_MUST_CONTINUE;
    if (!room_left(job, run))
        return QL_NO_ROOM;
    const struct ql_setting *setting = &job->settings[run->setting];
    if (is_past(&setting->alpha, run) || is_past(&setting->explore, run))
        return QL_PAST_SCHEDULE;

    struct tile_rows tiles;
    struct pack pack = {.tiles = ready(&tiles)};
    place(context, agent, &pack, next);
    if (context.excluded && !next_mask && !terminated &&
        memchr(excluded_in(context, &pack, 0), 1, job->actions))
        return QL_NEEDS_MASK;
    int best = terminated ? 0 : inspect(context, &pack, next_mask);
    accept_edits(context, agent->run, &pack);
    struct pack entered = {.row = pack.row};
    place(context, agent, &pack, state);
    accept_edits(context, agent->run, &pack);
    load_values(context, context.q, false, &pack);
    if (best < 0 || !isfinite(context.row[action]))
        return best < 0 ? best : QL_BAD_VALUE;
    pack.value.all = context.row[action];
    if (context.excluded)
        note_mask(context, &entered, 0, next_mask, terminated);

    struct lane lane;
    bool follows_on = ql_agent_place(agent, state);
    load_lane(context, &pack, 0, &lane, run,
              &(struct run_range){.first = agent->run, .stop = UINT64_MAX}, 0);
    if (!follows_on)
        end_episode(context, &pack, 0, run);
    pack.cell.all = pack.row.all + (uint32_t)action;
    pack.reward.all = (float)reward + 0.0f;
    pack.state.all = tiled(context) ? 0 : (uint32_t)next;
    pack.next.all = pack.state.all | (terminated ? QL_TERMINATED : 0);
    pack.action.all = (uint32_t)next_action;
    for (uint32_t d = 0; d < context.job->tiles.dimensions; d++)
        tiles.observation[d].all = variables_at(agent, next)[d];

    advance(&pack);
    observe(context, &pack);
    count_reward(&pack);
    if (update(context, &pack, &lane, 1, 1))
        follow_policy(context, &pack, 0, &lane, 1);
    if (context.is.rule != QL_SARSA)
        pack.action.all = QL_NO_ACTION;
    bool over = check_episode(context, &pack, 0, &lane, 1, truncated);
    store_lane(context, &pack, 0, &lane, 1);
    run->acted = false;
    bool stable = run->steps >= stable_mark(job, run);
    if (records_bins(job))
        ql_record_bin(job, run, lane.stage.bin, stable);
    if (rule_has_failed(job, agent->run))
        return QL_RULE_FAILED;
    int endings = over * QL_EPISODE_OVER + stable * QL_STABLE;
    return isfinite(value_left(context, &pack)) ? endings : QL_OVERFLOW;
}

int ql_agent_replay(struct ql_agent *agent, struct ql_log *log, double seconds)
{
    struct slice slice = {now(), seconds};
    struct ql_agent own = {agent->job, agent->run, agent->scratch, log->observations,
                           2 * log->count};
    for (uint64_t effort = 0, i; (i = log->done) < log->count;) {
        int answer = ql_agent_update(&own, log->state[i], log->action[i], log->reward[i],
                                  log->next[i], log->terminated[i], log->truncated[i],
                                  log->next_mask ? log->next_mask + i * agent->job->actions : NULL,
                                  log->next_action ? log->next_action[i] : -1);
        if (answer < 0)
            return answer;
        log->done++;
        if ((effort += agent->job->step_cost) > 1 << 16) {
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
    struct ql_run *run = &job->runs[agent->run];
    run->episode_start = run->steps;
    run->episode_return = 0;
    run->action = QL_NO_ACTION;
    run->acted = false;
    if (job->traces)
        job->live_traces[agent->run] = 0;
    if (job->pending_steps)
        job->pending_steps[agent->run] = 0;
}

uint32_t ql_agent_restart(struct ql_agent *agent)
{
    const struct ql_job *job = agent->job;
    struct ql_run *run = &job->runs[agent->run];
    ql_agent_end_episode(agent);
    job->open_episode[agent->run] = run->episodes + 1;
    return job->open_seed[agent->run] = draw_word(environment_random(run));
}
