/* Exact answers in float64. The caller owns all buffers and checks all indices. */
#ifndef QL_SOLVER_H
#define QL_SOLVER_H
#include <stdint.h>

/* Pair p = s * actions + a has outcomes first[p] to first[p + 1] - 1, none of probability 0. */
struct ql_problem {
    uint32_t states, actions;
    const uint32_t *first;
    const double *probability;
    const int32_t *next;
    const double *reward;
    const uint8_t *terminated;
};

/* graph.c. `usable` is by pair, the rest by state. Each returns -1 if memory ran out. */

/* Adds to `reached` every state that some actions can lead into from there; with
 * `exits`, also those entered on termination. */
int ql_reach_forward(const struct ql_problem *problem, uint8_t *reached, int exits);

/* Adds to `reached` every state from which usable pairs can lead there or to termination.
 * An added state's `choice` becomes the action likeliest to bring it nearer.
 * Returns the most steps that any of them needs, with luck. */
int ql_reach_back(const struct ql_problem *problem, const uint8_t *usable, uint8_t *reached,
                  int32_t *choice);

/* Strikes out usable pairs until none can lead to a state that has none left. */
int ql_keep_closed(const struct ql_problem *problem, uint8_t *usable);

/* back_up.c. Sets each state's best value and first best action, given the values `v` one step
 * later. `reward` is by pair, with -inf for a masked one. `q` may be NULL. */
void ql_back_up(const struct ql_problem *problem, const double *reward, double gamma, const double *v,
                double *best, int32_t *choice, double *q);

/* value_iteration.c */

/* The Bellman equations: a pair is worth its constant plus its weights times the next values. */
struct ql_system {
    const struct ql_problem *problem;
    double *constant; /* by pair */
    double *leak;     /* by pair: 1 - its weights, found without subtracting */
    double *weight;   /* by outcome */
    double *v;
    int32_t *choice; /* by state: an action, or -1 to stop and take the value it started with */
    double margin;   /* a choice changes only for a gain above margin * scale */
    double scale;    /* the largest |v| */
    uint64_t sweeps;
};

void ql_prepare(struct ql_system *system, double gamma);

/* Raises v by Gauss-Seidel sweeps. Returns 1 once no value rises by more than `enough`, or than
 * rounding explains; returns 0 after `most` sweeps or about `seconds`. */
int ql_sweep(struct ql_system *system, double enough, uint64_t most, double seconds);

/* evaluate.c */

/* A distribution over a chain's nodes, which is zero outside low to high - 1. */
struct ql_spread {
    double *mass;
    uint32_t low, high;
};

struct ql_evaluation {
    const struct ql_problem *problem;
    /* The problem may be several, of `own_states` each. A policy is for one of those. */
    uint32_t own_states;
    const uint32_t *problem_index; /* by policy */
    const double *start;           /* by state */
    uint64_t cap, policies;
    const int32_t *actions; /* (policies, own_states); or NULL, and then: */
    const double *probability; /* (policies, own_states, actions) */
    double *returns;        /* by policy */
    double *truncated;      /* by policy, the probability that an episode reaches the cap */
    double *goals;          /* by policy, the probability that it terminates in a goal */
    double *rates;          /* by policy, NaN until its reward per step has settled */
    const uint8_t *is_goal; /* by state; or NULL */
    double *efforts;        /* by policy, the nodes passed over */
    double most_effort;     /* past it a policy is given up, and its return is NaN */

    /* The rest is work in progress, all zero at first. The policy in hand is laid out as a chain:
     * node k is states[k], earns reward[k], and has links first[k] to first[k + 1] - 1. */
    uint32_t count;
    int32_t *states;
    uint32_t *places; /* by state: its node + 1, or 0 */
    uint32_t *first, *to;
    double *share, *reward, *goal;

    struct ql_spread here, earlier;
    double *spare;
    uint64_t policy, step, earlier_step;
    double gain_since, goals_since;
};

/* Returns 1 when all policies are done, or 0 after about `seconds`. */
int ql_evaluate(struct ql_evaluation *work, double seconds);

/* induction.c */

/* The most that any policy can expect within `cap` steps, undiscounted. */
struct ql_induction {
    const struct ql_problem *problem;
    const double *reward; /* by pair; -inf unless it is allowed, in a state that can be reached */
    uint64_t cap;
    uint32_t can_end;
    double *v;    /* by state: with `step` steps left */
    double *rate; /* by state: NaN until what a further step adds to that has settled */

    /* Work in progress, all zero at first. */
    double *ahead, *earlier;
    int32_t *choice;
    uint64_t step, earlier_step, effort;
};

/* Returns 1 when done, or 0 after about `seconds`. */
int ql_induct(struct ql_induction *work, double seconds);

/* State s has the links first[s] to first[s + 1] - 1, none of which leads back to s itself. */
struct ql_chain {
    uint32_t states;
    const uint32_t *first, *to;
    const double *share;
    const double *stay; /* 1 / (1 - the share of the link that is left out) */
};

/* Sweeps x = b + P x in place, forward and then backward. A `b` of NULL is all zeros. */
void ql_relax(const struct ql_chain *chain, const double *b, double *x);

/* The rewards along some steps, and where those lead. */
struct ql_stretch {
    double sum, weight;
    int64_t to;
};

/* Problems of one size. Their pairs follow each other, and each has at least one link. */
struct ql_responses {
    uint32_t problems, states, actions;
    const uint32_t *first;
    const double *reward; /* by pair; -inf if it is masked */
    const double *weight; /* by link: its probability times the discount */
    const int32_t *next;  /* by link: a state of the same problem */
    double tolerance;     /* the change in a value that counts as none */
    int32_t *policy;      /* by state: an allowed action to start from, and then a best one */
    double *v;            /* by state: values to start from, and then the best */
    struct ql_stretch *stretches; /* room for two for each of a problem's states */
};

/* Returns whether all values have settled. */
int ql_respond(const struct ql_responses *all);

/* Chains whose states follow each other. The links are in the order of their origins. */
struct ql_chains {
    uint64_t count, links, most; /* A chain with more states than `most` is left alone. */
    const int64_t *sizes, *origin, *end;
    const double *chance;
    double *shares; /* by state: at the start, and then in the long run */
    double *room;   /* for most * (most + 3) numbers */
};

void ql_find_shares(const struct ql_chains *all);

#endif
