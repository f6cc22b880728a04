/* The runs in flight. A lane holds one run; a pack holds WIDTH lanes, side by side.
 *
 * A backend defines, before it includes loop.h:
 *   WIDTH, PACKS       lanes in a vector, and vectors in flight
 *   vu, vf             vectors of uint32 and float, on which C's operators work
 *   splat, splat_f     one value in every lane
 *   above, equal, above_f, at_least_f, negative
 *                      comparisons (`above` is signed) that give all ones or zero in a lane
 *   select_f, max_f
 *   vd, vl, HALVES     vectors of double and uint64, and how many hold a value for each lane
 *   HOLDS              makes all ones or zero of a comparison of vd
 *   widen_half, narrow, toward_zero, root
 *                      from vf to vd and back, and a vd's whole part and square root
 *   to_float, to_whole conversions, for values from 0 to 2^31
 *   if_negative        its second argument where its first is negative, else the first
 *   signs              the lanes' top bits, packed
 *   gather, gather4, gather_outcomes, scatter
 *                      a float, four adjacent floats, or an outcome at each lane's index
 *   max_across         the largest of a vector's lanes, in each of them; not for WIDTH 1
 *   gather_max         the largest of four or more floats at each index; not for WIDTH 1
 */
#include <string.h>

#include "doubles.h"
#include "environments/records.h"

enum { LANES = WIDTH * PACKS };
#ifndef OTHERWISE
_Static_assert(WIDTH <= QL_MAX_CALL, "a compiled environment is called for a whole pack");
#endif

#define EACH_ACTION(a, from, to) _Pragma("GCC unroll 6") for (uint32_t a = (from); a < (to); a++)

/* Vector code uses `all`, and code for one run uses `at[lane]`. */
typedef union {
    vu all;
    uint32_t at[WIDTH];
} words;

typedef union {
    vf all;
    float at[WIDTH];
} floats;

/* What a compiled environment reads and writes. Like the next struct it lies outside the pack, so
 * that a pack of one lane can stay in registers. */
struct exchange {
    uint64_t *records[WIDTH];
    words action, next;
    floats reward;
};

struct tile_rows {
    floats observation[QL_MAX_DIMENSIONS];
    words *rows, *left; /* base + a row in each tiling: of this observation, and of the last */
    words action;       /* taken in the last */
    floats weights[QL_MAX_TILINGS]; /* of that action there, before the update */
    words room[2][QL_MAX_TILINGS];
};

INLINE struct tile_rows *ready(struct tile_rows *tiles)
{
    tiles->rows = tiles->room[0];
    tiles->left = tiles->room[1];
    return tiles;
}

struct pack {
    /* The run's. */
    words random[4];
    words draw;     /* the generator's next output */
    words deadline; /* the round after which the lane has an event */
    words rewarded; /* the rewards' bits, or-ed together */
    double episode_return[WIDTH];

    /* The environment's. */
    words state;
    words pair, outcome; /* indices into a table */
    words first_pair;    /* of the run's own problem */
    words start;         /* of the next episode; see restarts_at_once */
    words left;          /* the state, in a repeated game */
    struct exchange *exchange;

    /* The transition, where the parts meet. */
    words cell; /* base + the cell of the state left and the action taken */
    floats reward;
    words next; /* as in struct ql_outcome */
    words row;  /* base + the row of the state entered */
    struct tile_rows *tiles; /* under tile coding; `cell` and `row` are then the first tiling's */

    /* The learner's. */
    words base;   /* where the run's table begins, counted from the range's first */
    words action; /* Sarsa's next */
    words explore_bound;
    floats explore, alpha, gamma;
    words index, planning; /* the run's number, counted from the range's first; its planning steps */
    double power[WIDTH], step_size[WIDTH]; /* where that goes by visits */
    floats value;     /* of the cell, before the update */
    floats bootstrap; /* for ql_learn */

    /* For reading the greedy policy. */
    words first_state; /* as `base`, in states */
    words greedy, greedy_left;  /* base + the greedy cell, in this state and in the one left */
    floats others, others_left; /* as in struct ql_greedy */
    floats best;                /* above `others` only if no action ties with the greedy one */

    /* Double Q's. */
    words pair_row, pair_cell; /* `row` and `cell` in the first table of the pair */
    words second;              /* all ones where the second table learns */
    floats mean;               /* of the two at the cell, after the update */
};

/* What only one lane at a time needs. */
struct lane {
    struct ql_run *run;
    uint64_t steps_at_round_0;
    struct stage stage;
    float *traces, trace_decay; /* where they are dense: see across.h */
};

/* What a job may need beyond a one-step rule under epsilon-greedy. */
enum need {
    MASKS = 1,          /* -inf in the table */
    CHANGING_MASKS = 2, /* job->excluded */
    NOISE = 4,
    SOFTMAX = 8,
    LANE_UPDATES = 16, /* job->by_lane, or residues */
    EVALUATION = 32,   /* job->first_best, goals and squares */
    POLICY = 64,       /* job->best_actions */
    COUNTERFACTUAL = 128,
    RECORDS = 256, /* see recording.c; and UCB, which goes by the counts */
    PREDICTION = 512,
    OWN_RULE = 1024,
    OWN_PROBLEMS = 2048,
    ANYTHING = 4095,
};

