/* The engine: many independent runs of a TD algorithm on one problem.
 *
 *     environment --observation--> features --rows--> learner(s)
 *
 * The caller owns all buffers and checks all indices. A pair (s, a) is named by its `cell`,
 * s * actions + a, and the cells of one state form its `row`. Table values may be anything,
 * NaN included: no index depends on them being sane. A masked action's value is -inf. */
#ifndef QL_ENGINE_H
#define QL_ENGINE_H
#include <stdint.h>

#define QL_TERMINATED 0x80000000
#define QL_NO_ACTION 0xFFFFFFFF
#define QL_MAX_SLOTS 4
#define QL_MAX_CALL 8 /* records in one call of a ql_advance */
#define QL_MAX_AGENTS 16
#define QL_MAX_TILINGS 64
#define QL_MAX_DIMENSIONS 16
#define QL_PADDING 3          /* floats that must follow q and table_pair, under four actions */
#define QL_TRACE_RANGE 100000 /* a trace below 1 / this is dropped */

enum ql_backend { QL_SCALAR, QL_AVX2, QL_AVX512, QL_NEON };

/* What a step bootstraps from. Traces and planning come on top; see struct ql_job. */
enum ql_rule { QL_MAX, QL_SARSA, QL_EXPECTED, QL_DOUBLE, QL_OWN };

struct ql_outcome {
    uint32_t next; /* the next state, plus QL_TERMINATED if the episode terminates */
    float reward;
};

/* Where the search for an outcome begins, for one stretch of the draws. */
struct ql_guide {
    uint32_t outcome;  /* plus 2^31 if the stretch goes on past the fourth from there */
    int32_t bounds[3]; /* of that outcome and the next two */
};

/* Where a problem's episodes start: in one of `count` states, from start_states[first] on. */
struct ql_starts {
    uint32_t first, count;
    uint32_t uniform; /* whether all are equally likely; else see start_bounds */
};

/* An environment given as a table. A draw, read as signed, takes the first choice whose bound
 * is not below it. Where runs have problems of their own, each one's pairs follow the last's. */
struct ql_table {
    const struct ql_outcome *outcomes;

    /* If all pairs have the same probabilities, pair p has outcomes p * slots onward. */
    uint32_t slots;
    int32_t slot_bounds[QL_MAX_SLOTS];
    /* Otherwise slots is 0, and pair p has outcomes first[p] to first[p + 1] - 1. */
    const uint32_t *first;
    const int32_t *bounds;
    const struct ql_guide *guides; /* 2^guide_bits for each pair */
    uint32_t guide_bits;
    uint32_t large; /* whether it lies beyond the nearer caches */

    const float *noise; /* by pair, the reward's standard deviation; or NULL */

    const struct ql_starts *starts; /* by problem */
    const uint32_t *start_states;
    const int32_t *start_bounds;
};

/* An environment given as a function, which takes one step for each of `count` records.
 *
 * A record is a run's own: these words, then a mask if there is one (a byte for each action), and
 * then whatever the function keeps. The action QL_NO_ACTION resets it. `next` is as in
 * struct ql_outcome; but if `stride` is not 0, variable d goes to observations[d * stride + i] in
 * place of the state's number. A function that fails sets QL_FAILURE, and terminates.
 * Where players take turns, `count` is 1 and there is a reward for each player. */
enum ql_header { QL_GENERATOR, QL_FAILURE, QL_HEADER_WORDS };

typedef void ql_advance(uint32_t count, uint32_t stride, uint64_t **records,
                        const uint32_t *actions, float *rewards, uint32_t *next,
                        float *observations);

/* What a user's rule is told. Counts are from before the step. */
struct ql_rule_step {
    int64_t state, action, next_state, steps, episodes, episode_steps;
    uint64_t terminated;
    float reward, alpha, gamma, epsilon;
};

/* A rule's update, or its choice, which returns the action. The record holds the header's words, a
 * struct ql_rule_step, and whatever the rule keeps. A function that fails sets QL_FAILURE, and
 * returns QL_NO_ACTION. */
typedef uint32_t ql_rule_code(uint64_t *record, float *q, float *more_tables, uint32_t states,
                              uint32_t actions);

/* A repeated game, as one of its agents sees it. */
struct ql_game {
    const float *payoffs; /* the agent's own, by joint action */
    uint32_t joint_actions;
    uint32_t actions, stride; /* its own, and the joint actions from one of them to the next */
};

