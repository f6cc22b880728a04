/* Making a model of a compiled environment, by calling it for every state, action and draw. */
#ifndef QL_ENUMERATION_H
#define QL_ENUMERATION_H
#include <stdint.h>

/* walk.c. A walk visits each sequence of draws that one call can make. The call is repeated for
 * each, and gets the same answers as last time up to the draw that moves on. */

#define QL_MAX_DRAWS 4096     /* in one call */
#define QL_MAX_PATHS 16777216 /* of one pair */
#define QL_TAIL_DIGITS 12     /* A sequence whose probability is below 10^-this is left out. */
#define QL_MAX_OBSERVED 256   /* variables of a state */

enum ql_draw { QL_COIN, QL_INTEGERS, QL_BINOMIAL, QL_POISSON, QL_GEOMETRIC };
enum ql_stop { QL_WALKING, QL_UNLIKELY, QL_TOO_MANY };

struct ql_branch {
    double value, last;
    double before, chance; /* the probabilities of the draws so far, and of this value */
    double a, b;           /* the distribution's parameters */
    enum ql_draw kind;
};

struct ql_walk {
    uint32_t depth, known; /* the draws that this call has made, and those that it is to repeat */
    uint32_t uniforms;
    enum ql_stop stop;
    uint64_t effort;
    struct ql_branch branches[QL_MAX_DRAWS];
    double low[QL_MAX_DRAWS], high[QL_MAX_DRAWS]; /* what comparisons have shown of each uniform */
};

/* A user's code calls these three with the walk's address. Each returns -1 if the call must end. */

/* Returns an integer from 0: below a, or of Binomial(a, b), Poisson(a) or Geometric(a) - 1. */
int64_t ql_walk_count(uint64_t walk, int64_t kind, double a, double b);

/* Returns the slot of a new uniform number from 0 to 1, of which nothing is known yet. */
int64_t ql_walk_uniform(uint64_t walk);

/* Returns whether that number is below the threshold. */
int64_t ql_walk_below(uint64_t walk, int64_t slot, double threshold);

/* Moves on to the next sequence of draws. Returns 0 if there is none. */
int ql_walk_on(struct ql_walk *walk);

/* enumerate.c. States are expanded in the order in which they are found, and get places in that
 * order. Pair 0 is the reset, and pair 1 + place * actions + action a step. */

enum ql_enumerated { QL_GOING_ON, QL_DONE, QL_CALL_FAILED, QL_HIDDEN_VARIES, QL_TOO_LARGE,
                     QL_TOO_MANY_DRAWS, QL_TOO_MANY_OUTCOMES };

struct ql_enumeration {
    /* With `samples`, `code` is a ql_advance. Otherwise its rewards are doubles, and its generator
     * is the walk's address. */
    uint64_t code, samples, resets;
    uint64_t *record;
    const uint64_t *initial;                   /* the variables before the first reset */
    uint32_t first_word, observed, variables;  /* in words; the hidden follow the observed */
    const int64_t *starts, *counts;            /* the range of each observed variable */
    const uint8_t *matters;                    /* by variable: whether the code reads it */
    uint32_t actions, masked, mean_rewards, only_reset;
    /* An action is the joint one of the `movers`. Each has `width` bytes of a mask. */
    uint32_t players, movers, width;
    const uint32_t *action_counts; /* by mover */
    uint64_t time_limit, most_effort;
    struct ql_walk *walk;

    uint8_t *varies;   /* by variable: whether any call has changed it */
    uint32_t *places;  /* by state: its place + 1, or 0 */
    uint8_t *allowed;  /* by state, mover and action */
    uint32_t found, most_found;
    uint32_t *states, *depths; /* by place; a depth is the fewest steps that lead there */
    uint64_t *arrivals;        /* by place */
    uint64_t *hidden;          /* by place, the hidden variables of `kept` arrivals */
    uint32_t kept;

    uint32_t outcomes, most_outcomes, stranded;
    uint32_t *first;
    double *probability, *reward; /* the latter for each player */
    int32_t *next;
    uint8_t *terminated;

    /* Work in progress, all zero at first. */
    uint32_t *index; /* room for 2 * QL_MAX_PATHS: a hash table of the pair's outcomes, plus 1 */
    uint32_t index_bits, pair, culprit;
    uint64_t paths, calls;
};

/* Works for about `seconds`. After a failure, the record and the walk are as the call left them. */
enum ql_enumerated ql_enumerate(struct ql_enumeration *work, double seconds);

#endif
