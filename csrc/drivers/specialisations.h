/* The loops that are compiled, and the choice among them: a job takes the first that covers it.
 * Each line trades build time for speed, and none changes a result. */
#include <stdlib.h>

#include "loop.h"
#include "teams.h"

#ifdef __clang__ /* Unrolling is a hint, and it is no error if Clang cannot follow one. */
#pragma clang diagnostic ignored "-Wpass-failed"
#endif

enum {
    QL_ANY = ANY,
    NONE = 0,
    ALL = ALL_OPTIONS,
    MASKS = QL_FIXED_MASKS,
    GREEDY = QL_GREEDY,
    METHODS = QL_RESIDUES | QL_VISITS | QL_ACCUMULATING | QL_DUTCH | QL_FIRST_VISIT,
    SOFTMAX = METHODS | QL_SOFTMAX,
    EXPLORER = QL_EXPLORER,
    EXPLORING = QL_EXPLORER | QL_FIXED_MASKS | QL_CHANGING_MASKS,
    RETURNS = QL_FIRST_VISIT,
    PREDICTION = QL_PREDICTION | QL_ERROR_BY_BIN,
    UCB = QL_UCB | QL_COUNTS,
    RULE = QL_OWN_UPDATE,
    TURNS = TURNS_IN_LANES,
    MOVES = TURNS_IN_LANES & ~QL_GREEDY,
    TIES = QL_FIRST_BEST,
    GAME = QL_GREEDY | QL_FIRST_BEST,
    EVERY = GAME | QL_COUNTERFACTUAL
};

#define PLAIN(loop, target)                              \
    loop(TABLE, ALONE, DENSE, target, ONE_STEP, 4, NONE) \
    loop(TABLE, ALONE, DENSE, target, ONE_STEP, 6, NONE)

/* The columns are the fields of struct ql_configuration. */
#define TABLE_LOOPS(loop)                                       \
    PLAIN(loop, MAX)                                            \
    PLAIN(loop, SARSA)                                          \
    PLAIN(loop, EXPECTED)                                       \
    PLAIN(loop, DOUBLE)                                         \
    loop(TABLE, ALONE, DENSE, MAX, ONE_STEP, 6, MASKS)          \
    loop(TABLE, ALONE, DENSE, MAX, ONE_STEP, 2, NONE)           \
    loop(TABLE, ALONE, DENSE, MAX, ONE_STEP, 3, NONE)           \
    loop(TABLE, ALONE, DENSE, MAX, ONE_STEP, 5, NONE)           \
    loop(TABLE, ALONE, DENSE, MAX, COUNTING, ANY, EXPLORING)    \
    loop(TABLE, ALONE, DENSE, ANY, RETURNS, ANY, RETURNS)       \
    loop(TABLE, ALONE, DENSE, MAX, DIFFERENTIAL, ANY, NONE)     \
    loop(TABLE, ALONE, DENSE, MAX, ANY, 4, SOFTMAX)             \
    loop(TABLE, ALONE, DENSE, MAX, ONE_STEP, ANY, NONE)         \
    loop(TABLE, ALONE, DENSE, MAX, ONE_STEP, ANY, GREEDY)       \
    loop(TABLE, ALONE, DENSE, ANY, ONE_STEP, ANY, MASKS)        \
    loop(TABLE, ALONE, DENSE, MAX, ONE_STEP, 4, EXPLORER)       \
    loop(TABLE, ALONE, DENSE, MAX, ONE_STEP, ANY, EXPLORING)    \
    loop(TABLE, ALONE, DENSE, MAX, ONE_STEP, 1, PREDICTION)     \
    loop(TABLE, ALONE, DENSE, MAX, ONE_STEP, ANY, UCB)          \
    loop(TABLE, ALONE, DENSE, MAX, ONE_STEP, ANY, RULE)         \
    loop(TABLE, ALONE, DENSE, ANY, ANY, ANY, METHODS)           \
    loop(TABLE, ALONE, DENSE, ANY, ANY, ANY, ALL)