/* One variable under tile coding. (x - low) * scale counts tiles, and is kept from 0 to top. */
struct ql_axis {
    float low, scale, top;
    uint32_t stride; /* rows from one tile to the next */
};

struct ql_tiles {
    uint32_t dimensions, tilings; /* 0 where states are numbered */
    uint32_t size;                /* rows of one tiling */
    const struct ql_axis *axes;
    /* (dimensions, tilings). In units of 1 / tilings of a tile, that tiling's shift leaves this
     * many, less one, in the same tile. */
    const uint32_t *thresholds;
};

/* values[k] holds from counts[k] on, where the count is the run's steps or episodes so far. */
struct ql_schedule {
    const uint64_t *counts; /* rising from 0 */
    const float *values;
    uint32_t stages;
    uint32_t by_episodes;
    uint64_t known; /* the count from which its values are unknown */
};

/* What may differ between the runs of one job. */
struct ql_setting {
    struct ql_schedule alpha;
    struct ql_schedule explore; /* epsilon, the softmax temperature, or UCB's c */
    double power;               /* alpha = 1 / visits^power, if the job counts visits */
    float gamma, trace_decay;
    uint32_t planning, n_step;
    double theta; /* the priority above which a pair is queued */
    double eta;   /* the average reward's step size, over alpha */

    /* By problem and cell, for recording. `exact` is NaN where a cell does not count. */
    const double *exact;
    const uint8_t *is_optimal;
};

/* With its share of the job's arrays, this is all that a run needs to carry on. */
struct ql_run {
    uint32_t step_random[4];  /* actions and a table's outcomes: as many draws each step */
    uint32_t event_random[4]; /* Sarsa's first action, and planning */
    uint32_t environment_random[4]; /* starts and noise; if all zero, event_random serves */
    uint64_t steps, episodes;
    uint64_t episode_start; /* `steps` when this episode began */
    double episode_return;
    uint32_t state;
    uint32_t action;   /* chosen and not yet taken, or QL_NO_ACTION */
    uint32_t acted;    /* whether ql_agent_act handed out an action since the last update */
    uint32_t rewarded; /* whether any reward was other than zero */
    uint32_t ended;    /* whether an environment other than a table ever ended an episode */
    uint32_t setting;
};

/* One stretch of the budget: totals over the episodes that ended in it, and how far the next
 * had got at its end. */
struct ql_bin {
    double returns;
    uint64_t episodes, steps, truncated;
    double open_return;
    uint64_t open_steps;
};

struct ql_trace {
    uint32_t cell;
    float weight;
};

/* One cell of a step that awaits its return. */
struct ql_pending {
    uint32_t cell;
    float reward;
};

/* Prioritized sweeping's model. Links are numbered from 1, and name only earlier ones; 0 is none. */
struct ql_link {
    double count; /* of the steps from `cell` to `state` that did not terminate */
    uint32_t cell, state;
    uint32_t same_cell, same_state;
};

struct ql_pair {
    double count, rewards, priority;
    uint32_t last_link;
    uint32_t place; /* in the queue, from 1; or 0 */
};

/* A state's first best action, and a bound that no other action's value is above. */
struct ql_greedy {
    float action, others;
};

/* A player's move that awaits its update: the action plus 1, or 0; and the rewards since. */
struct ql_move {
    uint32_t action;
    float reward;
};

/* One learner's work. A game is an array of jobs, one for each agent, whose runs go in step. */
struct ql_job {
    uint32_t agents;          /* in a game's first job, how many there are; else 0 */
    uint32_t states, actions; /* with tiles, `states` counts the rows of all tilings */
    struct ql_tiles tiles;

    /* The environment is a table, a repeated game (with the table's starts), a function, or with
     * none of those the caller's to step. Of a game's jobs, only the first has the function. */
    struct ql_table table;
    struct ql_game game;
    ql_advance *advance;
    uint32_t record_words, masked_records;
    uint32_t player_word;  /* the word of a record that says whose turn it is */
    uint32_t masked;       /* whether some actions may be masked */
    uint64_t cap;          /* steps after which an episode is truncated */
    uint64_t later_cap;    /* the same, once episodes have reached it and none has `ended` */

    const struct ql_setting *settings;
    enum ql_rule rule;
    uint32_t by_lane; /* whether a part other than the residues needs ql_learn */
    uint32_t softmax, ucb;
    uint32_t first_best; /* whether ties go to the first action, and not to a random one */
    uint32_t counterfactual;