enum environment { TABLE, COMPILED, CALLER, REPEATED, TURNS };
#define IS_GAME(environment) ((environment) == REPEATED || (environment) == TURNS)
enum features { ONE_ROW, TILES };

INLINE enum features features_of(const struct ql_job *job)
{
    return job->tiles.tilings ? TILES : ONE_ROW;
}

/* How a vector backend makes the updates that are ql_learn's: see across.h. */
enum update { BY_LANE, RESIDUES, DENSE_TRACES, DYNA };

/* Facts about the job. Where they are constants, the compiler builds a loop for just that case. */
struct specialisation {
    enum environment environment;
    enum features features;
    enum ql_rule rule;
    uint32_t actions;
    bool fixed_width; /* whether `actions` is a constant, up to FIXED_ACTIONS */
    unsigned needs;   /* those left out are promised away; the job may lack the others */
    bool any_rule;    /* whether `rule` is the job's, and so may differ between a game's agents */
};

/* Two rows, four more values, and a row of doubles that is a whole number of GROUPs long. */
#define SCRATCH(actions) (4 * (actions) + 4 + 2 * GROUP)

INLINE doubles *spare_doubles(vf *row, uint32_t actions)
{
    return (doubles *)(row + 2 * actions + 4);
}

/* What all phases of a round work on. */
struct context {
    const struct ql_job *job;
    struct specialisation is;
    float *q, *table_pair; /* of the range's first run */
    uint8_t *excluded;
    vf *row;                 /* room for SCRATCH(actions) values, in each lane */
    struct guesses *guesses; /* see guess.h; or NULL */
    struct ql_greedy *best_actions;
    const struct ql_job *first_job; /* of a game */
    uint64_t first_run;
    uint32_t agents;
    enum update update;
};

INLINE struct context context_of(const struct ql_job *job, struct specialisation is,
                                 uint64_t first, vf *row)
{
    uint64_t share = first * cells(job);
    uint64_t masks = job->tiles.tilings > 1 ? first * 2 * job->actions : share;
    return (struct context){job,
                            is,
                            job->q + share,
                            job->table_pair ? job->table_pair + 2 * share : NULL,
                            job->excluded ? job->excluded + masks : NULL,
                            row,
                            NULL,
                            job->best_actions ? job->best_actions + first * job->states : NULL,
                            job,
                            first,
                            IS_GAME(is.environment) ? job->agents : 1,
                            BY_LANE};
}

#define EACH_AGENT(k, context) for (uint32_t k = 0; k < (context).agents; k++)

/* The context of one of a game's agents; or of the only learner. */
INLINE struct context agent_of(struct context context, uint32_t k)
{
    if (!IS_GAME(context.is.environment))
        return context;
    struct context own = context_of(context.job + k, context.is, context.first_run, context.row);
    own.is.rule = context.is.any_rule ? own.job->rule : context.is.rule;
    own.first_job = context.job;
    return own;
}

/* The commonest questions are macros: each inlined copy of a context slows the build. */
#define may(context, wanted) (((context).is.needs & (wanted)) != 0)
#define tiled(context) ((context).is.features == TILES)

/* Whether updates go through ql_learn. */
#define updates_by_lane(context) \
    (may(context, LANE_UPDATES) && ((context).job->by_lane || (context).job->residue))
#define has_dense_traces(context) \
    (WIDTH > 1 && may(context, LANE_UPDATES) && (context).update == DENSE_TRACES)
#define predicts(context) (may(context, PREDICTION) && (context).job->policy)
#define has_own_rule(context) (may(context, OWN_RULE) && (context).is.rule == QL_OWN)

/* Whether it is a table of 4 or 6 actions, with no further needs. */
INLINE bool is_plain(struct context context)
{
    return context.is.environment == TABLE && context.is.fixed_width && !context.is.needs;
}

/* Moves on to the next draw. It is made ahead of its use, while the processor has time. */
INLINE void advance(struct pack *pack)
{
    words *s = pack->random;
    XOSHIRO_ADVANCE(vu, s[0].all, s[1].all, s[2].all, s[3].all);
    pack->draw.all = XOSHIRO_OUTPUT(s[0].all, s[3].all);
}

INLINE vu bits_of(vf values)
{
    vu bits;
    memcpy(&bits, &values, sizeof bits);
    return bits;
}

/* The values, with zero wherever the mask is set. */
INLINE vf unless(vu mask, vf values)
{
    vu bits = bits_of(values) & ~mask;
    memcpy(&values, &bits, sizeof values);
    return values;
}

/* A draw, read as signed, explores if it is below this. */
INLINE uint32_t explore_bound(float epsilon)
{
    return 0x80000000u + (epsilon < 1 ? (uint32_t)(epsilon * 0x1p32) : UINT32_MAX);
}
