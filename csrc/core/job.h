/* The data of a job, which is many independent runs of one learner in one environment.
 *
 *     environment --observation--> features --slots--> learner --> recorder
 *
 * A slot is a row of the table, and a cell is slot * actions + action. Every array that goes with
 * the table is indexed by slot or by cell, and never by observation.
 *
 * The caller owns all buffers and checks all indices. The table's values may be anything, even NaN,
 * since no index depends on their being finite. A masked action has the value -inf. */
#ifndef QL_JOB_H
#define QL_JOB_H
#include <stdint.h>

#define QL_TERMINATED 0x80000000
#define QL_TURN 0x40000000
#define QL_TRUNCATED 0x20000000 /* An environment that truncates an episode adds it to `next`. */
#define QL_KEYS 0xFFFFFFFF      /* see call_environment */
#define QL_NO_ACTION 0xFFFFFFFF
#define QL_MAX_SHARED 4 /* outcomes of a pair, where all pairs have the same probabilities */
#define QL_MAX_CALL 8   /* records in one call of a compiled environment */
#define QL_MAX_AGENTS 16 /* jobs of one game */
#ifndef QL_MAX_TILINGS
#define QL_MAX_TILINGS 64
#define QL_MAX_DIMENSIONS 16
#endif
#define QL_MAX_KEY_WORDS 128
#define QL_CHAINS 12          /* of one pair's links, so that a search of them is short */
#define QL_PADDING 3          /* floats that must follow a table, since rows are read in fours */
#define QL_TRACE_RANGE 100000 /* a trace below 1 / this is dropped */

/* ---- The configuration says what runs. ---- */

enum ql_environment_kind { QL_TABLE = 1, QL_REPEATED, QL_COMPILED, QL_CALLER, QL_STAGED, QL_CROWD };
enum ql_movers { QL_ALONE = 1, QL_TOGETHER, QL_IN_TURN };
enum ql_features_kind { QL_DENSE = 1, QL_TILES };

/* What the next state is taken to be worth. See learners/targets.h. */
enum ql_target { QL_MAX = 1, QL_SARSA, QL_EXPECTED, QL_DOUBLE };

/* Which cells learn from a step. See learners/update.c. */
enum ql_update {
    QL_ONE_STEP = 1, QL_TRACES, QL_RETURNS, QL_DYNA, QL_SWEEPING, QL_DIFFERENTIAL, QL_COUNTING
};

enum ql_option {
    QL_FIXED_MASKS = 1 << 0,    /* The table holds -inf for the actions that are never allowed. */
    QL_CHANGING_MASKS = 1 << 1, /* Each observation comes with a mask. */
    QL_NOISE = 1 << 2,
    QL_OWN_PROBLEMS = 1 << 3,
    QL_SOFTMAX = 1 << 4,
    QL_UCB = 1 << 5,
    QL_FIRST_BEST = 1 << 6, /* A tie goes to the first action, and not to a random one. */
    QL_PREDICTION = 1 << 7,
    QL_OWN_CHOICE = 1 << 8,
    QL_OWN_UPDATE = 1 << 9,
    QL_COUNTERFACTUAL = 1 << 10,
    QL_RESIDUES = 1 << 11,
    QL_VISITS = 1 << 12,
    QL_ACCUMULATING = 1 << 13,
    QL_DUTCH = 1 << 14,
    QL_FIRST_VISIT = 1 << 15,
    QL_GREEDY = 1 << 16, /* Each slot's greedy action is kept up to date. */
    QL_COUNTS = 1 << 17,
    QL_ACTIONS_BY_BIN = 1 << 18,
    QL_OPTIMAL_BY_BIN = 1 << 19,
    QL_Q_BY_BIN = 1 << 20,
    QL_ERROR_BY_BIN = 1 << 21,
    QL_JOURNAL = 1 << 22,
    QL_BY_STEP = 1 << 23, /* A player who takes turns discounts by the game's steps. */
    QL_EXPLORER = 1 << 24
};

