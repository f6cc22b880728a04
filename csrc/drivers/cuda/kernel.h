/* The GPU's driver. A thread takes one run at a time from a queue, and sees a job of that one run.
 *
 * qlearn_c/engine/cuda/source.py defines what is particular to the job:
 *   COMPILED           the loop's configuration
 *   AGENTS, ACTIONS, QL_MAX_TILINGS, QL_MAX_DIMENSIONS
 *                      the job's own numbers of those
 *   IN_GLOBAL          whether the tables stay in global memory
 *   EACH_CONSTANT      the fields of the jobs that the compiler may take as constants
 *   EACH_HELD          the small arrays that a thread holds in its registers while it has the run
 *   EACH_SHARED        the tables that it keeps in shared memory for that time
 *   EACH_GLOBAL        the arrays that stay in global memory
 *   AXES, THRESHOLDS   the arrays of its tiles, if it has any
 *   BUILT_IN           the environment's function, if it has one */
#define QL_NO_VECTORS
#define QL_ONE_RUN
#define PLAYERS_OF(job) AGENTS
#define TILINGS_OF(tiles) QL_MAX_TILINGS
#define DIMENSIONS_OF(tiles) QL_MAX_DIMENSIONS
#define SPARES_STORES IN_GLOBAL
#define FETCH_ROW(row) (IN_GLOBAL ? prefetch(row), prefetch((row) + ACTIONS - 1) : (void)0)
#include "prelude.h"

#include "launch.h"

#include "../../core/single.h"

#include "../../core/maths.c"
#include "../../core/recorder.c"
#include "../../core/stage.c"
#include "../../learners/counting.c"
#include "../../learners/dyna.c"
#include "../../learners/n_step.c"
#include "../../learners/sweeping.c"
#include "../../learners/traces.c"
#include "../../learners/update.c"

#include "../../environments/built_in/trigonometry.h"
/* The build puts the built-in environments here, each under #ifdef WITH_name. */

INLINE void call_environment(uint64_t, uint32_t count, uint32_t stride, uint64_t **records,
                             const uint32_t *actions, float *rewards, uint32_t *next,
                             float *observation)
{
#ifdef BUILT_IN
    BUILT_IN(count, stride, records, actions, rewards, next, observation);
#endif
}

/* A user's code is compiled for the CPU alone, so no job here has a rule. */
INLINE uint32_t call_rule(uint64_t, uint64_t *, float *, float *, uint32_t, uint32_t)
{
    return QL_NO_ACTION;
}

EXPORTED uint32_t ql_first_action(const struct ql_job *job, struct ql_run *run, float explore,
                                  float *)
{
    const struct ql_configuration compiled = COMPILED;
    float row[SCRATCH(ACTIONS)] __attribute__((aligned(16)));
    return first_action(job, compiled, run, explore, row);
}

#include "greedy.h"

enum { ROW_ALIGNMENT = ACTIONS % 4 == 0 ? 16 : ACTIONS % 2 == 0 ? 8 : 4 };

#ifdef AXES
static const struct ql_axis axes[] = {AXES};
static const uint32_t thresholds[] = {THRESHOLDS};
#endif

#define ASSUME_ALIGNED(field, n) field = (decltype(field))__builtin_assume_aligned(field, n)

struct residents {
    struct ql_resident agent[AGENTS];
};

INLINE void copy_words(void *to, const void *from, uint64_t bytes)
{
#pragma unroll 4
    for (uint32_t k = 0; k < (uint32_t)bytes / 4; k++)
        ((uint32_t *)to)[k] = ((const uint32_t *)from)[k];
}

/* Each array is given as its agent, its field, its number and its type. */
#define ROW_BYTES(k, n) given.agent[k].row_bytes[n]
#define ROW(k, field, n, type) \
    ((type *)((uint8_t *)given.agent[k].job.field + index * ROW_BYTES(k, n)))
#define SET_CONSTANT(k, field, value) job[k].field = value;
#define POINT_GLOBAL(k, field, n, type) job[k].field = ROW(k, field, n, type);

#define DECLARE_HELD(k, field, n, type, count) \
    type held_##k##_##n[count];                \
    job[k].field = held_##k##_##n;
#define LOAD_HELD(k, field, n, type, count) \
    UNROLL(count) for (int i = 0; i < count; i++) held_##k##_##n[i] = ROW(k, field, n, type)[i];
#define STORE_HELD(k, field, n, type, count) \
    UNROLL(count) for (int i = 0; i < count; i++) ROW(k, field, n, type)[i] = held_##k##_##n[i];

