/* What all phases of a step work on: the job, and what the compiler knows of it. */
#ifndef QL_CONTEXT_H
#define QL_CONTEXT_H
#include "lanes.h"
#include "quads.h"

/* A loop is compiled for a configuration in which some fields may be ANY. Its options are those
 * that are compiled in, and a job may use any subset of them. */
enum { ANY = 0, ALL_OPTIONS = 2 * QL_EXPLORER - 1 };

enum { FIXED_ACTIONS = 6 }; /* the most actions that a lone learner's loop is compiled for */

/* A row's scratch holds two rows, four more values, and whole GROUPs of doubles for a row. */
#define SCRATCH(actions) (4 * (actions) + 4 + 2 * GROUP)

INLINE doubles *spare_doubles(vf *row, uint32_t actions)
{
    return (doubles *)(row + 2 * actions + 4);
}

struct context {
    const struct ql_job *job;
    struct ql_configuration compiled; /* the loop's, which is all constants */
    struct ql_configuration is;       /* the job's, with those constants filled in */
    uint64_t first_run;               /* Tables lie within 32-bit reach of this run's. */
    float *q, *learning;              /* of that run, as are the next two */
    uint8_t *excluded;
    struct ql_greedy *best_actions;
    vf *row; /* room for SCRATCH(actions) values in each lane */
    uint32_t agents, tables, tilings;
    uint32_t player; /* The first player's job is job - player. */
    int shortcut; /* the driver's own; see driver.h */
};

#define uses(context, option) (((context)->is.options & (option)) != 0)
#define tiled(context) ((context)->is.features == QL_TILES)
#define keeps_greedy(context) ((context)->is.environment == QL_REPEATED || uses(context, QL_GREEDY))
#define takes_turns(context) ((context)->is.movers == QL_IN_TURN)

/* A loop may make the number of tilings a constant. A kernel for one job has it as one. */
#ifdef QL_ONE_RUN
#define slots_per_value(context) (tiled(context) ? TILINGS_OF((context)->job->features.tiles) : 1)
#define EACH_TILING(k, context) UNROLL_ALL for (uint32_t k = 0; k < slots_per_value(context); k++)
#else
#define slots_per_value(context) (tiled(context) ? (context)->tilings : 1)
#define EACH_TILING(k, context) \
    UNROLL(8) for (uint32_t k = 0, tilings = (context)->tilings; k < tilings; k++)
#endif

/* For work that does no harm where it is not needed, and costs less than asking. */
#define may_use(context, option) (((context)->compiled.options & (option)) != 0)

/* Whether the updates go through ql_learn, one lane at a time. */
#define updates_by_lane(context) \
    ((context)->is.update != QL_ONE_STEP || uses(context, QL_RESIDUES | QL_JOURNAL))
#define may_update_by_lane(context) ((context)->compiled.update != QL_ONE_STEP)

/* Whether the environment answers through a struct exchange, and whether anything may fill up. */
#define exchanges(context)                                                              \
    ((context)->is.environment == QL_COMPILED || (context)->is.environment == QL_CALLER || \
     (context)->is.environment == QL_CROWD)
#define may_fill_up(context) \
    (updates_by_lane(context) || (exchanges(context) && is_sparse((context)->job)))

/* One lane reads a row in quads, unless the row has a fixed width and can lie in registers. A quad's
 * load must wait for a fresh store into it, which under tiles only Sarsa can afford. */
#if WIDTH == 1 && !defined(QL_NO_VECTORS)
#define ONE_LANE_QUADS
#define in_quads(context) \
    ((context)->compiled.actions == ANY || (tiled(context) && (context)->compiled.target == QL_SARSA))
#endif

/* Whether the loop is for a table with a fixed number of actions, and no options. */
#define is_plain(context)                                                         \
    ((context)->is.environment == QL_TABLE && (context)->compiled.actions != ANY && \
     !(context)->compiled.options)

INLINE struct context context_of(const struct ql_job *job, struct ql_configuration compiled,
                                 uint64_t first_run, vf *row)
{
    const struct ql_configuration *own = &job->configuration;
    const struct ql_learner *learner = &job->learner;
    struct context context;
    context.job = job;
    context.compiled = compiled;
#define FILL_IN(field) context.is.field = compiled.field != ANY ? compiled.field : own->field
    FILL_IN(environment), FILL_IN(movers), FILL_IN(features);
    FILL_IN(target), FILL_IN(update), FILL_IN(actions);
    context.is.options = compiled.options & own->options;

    uint64_t cell = first_run * cells(job), slot = first_run * job->features.slots;
    uint64_t mask = tiled(&context) && tilings_of(job) > 1 ? first_run * 2 * own->actions : cell;
    context.first_run = first_run;
    context.q = learner->q + cell;
    context.tables = tables_of(context.is);
    context.learning = learner->learning + context.tables * cell;
    context.excluded = uses(&context, QL_CHANGING_MASKS) ? learner->excluded + mask : NULL;
    context.best_actions = keeps_greedy(&context) ? learner->best_actions + slot : NULL;
    context.row = row;
    context.agents = context.is.movers == QL_ALONE ? 1 : PLAYERS_OF(job);
    context.tilings = tiled(&context) ? TILINGS_OF(job->features.tiles) : 1;
    context.player = 0;
    context.shortcut = 0;
    return context;
}

/* Returns the context of agent k, given the first agent's. */
INLINE struct context agent_of(const struct context *first, uint32_t k)
{
    if (first->is.movers == QL_ALONE)
        return *first;
    struct context own = context_of(first->job + k, first->compiled, first->first_run, first->row);
    own.player = k;
    return own;
}

#define EACH_AGENT(k, context) UNROLL_ALL for (uint32_t k = 0; k < (context)->agents; k++)

#endif