    /* A prediction follows these probabilities, and its table has one column. A state's lie
     * `policy_stride` past the last's. */
    const float *policy;
    uint32_t policy_actions, policy_stride;

    ql_rule_code *own_update, *own_choice;
    uint32_t rule_words, tables;

    uint64_t until_stable; /* steps without a change in any greedy policy that end a run; or 0 */
    uint32_t by_episodes; /* the unit of the budget and of `edges` */
    uint32_t bins;
    const uint64_t *edges; /* bins + 1, rising from 0 to the budget */

    uint64_t step_cost; /* table cells that one step may touch; paces the looks at the clock */

    const uint8_t *is_goal; /* by state, if the job counts `goals`; or NULL */

    /* The rest holds one share for each run, and is NULL where unused. */
    struct ql_run *runs;
    struct ql_bin *curve;
    float *q;
    uint32_t *problem_index; /* which of the table's problems is the run's */
    uint64_t *records;
    float *observation; /* the present one's variables, under tile coding */
    uint8_t *excluded; /* the masks last seen, where they change: see excluded_in */
    uint64_t *goals;   /* episodes that terminated in a goal */
    double *squares;   /* the sum of the episodes' squared returns */

    struct ql_greedy *best_actions; /* by state; comes with stable_since */
    uint64_t *stable_since;         /* the step that last changed one */
    struct ql_move *moves;          /* where players take turns */

    uint32_t *open_seed;    /* of a stepped environment's latest episode */
    uint64_t *open_episode; /* that episode's number, from 1 */

    float *table_pair; /* Double Q's two tables as (states, 2, actions); q is their mean */
    float *residue;    /* what rounding took from each cell (of table_pair, if any) */
    uint64_t *visits;  /* updates of each of those cells; comes with residue */

    struct ql_trace *traces;
    uint32_t *live_traces;
    uint32_t trace_room, accumulate;
    float *last_bootstrap; /* comes with dutch traces */

    /* `pending` and `links` fill up. A run that may lack room for a step waits for more. */
    struct ql_pending *pending; /* (pending_room, tilings), the oldest first */
    uint32_t *pending_steps, pending_room;
    float *last_target;
    uint8_t *visited; /* by cell, for first-visit Monte Carlo; all 0 between steps */

    struct ql_pair *pairs;
    struct ql_link *links;
    uint32_t *link_count, link_room;
    uint32_t *last_into; /* by state, the last link that leads there */
    uint32_t *queue, *queued;

    double *average_reward;

    uint64_t *rule_records;
    float *more_tables; /* a rule's tables after q */
    float *set_aside;   /* (tables, actions), where masks change */

    uint64_t *counts; /* how often each cell's action was taken */
    uint64_t *actions_by_bin;
    uint64_t *optimal_by_bin; /* two counts: of the other actions taken, and of the optimal ones */
    float *q_by_bin;
    double *error_by_bin;

    struct ql_outcome *memory; /* Dyna's model: the last `recall` outcomes of each cell */
    uint32_t *seen;            /* by cell, outcomes stored, kept below 2 * recall */
    uint32_t *known;           /* the cells seen, in order of first visit */
    uint32_t *known_pairs;
    uint32_t recall;
};

/* exp (for x <= 0) and log, with the same bits on every platform. */
double ql_exp(double x);
double ql_log(double x);
void ql_exp_each(double *x, uint64_t count);

/* For a loop in a user's function, whose `since` starts at 0. Returns whether `patience` seconds
 * have passed since the first call, or since the last that returned true. */
int ql_overdue(double *since, const volatile double *patience);

int ql_all_finite(const float *values, uint64_t count);

/* Turns each group's probabilities, first[g] to first[g + 1] - 1, into bounds for a draw. */
void ql_lay_bounds(const uint32_t *first, uint32_t groups, const double *probability,
                   int32_t *bounds);

/* Fills in the guides of a table that has its first, bounds and guide_bits. */
void ql_lay_guides(const struct ql_table *table, uint32_t pairs, struct ql_guide *guides);

int ql_backend_usable(enum ql_backend backend);

/* Gives run i the generators of (key, numbers[i]) and its first state. The key has 8 words.
 * Records must hold their starting values and parameters already. */
void ql_seed(const struct ql_job *job, const uint64_t *key, const uint64_t *numbers,
             uint64_t count);

