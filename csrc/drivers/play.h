/* The entry points of the driver that plays given policies, and learns nothing.
 *
 * An episode's random numbers depend only on its run's key, its own number and the step, so all
 * policies meet the same ones. Episode e of run r is item r * episodes + e. */
#ifndef QL_PLAY_H
#define QL_PLAY_H
#include "../core/job.h"

#define QL_LANES 8 /* episodes that one thread plays side by side */

/* Returns an action, or -1. `draw` is for a random choice. The mask may be NULL. */
typedef int32_t ql_policy_code(uint64_t *record, uint32_t state, const float *variables,
                               const uint8_t *mask, uint32_t draw, uint32_t player);

/* Of `code`, `chances`, `actions` and `values`, the first that is given chooses. If `actions` gives
 * a masked one, `values` chooses in its place. A row of `chances` may begin with -1 for no choice,
 * or with -2 for that of the other arrays. The arrays have a first axis of runs and members. */
struct ql_policy {
    uint64_t code;
    const float *chances;   /* (states, actions) */
    const int32_t *actions; /* by state, or (horizon, states); -1 where there is none */
    const float *values;    /* (slots, actions) */
    uint32_t slots;         /* It is 1 if all states are alike. */
    uint32_t by_run;        /* 0 if all runs have the first run's arrays */
    uint32_t members;       /* It is 1, unless it has arrays for every player. */
    uint64_t horizon;
    struct ql_tiles tiles;
    struct ql_index index; /* for sparse values */
    const uint8_t *unknown; /* by state: whether the policy was made without knowing it */
};

/* A trace has an entry for each observation. A float for each player's reward follows it, then a
 * uint32_t for each one's action, a float for each variable, and some words of the record. */
struct ql_entry {
    uint64_t step;
    uint32_t next; /* as in struct ql_outcome */
    uint32_t mover;
};

struct ql_match {
    uint32_t kind, together, states, choices; /* `choices` is the number of actions */
    struct ql_environment environment;
    const struct ql_game *games;      /* by player */
    const struct ql_policy *policies; /* by player, or one for all */
    uint32_t policy_stride;           /* 1 or 0 */
    const uint8_t *mask;              /* a table's, by problem or player, and by pair */
    /* In place of a reset, each episode of a game may go on from the first record and these: a
     * table's state, or each player's observation. */
    const uint32_t *first_states;
    const uint64_t *first_record;
    uint32_t dimensions;     /* of the observation's variables, if a policy needs them; or 0 */
    uint32_t key_words;      /* of a packed key, if a policy needs that in their place; or 0 */
    uint32_t plain; /* whether one player has an allowed action in each state, and nothing else */

    const uint64_t *keys; /* by run */
    uint64_t episodes, first_episode;
    uint64_t uncounted; /* the first steps of each episode, whose rewards are left out */
    uint64_t step_cost; /* as in struct ql_queue */
    uint64_t next, end, claim; /* the items that are left, and how many a thread takes at a time */

    double *returns;   /* (items, players) */
    uint64_t *lengths; /* by item */
    uint32_t *last;    /* by item: its last `next` */
};

struct ql_episode {
    uint64_t item, run, stream, step;
    uint32_t state, first_pair;
    const int32_t *actions;
    double earned;
};

/* What one thread keeps from one call to the next. */
struct ql_lanes {
    uint32_t width, live;
    uint64_t next, end; /* the items that it has claimed */
    struct ql_episode episodes[QL_LANES];
    uint64_t *records[QL_LANES];
    /* These are by lane; or in a game, which has one lane, by player. `columns` is their length. */
    uint32_t columns, *actions, *seen;
    float *rewards, *variables; /* the latter (dimensions, columns), or each column's key */
    double *totals;
    float *scratch; /* room for a value of each action */
    uint64_t unknown_steps;
    uint32_t failed_lane, failed_player;
    int32_t refused_action;

    uint64_t *trace; /* or NULL. It needs a width of 1. */
    uint64_t trace_room, traced; /* in words */
    uint32_t entry_words, first_kept_word, kept_words;
};

enum ql_play_status { QL_POLICY_FAILED = -2, QL_ENVIRONMENT_FAILED, QL_GO_ON, QL_ALL_PLAYED };

/* Plays the match's items for about `seconds`, or until the trace is full. Threads may call it side
 * by side, each with its own lanes. */
int ql_play(struct ql_match *match, struct ql_lanes *lanes, double seconds);

#endif