struct ql_configuration {
    uint32_t environment, movers, features, target, update; /* from the enums above */
    uint32_t actions;                                       /* the table's columns */
    uint32_t options;
};

/* ---- The environment ---- */

struct ql_outcome {
    uint32_t next; /* the next state, plus QL_TERMINATED if the episode terminates */
    float reward;
};

/* Where the search for an outcome begins, for one interval of the draws. */
struct ql_guide {
    uint32_t outcome;  /* plus 2^31 if the interval goes on past the fourth outcome from there */
    int32_t bounds[3]; /* of that outcome and the next two */
};

/* A problem's episodes start in one of `count` states, from start_states[first] on. */
struct ql_starts {
    uint32_t first, count;
    uint32_t uniform; /* whether all are equally likely; otherwise start_bounds applies */
};

/* An environment given as a table. A draw, read as signed, takes the first choice whose bound is
 * not below it. Where runs have problems of their own, the problems' pairs follow each other. */
struct ql_table {
    const struct ql_outcome *outcomes;

    /* If all pairs have the same probabilities, pair p has `shared` outcomes from p * shared on. */
    uint32_t shared;
    int32_t shared_bounds[QL_MAX_SHARED];
    /* Otherwise `shared` is 0, and pair p has the outcomes first[p] to first[p + 1] - 1. */
    const uint32_t *first;
    const int32_t *bounds;
    const struct ql_guide *guides; /* 2^guide_bits for each pair */
    uint32_t guide_bits;
    uint32_t large; /* whether the guides are too large for the nearer caches */

    const float *noise; /* the standard deviation of each pair's reward */

    const struct ql_starts *starts; /* by problem */
    const uint32_t *start_states;
    const int32_t *start_bounds;
};

/* A repeated game or a game's table, as one of its players sees it. */
struct ql_game {
    const float *payoffs; /* in a repeated game, the player's own by joint action */
    uint32_t joint_actions, own_actions;
    uint32_t stride; /* the joint actions from one of its own actions to the next */

    /* Its observations have QL_TURN added where players take turns and it is to move. */
    const struct ql_outcome *own_outcomes; /* in the order of the table's */
    const uint32_t *views;                 /* its observation of each state */
    uint32_t state_stride; /* the pairs of a state; 0 if all states have the same outcomes */
    uint32_t sees_all;     /* whether its observation is the state */
};

/* What one run of a game's table has beside its players. */
struct ql_world {
    uint32_t random[4], state;
};

/* In a crowd, player k of run i has the row i * members + k of each array but the records. */
struct ql_crowd {
    uint32_t members;
    const uint32_t *teams; /* by player, the job that it belongs to */
    uint64_t stable_after; /* in place of until_stable */
};

/* A record is the memory of one run of a compiled environment, or of a user's rule. It begins with
 * these words. An environment's mask follows if it has one, with a byte for each action. */
enum ql_header { QL_GENERATOR, QL_FAILURE, QL_HEADER_WORDS };

struct ql_environment {
    uint32_t players;   /* A game is an array of jobs, one for each player or team. */
    uint64_t cap;       /* the steps after which an episode is truncated */
    uint64_t later_cap; /* the same, once an episode has reached `cap` and none has ended */

    struct ql_table table;   /* A repeated game uses only its starts. */
    uint32_t *problem_index; /* which of the table's problems each run has */
    struct ql_game game;
    struct ql_world *worlds;
    struct ql_crowd crowd;

    uint64_t code; /* tells the driver which function takes a compiled environment's steps */
    uint64_t *records;
    uint32_t record_words, masked_records;
    /* The word of a record that says whose turn it is. If the environment itself truncates, the
     * next has a bit for each player whose own part has terminated. */
    uint32_t player_word;
};

/* ---- The features ---- */

/* One variable under tile coding. (x - low) * scale counts tiles, and is kept from 0 to top. */
struct ql_axis {
    float low, scale, top;
    uint32_t stride; /* the slots from one tile to the next */
};