/* Whether the job's runs are faster side by side than one after another. */
int ql_gains_by_lanes(const struct ql_job *job);

/* Whether the job is plain Q-learning on rows so wide that it is faster with best_actions. */
int ql_gains_by_policies(const struct ql_job *job);

/* Sets best_actions by the tables of the first `count` runs. */
void ql_find_policies(const struct ql_job *job, uint64_t count);

/* The runs that have yet to reach `stop`, in the budget's unit: runs[first] to runs[end - 1]. They
 * rise, and span at most 2^30 cells. */
struct ql_queue {
    uint32_t *runs;
    uint64_t first, end, stop;
    uint64_t next;  /* the first that no call has claimed */
    uint32_t share; /* how many a call claims at a time, and works on side by side at most */
    uint32_t idle;  /* set by a call that finds no more, so that all return to share again */
};

/* Advances runs from the queue for about `seconds`. Threads may call it side by side.
 * Returns 0, or -1 if memory ran out. */
int ql_train(const struct ql_job *job, enum ql_backend backend, struct ql_queue *queue,
             double seconds);

/* Once all those calls have returned, puts back the claimed runs that are unfinished.
 * Returns 0, or -1 if a user's code failed. */
int ql_requeue(const struct ql_job *job, struct ql_queue *queue);

/* One run's learner alone, for an environment that the caller steps. These functions check
 * their arguments themselves, which is quicker than in Python. After a refusal nothing has
 * changed, unless it is QL_OVERFLOW or QL_RULE_FAILED. One thread at a time may call them. */
struct ql_agent {
    const struct ql_job *job;
    uint64_t run;
    float *scratch; /* room for four rows and twelve more values */
    /* Under tile coding, a `state` below is an index into these. */
    const float *observations;
    uint64_t count;
};

enum ql_refusal {
    QL_BAD_ARGUMENT = -1,
    QL_BAD_VALUE = -2,
    QL_OVERFLOW = -3,
    QL_NEEDS_MASK = -4, /* the next state had a mask when it was last seen, and now has none */
    QL_NO_ROOM = -5,
    QL_RULE_FAILED = -6,
    QL_PAST_SCHEDULE = -8,
    QL_MUST_CONTINUE = -7 /* an average reward allows no termination */
};

/* A mask has a byte for each action, 1 if allowed and else 0. NULL allows all. */

/* Returns the action, or a refusal. A greedy action is the first best, and changes nothing. */
int ql_agent_act(struct ql_agent *agent, int64_t state, const uint8_t *mask, int greedy);

enum ql_ending { QL_EPISODE_OVER = 1, QL_STABLE = 2 };

/* Returns the sum of the endings that have come, or a refusal. Sarsa chooses its next action itself
 * if `next_action` is -1. */
int ql_agent_update(struct ql_agent *agent, int64_t state, int64_t action, double reward,
                    int64_t next, int terminated, int truncated, const uint8_t *next_mask,
                    int64_t next_action);

struct ql_log {
    uint64_t done, count;
    const float *observations; /* under tile coding, 2 * count for `state` and `next` to index */
    const int32_t *state, *action, *next;
    const double *reward;
    const uint8_t *terminated, *truncated;
    const uint8_t *next_mask;   /* or NULL */
    const int32_t *next_action; /* or NULL */
};

/* Updates on the log's transitions from `done` on, for about `seconds`. Returns 0 or a refusal. */
int ql_agent_replay(struct ql_agent *agent, struct ql_log *log, double seconds);

/* Puts the run in a state. Returns whether it was there already, or a refusal. */
int ql_agent_place(struct ql_agent *agent, int64_t state);

/* Drops any unfinished episode. */
void ql_agent_end_episode(struct ql_agent *agent);

/* The same, and returns a seed for the environment's next episode. */
uint32_t ql_agent_restart(struct ql_agent *agent);

/* For each of `count` observations, its row in each tiling. */
void ql_find_tiles(const struct ql_tiles *tiles, const float *observations, uint64_t count,
                   uint32_t *rows);

/* The built-in environment of that name, or NULL. */
ql_advance *ql_built_in(const char *name);

/* Writes the state and increment of numpy.random.PCG64(seed), low words first, and clears the two
 * words that hold its spare half of a draw. */
void ql_pcg64_seed(uint32_t seed, uint64_t *words, uint32_t *spare);

#endif