#define OTHER_LOOPS(loop)                                       \
    loop(COMPILED, ALONE, DENSE, MAX, ONE_STEP, 2, NONE)        \
    loop(COMPILED, ALONE, DENSE, MAX, ONE_STEP, 4, NONE)        \
    loop(COMPILED, ALONE, DENSE, MAX, ONE_STEP, ANY, GREEDY)    \
    loop(COMPILED, ALONE, DENSE, ANY, ONE_STEP, ANY, NONE)      \
    loop(COMPILED, ALONE, DENSE, MAX, COUNTING, ANY, EXPLORING) \
    loop(COMPILED, ALONE, DENSE, MAX, ANY, ANY, EXPLORING)      \
    loop(COMPILED, ALONE, DENSE, ANY, ANY, ANY, ALL)            \
    loop(COMPILED, ALONE, TILES, SARSA, ONE_STEP, 3, NONE)      \
    loop(COMPILED, ALONE, TILES, ANY, ONE_STEP, ANY, NONE)      \
    loop(COMPILED, ALONE, TILES, ANY, ANY, ANY, ALL)            \
    loop(REPEATED, TOGETHER, DENSE, MAX, ONE_STEP, ANY, GAME)   \
    loop(REPEATED, TOGETHER, DENSE, MAX, ONE_STEP, ANY, EVERY)  \
    loop(REPEATED, TOGETHER, DENSE, ANY, ANY, ANY, ALL)         \
    loop(STAGED, TOGETHER, DENSE, MAX, ONE_STEP, ANY, GAME)     \
    loop(STAGED, TOGETHER, DENSE, ANY, ANY, ANY, ALL)           \
    loop(STAGED, IN_TURN, DENSE, MAX, ONE_STEP, 7, MOVES)       \
    loop(STAGED, IN_TURN, DENSE, MAX, ONE_STEP, ANY, TURNS)

/* One lane gains most by a fixed number of actions, so it has these for the default methods. */
#define DEFAULTS(loop, actions)                                       \
    loop(TABLE, ALONE, DENSE, MAX, COUNTING, actions, EXPLORER)       \
    loop(COMPILED, ALONE, DENSE, MAX, COUNTING, actions, EXPLORER)    \
    loop(COMPILED, ALONE, TILES, MAX, ONE_STEP, actions, NONE)

#define TEAM_LOOPS(loop)                                   \
    loop(CROWD, ALONE, DENSE, MAX, ONE_STEP, 2, TIES)      \
    loop(CROWD, ALONE, DENSE, MAX, ONE_STEP, 3, TIES)      \
    loop(CROWD, ALONE, DENSE, MAX, ONE_STEP, ANY, GAME)    \
    loop(CROWD, ALONE, ANY, ANY, ANY, ANY, ALL)

/* A backend that names another as OTHERWISE leaves all but tables to that one. Players who take
 * turns need one lane, but for the loop above. */
#if defined(OTHERWISE)
#define EACH_LOOP(loop) TABLE_LOOPS(loop)
#elif WIDTH > 1
#define EACH_LOOP(loop) TABLE_LOOPS(loop) OTHER_LOOPS(loop)
#else
#define EACH_LOOP(loop)                                     \
    DEFAULTS(loop, 2) DEFAULTS(loop, 3) DEFAULTS(loop, 4)   \
    TABLE_LOOPS(loop) OTHER_LOOPS(loop)                     \
    loop(COMPILED, IN_TURN, ANY, ANY, ANY, ANY, ALL)        \
    loop(STAGED, IN_TURN, DENSE, ANY, ANY, ANY, ALL)
#endif

#define LOOP_NAME(e, m, f, t, u, a, o) train_##e##_##m##_##f##_##t##_##u##_##a##_##o
#define CONFIGURATION(e, m, f, t, u, a, o) {QL_##e, QL_##m, QL_##f, QL_##t, QL_##u, a, o}