struct ql_tiles {
    uint32_t dimensions, tilings;
    uint32_t size; /* the slots of one tiling */
    const struct ql_axis *axes;
    /* (dimensions, tilings). A tile is cut into `tilings` parts, and the tiling's shift moves the
     * parts above this one into the next tile. */
    const uint32_t *thresholds;
};

/* Sparse features: each of a learner's runs gives a state its slot when it first meets that state.
 * The last slot is never given away, so it keeps the values of a state that has not been met. */
struct ql_index {
    uint64_t *keys;    /* (slots, key_words), in the order of the slots */
    uint32_t *buckets; /* a hash table of the slots; it has none if the caller finds the slots */
    uint32_t *met;     /* how many slots have been given away */
    uint32_t key_words, bucket_count;
    uint32_t packed; /* whether the environment writes keys; otherwise a state's number is its key */
};

struct ql_features {
    uint32_t slots;
    struct ql_index index;
    struct ql_tiles tiles;
    float *observation; /* the variables that each run sees now, under tile coding */
};

/* ---- The learner. Its arrays have a first axis of runs. ---- */

/* values[k] holds from counts[k] on, where the count is the run's steps or episodes so far. */
struct ql_schedule {
    const uint64_t *counts; /* rising from 0 */
    const float *values;
    uint32_t stages;
    uint32_t by_episodes;
    uint64_t known; /* the count from which its values are unknown */
};

/* The numbers that may differ between the runs of one job. */
struct ql_setting {
    struct ql_schedule alpha;
    struct ql_schedule explore; /* epsilon, the softmax temperature, or UCB's c */
    uint64_t explore_for;       /* the steps or episodes for which the explorer acts */
    double power;               /* With QL_VISITS, alpha is 1 / visits^power. */
    float gamma, trace_decay;
    uint32_t planning, n_step;
    double theta; /* the priority above which a pair is queued */
    double eta;   /* the average reward's step size, divided by alpha */

    /* For the recorder, by problem and cell. `exact` is NaN where a cell does not count. */
    const double *exact;
    const uint8_t *is_optimal;
};

