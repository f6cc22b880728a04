/* The training loop, written once. Each backend defines the primitives that lanes.h lists,
 * and includes this file.
 *
 * A step is one long chain of dependent loads. So the loop keeps several packs in flight and
 * takes them through the step phase by phase, which gives the processor independent work. */
#include <stdlib.h>

enum { FIXED_ACTIONS = 6 }; /* the widest row that has a loop of its own */

#include "lanes.h"
#include "learners/guess.h"
#include "learners/policy.h"
#include "learners/rules.h"
#include "step.h"
#include "events.h"

/* With one lane, a constant index lets the compiler keep the whole pack in registers. */
#define PACK(i) (&packs[LANES == 1 ? 0 : (i) / WIDTH])
#define LANE(i) (LANES == 1 ? 0 : (int)((i) % WIDTH))

/* Takes one step in the first `live` lanes, and returns a bit for each that needs attention.
 * Spare lanes of the last pack walk along on some run's table, and write nothing. */
INLINE uint64_t step(struct bench bench, const struct ql_model *model, struct pack *packs,
                     const struct seat *seats, unsigned live, uint32_t round)
{
    unsigned used = LANES == 1 ? 1 : (live + WIDTH - 1) / WIDTH;
    uint64_t due = 0;

#pragma GCC unroll 4
    for (unsigned p = 0; p < used; p++)
        sample(model, &packs[p], act(bench, &packs[p]));

    for (unsigned p = 0; p < used; p++) {
        struct pack *pack = &packs[p];
        gather_outcomes(model->outcomes, pack->outcome.at, &pack->next.all, &pack->reward.all);
        move(bench, pack);
        due |= (uint64_t)signs(pack->next.all | equal(pack->deadline.all, splat(round)))
               << (p * WIDTH);
        if (bench.shape.extras && model->noise)
            for (unsigned i = p * WIDTH; i < live && i < (p + 1) * WIDTH; i++)
                add_noise(bench, pack, LANE(i), seats[i].run);
        earn(pack);
    }

    for (unsigned p = 0; p < used; p++) {
        floats value = {update(bench, &packs[p])};
        if (learns_apart(bench) || (WIDTH > 1 && UNLIKELY(live < (p + 1) * WIDTH)))
            for (unsigned i = p * WIDTH; i < live && i < (p + 1) * WIDTH; i++)
                store_lane(bench, &packs[p], LANE(i), seats[i].run, value.at[LANE(i)]);
        else
            store(bench, &packs[p], value.all);
    }

    return LANES == 1 ? due : due & (~(uint64_t)0 >> (64 - live));
}

/* Steps until round `last`, or until some runs finish. Returns a bit for each of those. */
INLINE uint64_t spin(struct bench bench, uint32_t slots, struct pack *packs, struct seat *seats,
                     unsigned live, uint64_t stop, uint32_t *round, uint32_t last)
{
    struct ql_model model = bench.job->model;
    model.slots = slots;
    uint64_t finished = 0;
    do {
        uint64_t due = step(bench, &model, packs, seats, live, ++*round);
        for (; LANES == 1 ? UNLIKELY(due) : due; due &= due - 1) {
            unsigned i = LANES == 1 ? 0 : (unsigned)__builtin_ctzll(due);
            if (UNLIKELY(!attend(bench, PACK(i), LANE(i), &seats[i], stop, *round)))
                finished |= (uint64_t)1 << i;
        }
    } while (!finished && *round != last);
    return finished;
}

INLINE void work(const struct ql_job *job, struct shift shift, struct shape shape, vf *row)
{
    uint64_t share = shift.first * job->model.cells;
    struct bench bench = {job, shape, job->q + share, job->twins ? job->twins + 2 * share : NULL,
                          row, NULL};
#if WIDTH == 1
    struct guesses guesses;
    if (!shape.extras)
        start_guessing(bench.guesses = &guesses, shape.actions);
#endif
    struct pack packs[PACKS] = {0};
    struct seat seats[LANES];
    unsigned live = 0;
    uint32_t round = 0, rounds_per_look = 1 + (uint32_t)((1 << 18) / (job->step_cost * LANES));
    uint32_t look = rounds_per_look;

    for (;;) {
        for (struct ql_run *run; live < LANES && (run = next_run(job, &shift)); live++)
            admit(bench, PACK(live), LANE(live), &seats[live], run, &shift, round);
        if (live == 0)
            return;

        /* Constants for the commonest cases save about a twentieth. */
        bool common = !shape.extras && live == LANES;
        uint64_t finished;
        if (common && job->model.slots == 1)
            finished = spin(bench, 1, packs, seats, LANES, shift.stop, &round, look);
        else if (common && job->model.slots == 3)
            finished = spin(bench, 3, packs, seats, LANES, shift.stop, &round, look);
        else
            finished = spin(bench, job->model.slots, packs, seats, live, shift.stop, &round, look);

        /* The last lane fills each gap, so that the live ones stay together. */
        for (unsigned i = live; finished && i-- > 0;) {
            if (!(finished >> i & 1))
                continue;
            release(PACK(i), LANE(i), &seats[i], round);
            if (i < --live) {
                release(PACK(live), LANE(live), &seats[live], round);
                admit(bench, PACK(i), LANE(i), &seats[i], seats[live].run, &shift, round);
            }
        }

        if (round == look) {
            if (slice_over(shift.slice))
                break;
            look += rounds_per_look;
        }
    }
    for (unsigned i = 0; i < live; i++)
        release(PACK(i), LANE(i), &seats[i], round);
}

static bool has_extras(const struct ql_job *job)
{
    return job->model.ceiling || job->model.noise || job->softmax || job->residue ||
           job->traces || job->memory;
}

/* One loop for each rule on the commonest rows, and one that can do anything. */
#define DEFINE_LOOP(rule, actions)                                                            \
    static void work_##rule##_##actions(const struct ql_job *job, struct shift shift)         \
    {                                                                                         \
        vf row[2 * actions];                                                                  \
        work(job, shift, (struct shape){rule, actions, false}, row);                          \
    }
#define DEFINE_LOOPS(rule) DEFINE_LOOP(rule, 4) DEFINE_LOOP(rule, 6)
#define LIST_LOOPS(rule) [rule] = {[4] = work_##rule##_4, [6] = work_##rule##_6},
#define EACH_RULE(apply) apply(QL_MAX) apply(QL_SARSA) apply(QL_EXPECTED) apply(QL_DOUBLE)

EACH_RULE(DEFINE_LOOPS)

bool TRAIN(const struct ql_job *job, struct shift shift)
{
    static void (*const loops[][FIXED_ACTIONS + 1])(const struct ql_job *, struct shift) = {
        EACH_RULE(LIST_LOOPS)};
    uint32_t actions = job->model.actions;
    if (!has_extras(job) && actions <= FIXED_ACTIONS && loops[job->rule][actions]) {
        loops[job->rule][actions](job, shift);
        return true;
    }

    vf *row = aligned_alloc(32, (2 * actions * sizeof *row + 31) / 32 * 32);
    if (!row)
        return false;
    work(job, shift, (struct shape){job->rule, actions, true}, row);
    free(row);
    return true;
}