/* A row of fixed width lies on the stack, where the compiler can keep it in registers. */
#define DEFINE_LOOP(e, m, f, t, u, a, o)                                                      \
    static void LOOP_NAME(e, m, f, t, u, a, o)(const struct ql_job *job, struct claim claim,  \
                                               vf *row, float *room)                          \
    {                                                                                         \
        enum { AGENTS = QL_##m == QL_ALONE ? 1 : QL_MAX_AGENTS };                             \
        struct ql_configuration compiled = CONFIGURATION(e, m, f, t, u, a, o);                \
        vf fixed[SCRATCH(a == ANY ? 0 : a)];                                                 \
        struct pack packs[AGENTS * PACKS] = {0};                                              \
        struct lane lanes[AGENTS * LANES];                                                    \
        struct tile_rows tiles[(int)QL_##f == QL_DENSE ? 1 : AGENTS * PACKS];                 \
        train_claimed(job, claim, compiled, a == ANY ? row : fixed, room, packs, lanes, tiles); \
    }
#define LIST_LOOP(...) {CONFIGURATION(__VA_ARGS__), #__VA_ARGS__, LOOP_NAME(__VA_ARGS__)},

EACH_LOOP(DEFINE_LOOP)

static const struct loop {
    struct ql_configuration compiled;
    const char *name;
    void (*train)(const struct ql_job *, struct claim, vf *, float *);
} LOOPS[] = {EACH_LOOP(LIST_LOOP)};

static bool covers(struct ql_configuration loop, const struct ql_job *job, uint32_t jobs)
{
    bool covered = true;
    for (uint32_t k = 0; k < jobs; k++) {
        struct ql_configuration own = job[k].configuration;
#define FITS(field) (loop.field == ANY || loop.field == own.field)
        covered &= FITS(environment) && FITS(movers) && FITS(features) && FITS(target) &&
                   FITS(update) && FITS(actions) && !(own.options & ~loop.options);
    }
    return covered;
}

bool TRAIN(const struct ql_job *job, struct claim claim)
{
#ifdef OTHERWISE
    if (job->configuration.environment != QL_TABLE)
        return OTHERWISE(job, claim);
#else
    _Static_assert(WIDTH <= QL_MAX_CALL, "a compiled environment is called for a whole pack");
#endif
    const struct loop *loop = LOOPS;
    while (!covers(loop->compiled, job, job->environment.players))
        loop++;
    __atomic_store_n(&claim.queue->loop, loop->name, __ATOMIC_RELAXED);

    size_t rows = SCRATCH(job->configuration.actions), room = shortcut_room(job);
    char *block = malloc((rows + room) * sizeof(vf) + 63); /* Windows has no aligned_alloc. */
    if (!block)
        return false;
    vf *row = (vf *)(void *)(block + -(uintptr_t)block % 64);
    loop->train(job, claim, row, (float *)(row + rows));
    free(block);
    return true;
}

#ifdef TEAM
#define DEFINE_TEAM(e, m, f, t, u, a, o)                                                         \
    static void LOOP_NAME(e, m, f, t, u, a, o)(struct team *team, struct sitting *sitting,       \
                                               enum phase phase)                                 \
    {                                                                                            \
        struct ql_configuration compiled = CONFIGURATION(e, m, f, t, u, a, o);                   \
        vf fixed[SCRATCH(a == ANY ? 0 : a)];                                                    \
        work_as_team(team, sitting, phase, compiled, a == ANY ? team->row : fixed);              \
    }

TEAM_LOOPS(DEFINE_TEAM)

struct team_code TEAM(const struct ql_job *job)
{
    static const struct team_loop {
        struct ql_configuration compiled;
        const char *name;
        void (*work)(struct team *, struct sitting *, enum phase);
    } loops[] = {TEAM_LOOPS(LIST_LOOP)};
    const struct team_loop *loop = loops;
    while (!covers(loop->compiled, job, 1))
        loop++;
    return (struct team_code){loop->work, loop->name, WIDTH, LANES,
                              sizeof(struct pack), sizeof(struct lane), sizeof(struct tile_rows),
                              sizeof(struct exchange), SCRATCH(job->configuration.actions) * sizeof(vf)};
}
#endif
