/* The runs in flight. A lane holds one run, and a pack holds WIDTH lanes side by side.
 *
 * A driver includes scalar.h first, or defines the same primitives for its own vectors:
 *   WIDTH, PACKS       the lanes in a vector, and the vectors in flight
 *   vu, vf             vectors of uint32 and float, on which C's operators work
 *   splat, splat_f     one value in every lane
 *   above, equal, above_f, at_least_f, negative
 *                      comparisons (`above` is signed) that give all ones or zero in a lane
 *   select_f, max_f, root_f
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
#ifndef QL_LANES_H
#define QL_LANES_H
#include "doubles.h"
#include "random.h"

enum { LANES = WIDTH * PACKS, ALL_LANES = (1 << WIDTH) - 1 };

#define EACH_ACTION(a, from, to) UNROLL(6) for (uint32_t a = (from); a < (to); a++)

/* Vector code uses `all`, and code for one run uses `at[lane]`. */
typedef union {
    vu all;
    uint32_t at[WIDTH];
} words;

typedef union {
    vf all;
    float at[WIDTH];
} floats;

/* What passes to and from an environment that is a function, or that the caller steps. Like the
 * next struct it lies outside the pack, so that a pack of one lane can stay in registers. The packs'
 * exchanges follow each other in memory. */
struct exchange {
    uint64_t *records[WIDTH];
    const uint8_t *masks[WIDTH];
    words action, next;
    floats rewards[QL_MAX_AGENTS];
    floats *observation;
};

/* `rows` and `left` have a row in each tiling: of this observation, and of the last. They take
 * turns in `room`, unless they can lie in registers. */
struct tile_rows {
    floats observation[QL_MAX_DIMENSIONS];
    words action;                   /* taken in the last observation */
    floats weights[QL_MAX_TILINGS]; /* of that action there, before the update */
#ifdef QL_ONE_RUN
    words rows[QL_MAX_TILINGS], left[QL_MAX_TILINGS];
#else
    words *rows, *left, room[2][QL_MAX_TILINGS];
#endif
};

#ifdef QL_ONE_RUN
#define ready(tiles) (tiles)
#define leave_rows(tiles) copy_bytes((tiles)->left, (tiles)->rows, sizeof (tiles)->rows)
#else
INLINE struct tile_rows *ready(struct tile_rows *tiles)
{
    tiles->rows = tiles->room[0];
    tiles->left = tiles->room[1];
    return tiles;
}

INLINE void leave_rows(struct tile_rows *tiles)
{
    words *spare = tiles->left;
    tiles->left = tiles->rows;
    tiles->rows = spare;
}
#endif

/* A `row` is the first cell of a slot. Rows and cells here count from the table of the context's
 * first run, so they include `base`. */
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
    words left;          /* the state before the step, in a repeated game */
    struct exchange *exchange;

    /* The transition, where the parts meet. */
    words cell; /* of the state left and the action taken */
    floats reward;
    words next;              /* as in struct ql_outcome */
    words truncated;         /* all ones if the environment itself has truncated the episode */
    words row;               /* of the state entered */
    struct tile_rows *tiles; /* Under tile coding, `cell` and `row` are the first tiling's. */

    /* The learner's. */
    words base;   /* where the run's table begins */
    words action; /* Sarsa's next */
    words explore_bound;
    words exploring; /* all ones while the explorer acts */
    floats novelty, first_novelty; /* its value of the cell, and of the episode's first state */
    floats explore, alpha, gamma;
    words learning_row, learning_cell; /* `row` and `cell` in the first of several tables */
    floats value;     /* of the cell, before the update */
    floats bootstrap; /* the next state's worth */

    /* For the greedy actions that are kept. */
    words first_slot;           /* as `base`, in slots */
    words greedy, greedy_left;  /* the greedy cell, in this state and in the one left */
    floats others, others_left; /* as in struct ql_greedy */
    floats best;                /* above `others` only if no action ties with the greedy one */

    struct shortcuts *shortcuts; /* the driver's own; see driver.h */

    /* For a game's table, and for players who take turns. */
    words world, chance[4]; /* as in struct ql_world */
    words turn, complete;   /* all ones if it is to move, and if its transition is complete */
    words move_action;      /* as in struct ql_move, as is the next */
    floats move_reward, move_discount, step_gamma;
};

/* What only one lane at a time needs. */
struct lane {
    struct ql_run *run;
    uint64_t steps_at_round_0; /* A round is a step that all lanes take together. */
    struct stage stage;
    double returns; /* These two are its bin's, until it leaves the stage. */
    uint64_t truncated;
    struct counts model; /* only in a loop that was compiled for QL_COUNTING */
};

struct choice {
    vu action;
    vf value;
};

/* Moves on to the next draw. It is made ahead of its use, while the processor has time. */
INLINE void next_draw(struct pack *pack)
{
    words *s = pack->random;
    XOSHIRO_ADVANCE(vu, s[0].all, s[1].all, s[2].all, s[3].all);
    pack->draw.all = XOSHIRO_OUTPUT(s[0].all, s[3].all);
}

/* Stores the values of the first `live` lanes. */
INLINE void scatter_live(float *table, const words *cell, vf values, unsigned live)
{
    floats each = {values};
    if (WIDTH == 1 || !UNLIKELY(live < WIDTH))
        scatter(table, cell->at, values);
    else
        for (unsigned lane = 0; lane < live; lane++)
            table[cell->at[lane]] = each.at[lane];
}

INLINE vu bits_of(vf values)
{
    vu bits;
    copy_bytes(&bits, &values, sizeof bits);
    return bits;
}

INLINE vu select_u(vu mask, vu yes, vu no)
{
    return no ^ ((yes ^ no) & mask);
}

/* Returns the values, with zero wherever the mask is set. */
INLINE vf unless(vu mask, vf values)
{
    vu bits = bits_of(values) & ~mask;
    copy_bytes(&values, &bits, sizeof values);
    return values;
}

/* Does what scale_word does, for counts below 2^16. */
INLINE vu scale_small(vu draw, vu count)
{
    return ((draw >> 16) * count + ((draw & 0xFFFF) * count >> 16)) >> 16;
}

/* A draw, read as signed, explores if it is below this bound. */
INLINE uint32_t explore_bound(float epsilon)
{
    return 0x80000000u + (epsilon < 1 ? (uint32_t)(epsilon * 0x1p32) : UINT32_MAX);
}

#endif
