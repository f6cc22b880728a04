/* The entry points of the driver for a loop of the caller's, who steps the environment.
 *
 * These functions check their arguments themselves, which is quicker than in Python. After a
 * refusal nothing has changed, unless it is QL_OVERFLOW or QL_RULE_FAILED.
 *
 * A mask has a byte for each action, 1 if it is allowed and else 0. NULL allows all. Under tile
 * coding, the functions whose names end in _at take an observation's variables as floats. */
#ifndef QL_AGENT_H
#define QL_AGENT_H
#include "../core/job.h"

struct ql_agent {
    const struct ql_job *job;
    uint64_t run;
    float *scratch;         /* room for four rows and twelve more values */
    uint32_t busy, paused;  /* see ql_agent_pause */
    uint32_t *open_seed;    /* for ql_agent_restart: the seed of each run's latest episode */
    uint64_t *open_episode; /* that episode's number, from 1 */
};

enum ql_refusal {
    QL_BAD_ARGUMENT = -1,
    QL_BAD_VALUE = -2,
    QL_OVERFLOW = -3,
    QL_NEEDS_MASK = -4, /* The next state had a mask when it was last seen, and now has none. */
    QL_NO_ROOM = -5,
    QL_RULE_FAILED = -6,
    QL_MUST_CONTINUE = -7, /* An average reward allows no termination. */
    QL_PAST_SCHEDULE = -8,
    QL_BUSY = -9
};

/* Threads may call the functions that act and update side by side: all but one then get QL_BUSY. So
 * do all while the agent is paused. Pausing waits for the call that is under way. */
void ql_agent_pause(struct ql_agent *agent, int paused);

/* Returns the action, or a refusal. A greedy action is the first best, and changes nothing. */
int ql_agent_act(struct ql_agent *agent, int64_t state, const uint8_t *mask, int greedy);
int ql_agent_act_at(struct ql_agent *agent, const void *state, const uint8_t *mask, int greedy);

enum ql_ending { QL_EPISODE_OVER = 1, QL_STABLE = 2 };

/* Returns the sum of the endings that have come, or a refusal. Sarsa chooses its next action itself
 * if `next_action` is -1. */
int ql_agent_update(struct ql_agent *agent, int64_t state, int64_t action, double reward,
                    int64_t next, int terminated, int truncated, const uint8_t *next_mask,
                    int64_t next_action);
int ql_agent_update_at(struct ql_agent *agent, const void *state, int64_t action, double reward,
                       const void *next, int terminated, int truncated, const uint8_t *next_mask,
                       int64_t next_action);

struct ql_log {
    uint64_t done, count;
    uint64_t step_cost;       /* as in struct ql_queue */
    const void *state, *next; /* int32 numbers, or under tile coding rows of float variables */
    const int32_t *action;
    const double *reward;
    const uint8_t *terminated, *truncated;
    const uint8_t *next_mask;   /* or NULL */
    const int32_t *next_action; /* or NULL */
};

/* Updates on the log's transitions from `done` on, for about `seconds`. Returns 0 or a refusal. */
int ql_agent_replay(struct ql_agent *agent, struct ql_log *log, double seconds);

/* Puts the run in a state. Returns whether it was there already, or a refusal. */
int ql_agent_place(struct ql_agent *agent, int64_t state);
int ql_agent_place_at(struct ql_agent *agent, const void *state);

/* Drops any unfinished episode. */
void ql_agent_end_episode(struct ql_agent *agent);

/* Does the same, and returns a seed for the environment's next episode. */
uint32_t ql_agent_restart(struct ql_agent *agent);

#endif
