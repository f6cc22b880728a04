/* The runs in flight. A lane holds one run; a pack holds WIDTH lanes, side by side.
 *
 * A backend defines, before it includes loop.h:
 *   WIDTH, PACKS       lanes in a vector, and vectors in flight
 *   vu, vf             vectors of uint32 and float, on which C's operators work
 *   splat, splat_f     one value in every lane
 *   above, equal, above_f, at_least_f, negative
 *                      comparisons (`above` is signed) that give all ones or zero in a lane
 *   select_f, max_f, min_f, to_float
 *   if_negative        its second argument where its first is negative, else the first
 *   signs              the lanes' top bits, packed
 *   add_wide           adds floats to doubles in memory
 *   gather, gather4, gather_outcomes, scatter
 *                      a float, four adjacent floats, or an outcome at each lane's index
 *   gather_max         the largest of four to eight floats at each index; not for WIDTH 1
 */
#include <string.h>

#include "sampling.h"

enum { LANES = WIDTH * PACKS };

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

struct pack {
    words random[4];
    words draw;     /* the generator's next output */
    words base;     /* where the run's table begins, counted from the shift's first */
    words row;      /* base + the state's row */
    words action;   /* Sarsa's next */
    words cell;     /* base + the cell being updated */
    words outcome;  /* its index in the model */
    words next;     /* as in struct ql_outcome */
    words start;    /* the next episode's first row; see restarts_at_once */
    words deadline; /* the round after which the lane needs attention */
    words rewarded; /* the rewards' bits, or-ed together */
    words explore_bound;
    floats explore, alpha, gamma, reward;
    floats value; /* of the cell, before the update */
    double episode_return[WIDTH];

    /* Double Q's. */
    words twin_row, twin_cell; /* `row` and `cell` in the first twin */
    words second;              /* all ones where the second twin learns */
    floats mean;               /* of the twins at the cell, after the update */
};

/* What only one lane at a time needs. */
struct seat {
    struct ql_run *run;
    uint64_t steps_at_round_0;
    struct plan plan;
};

/* Facts about the job. Where they are constants, the compiler builds a loop for just that case. */
struct shape {
    enum ql_rule rule;
    uint32_t actions;
    bool extras; /* false promises no mask, noise, softmax, residue, traces or planning */
};

/* Whether a lane that terminates goes straight to its next start, so that its update, which needs
 * no row, fetches that one. Extras may draw between starts, so they cannot know it ahead. */
INLINE bool restarts_at_once(struct shape shape)
{
    return WIDTH > 1 && !shape.extras;
}

/* What all phases of a round work on. */
struct bench {
    const struct ql_job *job;
    struct shape shape;
    float *q, *twins; /* of the shift's first run */
    vf *row;          /* room for two rows of values in each lane */
    struct guesses *guesses; /* see guess.h; or NULL */
};

/* Moves on to the next draw. It is made ahead of its use, while the processor has time. */
INLINE void advance(struct pack *pack)
{
    words *s = pack->random;
    XOSHIRO_ADVANCE(vu, s[0].all, s[1].all, s[2].all, s[3].all);
    pack->draw.all = XOSHIRO_OUTPUT(s[0].all, s[3].all);
}

/* The state's row within the model. */
INLINE vu model_row(const struct pack *pack)
{
    return pack->row.all - pack->base.all;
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