/* With its rows of the job's arrays, this is all that a run needs to carry on. */
struct ql_run {
    uint32_t step_random[4];        /* for actions and a table's outcomes */
    uint32_t event_random[4];       /* for Sarsa's first action, and for planning */
    uint32_t environment_random[4]; /* for starts and noise; if all zero, event_random serves */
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

/* A slot's first best action, and a bound on the values of all its other actions. */
struct ql_greedy {
    float action, others;
};

/* A player's move that awaits its update, and the rewards since. `action` counts from 1. */
struct ql_move {
    uint32_t action;
    float reward;
};

/* A prediction follows these probabilities, and its table has one column. */
struct ql_prediction {
    const float *policy;
    uint32_t policy_actions, policy_stride; /* The stride is 0 if all states have the same. */
};

struct ql_trace {
    uint32_t cell;
    float weight;
};

struct ql_eligibility {
    struct ql_trace *traces;
    uint32_t *live_traces, trace_room;
    float *last_bootstrap; /* for dutch traces */
};

/* One cell of a step that awaits its return. */
struct ql_pending {
    uint32_t cell;
    float reward;
};

/* `pending` fills up. A run that may lack room for its next step waits until it is given more. */
struct ql_returns {
    struct ql_pending *pending; /* (pending_room, tilings), the oldest first */
    uint32_t *pending_steps, pending_room;
    float *last_target;
    uint8_t *visited; /* by cell, for first-visit Monte Carlo; all 0 between steps */
};

struct ql_dyna {
    struct ql_outcome *memory; /* the last `recall` outcomes of each cell */
    uint32_t *seen;            /* the outcomes stored for each cell, kept below 2 * recall */
    uint32_t *known;           /* the cells seen, in the order of their first visits */
    uint32_t *known_pairs, recall;
};

/* Links are numbered from 1, and name only earlier ones. 0 means none. */
struct ql_link {
    double count; /* of the steps from `cell` to the slot `state` that did not terminate */
    uint32_t cell, state;
    uint32_t same_cell, same_state;
};

struct ql_pair {
    double count, rewards, priority;
    uint32_t last_link;
    uint32_t place; /* in the queue, from 1; or 0 */
};

/* `links` fills up, as `pending` does. */
struct ql_links {
    struct ql_link *links;
    uint32_t *link_count, link_room;
};

struct ql_sweeping {
    struct ql_pair *pairs;
    uint32_t *last_into; /* the last link that leads to each slot */
    uint32_t *queue, *queued;
};

struct ql_tally {
    double count, rewards;
    uint32_t last_link[QL_CHAINS];
};

struct ql_worth {
    double value;
    uint32_t left, entered; /* whether an action was taken there; and the entries, up to 2 */
};

struct ql_planner {
    uint64_t counted, swept_at; /* the steps in the model: now, and when it last planned */
    uint64_t sweeps;            /* how many that took */
    double lowest;              /* of the slots' values */
    uint32_t known, terminated;
};

struct ql_counting {
    struct ql_tally *tallies;
    struct ql_worth *worths;
    struct ql_planner *planner;
    uint32_t *known_slots; /* those that were left, in the order of their first visits */
    double *ahead;         /* by cell; all 0 between sweeps */
};

/* What a user's rule is told. It follows the header of the rule's record. The counts are those
 * from before the step. */
struct ql_rule_step {
    int64_t state, action, next_state, steps, episodes, episode_steps;
    uint64_t terminated;
    float reward, alpha, gamma, epsilon;
};

struct ql_own_rule {
    uint64_t update_code, choice_code; /* tell the driver which functions to call */
    uint64_t *rule_records;
    uint32_t rule_words, rule_tables;
    float *more_tables; /* the rule's tables after q */
    float *set_aside;   /* (rule_tables, actions): the values that a mask hides during a call */
};

struct ql_learner {
    struct ql_run *runs;
    const struct ql_setting *settings;
    float *q;
    float *learning;   /* (slots, tables, actions), whose mean is q; with one table, q itself */
    float *residue;    /* what rounding took from each cell of `learning` */
    uint64_t *visits;  /* the updates of each of those cells */
    uint8_t *excluded; /* the masks last seen; see features/masks.h */
    struct ql_greedy *best_actions;
    struct ql_move *moves;
    float *move_discounts; /* gamma to the power of the steps since each move */
    double *average_reward;
    float *novelty, *first_novelty; /* see learners/explorer.h */

    struct ql_prediction prediction;
    struct ql_eligibility eligibility;
    struct ql_returns returns;
    struct ql_dyna dyna;
    struct ql_links model;
    struct ql_sweeping sweeping;
    struct ql_counting counting;
    struct ql_own_rule rule;
};

/* ---- The recorder. Its arrays have a first axis of runs, but for `edges`. ---- */

/* The totals of the episodes that ended in one bin, and how far the next had got at its end. */
struct ql_bin {
    double returns;
    uint64_t episodes, steps, truncated;
    double open_return;
    uint64_t open_steps;
};

/* One update of a value toward a target. `cell` is that of `learning`, in the first tiling. */
struct ql_note {
    double cell, reward, old_value, target, new_value;
};

/* The updates of one run, in order. Those past `room` are only counted. */
struct ql_journal {
    struct ql_note *notes;
    uint64_t count, room;
};

struct ql_recorder {
    uint32_t bins, by_episodes;
    const uint64_t *edges; /* bins + 1 counts of steps or episodes, from 0 to the budget */
    struct ql_bin *curve;

    uint64_t *stable_since; /* the step that last changed a greedy action */
    uint64_t until_stable;  /* So many steps after that, a run ends. Only a first player has it. */

    uint64_t *counts; /* how often each cell's action was taken */
    uint64_t *actions_by_bin;
    uint64_t *optimal_by_bin; /* two counts: of the other actions taken, and of the optimal ones */
    float *q_by_bin;
    double *error_by_bin;

    struct ql_journal *journal;
};

struct ql_job {
    struct ql_configuration configuration;
    struct ql_environment environment;
    struct ql_features features;
    struct ql_learner learner;
    struct ql_recorder recorder;
};

#endif