#define POINT_SHARED(k, field, n, type)                        \
    job[k].field = (type *)__builtin_assume_aligned(room, 16); \
    room += (ROW_BYTES(k, n) + 15) / 16 * 16;
#define LOAD_SHARED(k, field, n, type) \
    copy_words(job[k].field, ROW(k, field, n, type), ROW_BYTES(k, n));
#define STORE_SHARED(k, field, n, type) \
    copy_words(ROW(k, field, n, type), job[k].field, ROW_BYTES(k, n));

INLINE void play(const struct residents &given, uint64_t index, struct ql_greedy_play *totals)
{
    const struct ql_configuration compiled = COMPILED;
    struct ql_job job[AGENTS] = {given.agent->job};
    struct pack pack = ZEROS;
    struct tile_rows tiles;
    struct exchange exchange;
    float row[SCRATCH(ACTIONS)] __attribute__((aligned(16)));
    EACH_CONSTANT(SET_CONSTANT) EACH_HELD(DECLARE_HELD) EACH_HELD(LOAD_HELD)
    EACH_SHARED(POINT_GLOBAL) EACH_GLOBAL(POINT_GLOBAL)
    pack.tiles = ready(&tiles), pack.exchange = &exchange, exchange.observation = tiles.observation;
    struct context context = context_of(job, compiled, 0, row);
    play_greedy(&context, &pack, totals);
}

KERNEL void ql_kernel(ARGUMENT struct residents given, ARGUMENT struct ql_launch launch)
{
#ifdef BUILT_IN
    if (launch.plays) {
        for (uint32_t place; (place = take_next(launch.next)) < launch.count;)
            play(given, launch.runs[place], launch.plays + place);
        return;
    }
#endif
    const struct ql_configuration compiled = COMPILED;
    struct ql_job job[AGENTS];
    struct pack packs[AGENTS] = ZEROS;
    struct lane lanes[AGENTS];
    struct tile_rows tiles;
    struct exchange exchange;
    float row[SCRATCH(ACTIONS)] __attribute__((aligned(16)));
    uint8_t *room = own_shared_memory(launch.shared_bytes);
    UNROLL(AGENTS) for (int k = 0; k < AGENTS; k++)
        job[k] = given.agent[k].job;
    EACH_CONSTANT(SET_CONSTANT) EACH_HELD(DECLARE_HELD) EACH_SHARED(POINT_SHARED)
    if (compiled.features == QL_TILES)
        packs->tiles = ready(&tiles), exchange.observation = tiles.observation;
    packs->exchange = &exchange;

    uint64_t index = 0, began = nanoseconds();
    uint32_t place = 0, round = 0;
    /* No thread leaves before the others of its block, so that they take their steps together. */
    for (bool live = false, more = true; any_in_block(live || more);) {
        bool takes = more && !live && (more = (place = take_next(launch.next)) < launch.count);
        index = takes ? launch.runs[place] : index;
        EACH_GLOBAL(POINT_GLOBAL)
        UNROLL(AGENTS) for (int k = 0; k < AGENTS; k++) {
            uint64_t settings = launch.settings[(uint32_t)index / launch.chunk_size * AGENTS + k];
            job[k].learner.settings = (const struct ql_setting *)settings;
            ASSUME_ALIGNED(job[k].learner.q, ROW_ALIGNMENT);
            ASSUME_ALIGNED(job[k].learner.best_actions, 8);
            ASSUME_ALIGNED(job[k].environment.table.outcomes, 8);
            if (job[k].configuration.target != QL_DOUBLE)
                job[k].learner.learning = job[k].learner.q;
        }
        struct context context = context_of(job, compiled, 0, row);
        if (takes) {
            EACH_HELD(LOAD_HELD) EACH_SHARED(LOAD_SHARED)
            EACH_AGENT(k, &context) {
                struct context own = agent_of(&context, k);
                load_lane(&own, LANE_OF(k, 0), job[k].learner.runs, launch.stop, round);
                make_ready(&own, LANE_OF(k, 0), round);
            }
        }
        bool finished = (live |= takes) &&
                        take_steps(&context, job->environment.table.shared, packs, lanes, 1,
                                   launch.stop, &round, round + launch.rounds_per_look);
        bool late = any_in_block(nanoseconds() - began >= launch.nanoseconds);
        more &= !late;
        if (live && (finished || late)) {
            EACH_AGENT(k, &context) {
                struct context own = agent_of(&context, k);
                store_lane(&own, LANE_OF(k, 0), round);
            }
            EACH_HELD(STORE_HELD) EACH_SHARED(STORE_SHARED)
            launch.reached[place] = finished ? UINT64_MAX : progress(job, job->learner.runs);
            live = false;
        }
    }
}
