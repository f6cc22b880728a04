/* The loops that are compiled, and the choice among them: a job takes the first that covers it.
 * Each line trades build time for speed, and none changes a result. */

enum { ANY = -1, PLAIN_GAME = POLICY | EVALUATION, ONE_STEP_OFF = SOFTMAX | LANE_UPDATES };

#define PLAIN(loop, rule) loop(TABLE, ONE_ROW, rule, 4, 0) loop(TABLE, ONE_ROW, rule, 6, 0)

#if WIDTH == 1
#define SCALAR_ONLY(loop) \
    loop(TURNS, ONE_ROW, ANY, ANY, ANYTHING) loop(TURNS, TILES, ANY, ANY, ANYTHING)
#else
#define SCALAR_ONLY(loop)
#endif

/* environment, features, rule, actions, needs */
#define TABLE_LOOPS(loop)                            \
    PLAIN(loop, QL_MAX)                              \
    PLAIN(loop, QL_SARSA)                            \
    PLAIN(loop, QL_EXPECTED)                         \
    PLAIN(loop, QL_DOUBLE)                           \
    loop(TABLE, ONE_ROW, QL_MAX, 6, MASKS)           \
    loop(TABLE, ONE_ROW, QL_MAX, 2, 0)               \
    loop(TABLE, ONE_ROW, QL_MAX, 3, 0)               \
    loop(TABLE, ONE_ROW, QL_MAX, 5, 0)               \
    loop(TABLE, ONE_ROW, QL_MAX, 4, ONE_STEP_OFF)    \
    loop(TABLE, ONE_ROW, QL_MAX, ANY, 0)             \
    loop(TABLE, ONE_ROW, QL_MAX, ANY, POLICY)        \
    loop(TABLE, ONE_ROW, ANY, ANY, MASKS)            \
    loop(TABLE, ONE_ROW, ANY, ANY, LANE_UPDATES)     \
    loop(TABLE, ONE_ROW, ANY, ANY, ANYTHING)

#define OTHER_LOOPS(loop)                            \
    loop(COMPILED, ONE_ROW, QL_MAX, 2, 0)            \
    loop(COMPILED, ONE_ROW, QL_MAX, 4, 0)            \
    loop(COMPILED, ONE_ROW, ANY, ANY, 0)             \
    loop(COMPILED, ONE_ROW, ANY, ANY, ANYTHING)      \
    loop(COMPILED, TILES, QL_SARSA, 3, 0)            \
    loop(COMPILED, TILES, ANY, ANY, 0)               \
    loop(COMPILED, TILES, ANY, ANY, ANYTHING)        \
    loop(REPEATED, ONE_ROW, QL_MAX, ANY, PLAIN_GAME) \
    loop(REPEATED, ONE_ROW, ANY, ANY, ANYTHING)      \
    SCALAR_ONLY(loop)

/* A backend that names another as OTHERWISE leaves all but tables to that one. */
#ifdef OTHERWISE
#define EACH_LOOP(loop) TABLE_LOOPS(loop)
#else
#define EACH_LOOP(loop) TABLE_LOOPS(loop) OTHER_LOOPS(loop)
#endif

#define LOOP_NAME(environment, features, rule, actions, needs) \
    train_##environment##_##features##_##rule##_##actions##_##needs

/* A row of fixed width lies on the stack, where the compiler can keep it in registers. */
#define DEFINE_LOOP(environment, features, rule_, actions_, needs)                       \
    static void LOOP_NAME(environment, features, rule_, actions_, needs)(                \
        const struct ql_job *job, struct run_range range, vf *row)                       \
    {                                                                                    \
        vf fixed[SCRATCH(FIXED_ACTIONS)];                                                 \
        enum { AGENTS = IS_GAME(environment) ? QL_MAX_AGENTS : 1 };                      \
        struct pack packs[AGENTS * PACKS] = {0};                                         \
        struct lane lanes[AGENTS * LANES];                                               \
        struct tile_rows tiles[features == TILES ? AGENTS * PACKS : 1];                  \
        struct specialisation is = {environment,                                         \
                                    features,                                            \
                                    (int)rule_ == ANY ? job->rule : (enum ql_rule)rule_, \
                                    actions_ == ANY ? job->actions : (uint32_t)actions_, \
                                    actions_ != ANY,                                     \
                                    needs,                                               \
                                    (int)rule_ == ANY};                                  \
        train_range(job, range, is, actions_ == ANY ? row : fixed, packs, lanes, tiles); \
    }
#define LIST_LOOP(...) {__VA_ARGS__, LOOP_NAME(__VA_ARGS__)},

EACH_LOOP(DEFINE_LOOP)

static const struct loop {
    enum environment environment;
    enum features features;
    int rule, actions;
    unsigned needs;
    void (*train)(const struct ql_job *, struct run_range, vf *);
} LOOPS[] = {EACH_LOOP(LIST_LOOP)};

static enum environment environment_of(const struct ql_job *job)
{
    return job->moves ? TURNS : job->game.payoffs ? REPEATED : job->advance ? COMPILED : TABLE;
}

static bool covers(const struct loop *loop, const struct ql_job *job)
{
    unsigned needs = (job->masked ? MASKS : 0u) | (job->excluded ? CHANGING_MASKS : 0u) |
                     (job->table.noise ? NOISE : 0u) | (job->softmax ? SOFTMAX : 0u) |
                     (job->by_lane || job->residue ? LANE_UPDATES : 0u) |
                     (job->first_best || job->goals ? EVALUATION : 0u) |
                     (job->best_actions ? POLICY : 0u) |
                     (job->counterfactual ? COUNTERFACTUAL : 0u) |
                     (job->counts || records_steps(job) || records_bins(job) ? RECORDS : 0u) |
                     (job->policy ? PREDICTION : 0u) | (job->rule == QL_OWN ? OWN_RULE : 0u) |
                     (job->problem_index ? OWN_PROBLEMS : 0u);
    return loop->environment == environment_of(job) && loop->features == features_of(job) &&
           (loop->rule == ANY || loop->rule == (int)job->rule) &&
           (loop->actions == ANY || loop->actions == (int)job->actions) && !(needs & ~loop->needs);
}

bool TRAIN(const struct ql_job *job, struct run_range range)
{
#ifdef OTHERWISE
    if (environment_of(job) != TABLE)
        return OTHERWISE(job, range);
#endif
    const struct loop *loop = LOOPS;
    for (uint32_t k = 0; k == 0 || k < job->agents;) {
        bool fits = covers(loop, &job[k]);
        k = fits ? k + 1 : 0;
        loop += !fits;
    }
    size_t rows = SCRATCH(job->actions), traces = 0;
#if WIDTH > 1
    traces = update_of(job, range.queue) == DENSE_TRACES ? PACKS * dense_room(job) : 0;
#endif
    char *block = malloc((rows + traces) * sizeof(vf) + 63); /* Windows has no aligned_alloc */
    if (!block)
        return false;
    vf *row = (vf *)(void *)(block + -(uintptr_t)block % 64);
    range.room = (float *)(row + rows);
    loop->train(job, range, row);
    free(block);
    return true;
}
