/* A policy's expected return, by carrying the start distribution forward step by step. */
#include <string.h>

#include "../drivers/clock.h"
#include "solver.h"

/* Less probability than this is dropped, which keeps the work to the states that matter. */
static const double DUST = 1e-18;

/* The state's place in the chain, which it joins if it is new. */
static uint32_t place_of(struct ql_evaluation *work, int32_t s)
{
    if (!work->places[s]) {
        work->states[work->count] = s;
        work->places[s] = ++work->count;
    }
    return work->places[s] - 1;
}

/* Adds a pair, taken with the given probability, to the chain's node k. */
static void link_pair(struct ql_evaluation *work, uint32_t k, uint32_t pair, double chance)
{
    const struct ql_problem *problem = work->problem;
    for (uint32_t i = problem->first[pair]; chance > 0 && i < problem->first[pair + 1]; i++) {
        work->reward[k] += chance * problem->probability[i] * problem->reward[i];
        if (!problem->terminated[i]) {
            work->to[work->first[k + 1]] = place_of(work, problem->next[i]);
            work->share[work->first[k + 1]++] = chance * problem->probability[i];
        } else if (work->is_goal && work->is_goal[problem->next[i]]) {
            work->goal[k] += chance * problem->probability[i];
        }
    }
}

static void clear(struct ql_spread *spread)
{
    memset(spread->mass + spread->low, 0, (spread->high - spread->low) * sizeof(double));
    spread->low = spread->high = 0;
}

/* Lays out the states that the policy can reach, nearest first, and puts the mass on its starts. */
static void begin(struct ql_evaluation *work)
{
    uint32_t actions = work->problem->actions;
    clear(&work->here);
    clear(&work->earlier);
    work->earlier_step = 0;
    work->gain_since = work->goals_since = 0;
    while (work->count > 0)
        work->places[work->states[--work->count]] = 0;

    uint32_t first = work->problem_index[work->policy] * work->own_states;
    for (uint32_t s = first; s < first + work->own_states; s++)
        if (work->start[s] > 0)
            work->here.mass[place_of(work, (int32_t)s)] = work->start[s];
    work->here.high = work->count;

    for (uint32_t k = 0; k < work->count; k++) {
        uint32_t s = (uint32_t)work->states[k];
        uint64_t entry = work->policy * work->own_states + s - first;
        work->reward[k] = work->goal[k] = 0;
        work->first[k + 1] = work->first[k];
        if (work->actions)
            link_pair(work, k, s * actions + (uint32_t)work->actions[entry], 1);
        else
            for (uint32_t a = 0; a < actions; a++)
                link_pair(work, k, s * actions + a, work->probability[entry * actions + a]);
    }
}

static void take_step(struct ql_evaluation *work)
{
    const uint32_t *first = work->first, *to = work->to;
    const double *share = work->share, *reward = work->reward, *goal = work->goal;
    double *here = work->here.mass, *ahead = work->spare, gain = 0, goals = 0;
    uint32_t low = UINT32_MAX, high = 0, end = work->here.high;

    for (uint32_t k = work->here.low; k < end; k++) {
        double mass = here[k];
        here[k] = 0;
        if (!(mass > DUST))
            continue;
        gain += mass * reward[k];
        goals += mass * goal[k];
        for (uint32_t i = first[k]; i < first[k + 1]; i++) {
            ahead[to[i]] += mass * share[i];
            low = to[i] < low ? to[i] : low;
            high = to[i] > high ? to[i] : high;
        }
    }
    work->here = (struct ql_spread){ahead, low <= high ? low : 0, low <= high ? high + 1 : 0};
    work->spare = here;
    work->returns[work->policy] += gain;
    work->goals[work->policy] += goals;
    work->gain_since += gain;
    work->goals_since += goals;
}

/* Jumps over steps that can bring no news: the mass is all but gone, or it has come round to
 * an earlier distribution (Brent's cycle search) and will go on repeating. */
static void skip_ahead(struct ql_evaluation *work)
{
    struct ql_spread here = work->here, *earlier = &work->earlier;
    double alive = 0, distance = 0;
    for (uint32_t k = here.low; k < here.high; k++) {
        alive += here.mass[k];
        distance += fabs(here.mass[k] - earlier->mass[k]);
    }
    uint64_t left = work->cap - work->step, period = work->step - work->earlier_step;
    if (alive * (double)left < 1e-15) {
        work->step = work->cap;
    } else if (here.low == earlier->low && here.high == earlier->high &&
               distance <= 1e-14 * alive) {
        work->returns[work->policy] += (double)(left / period) * work->gain_since;
        if (isnan(work->rates[work->policy]))
            work->rates[work->policy] = work->gain_since / (double)period;
        work->goals[work->policy] += (double)(left / period) * work->goals_since;
        work->step += left / period * period;
    } else if (period <= work->earlier_step / 4) {
        return;
    }
    clear(earlier);
    memcpy(earlier->mass + here.low, here.mass + here.low, (here.high - here.low) * sizeof(double));
    *earlier = (struct ql_spread){earlier->mass, here.low, here.high};
    work->earlier_step = work->step;
    work->gain_since = work->goals_since = 0;
}

int ql_evaluate(struct ql_evaluation *work, double seconds)
{
    struct slice slice = {now(), seconds};
    for (uint64_t effort = 0; work->policy < work->policies;) {
        if (work->step == 0) {
            begin(work);
            effort += work->count + work->own_states / 8;
        }
        uint32_t nodes = 1 + work->here.high - work->here.low;
        effort += nodes;
        if ((work->efforts[work->policy] += nodes) > work->most_effort) {
            work->returns[work->policy++] = NAN;
            work->step = 0;
            continue;
        }
        take_step(work);
        /* A look costs half as much as a step, so it is not taken after each. */
        if (++work->step % 8 == 0)
            skip_ahead(work);

        if (work->step >= work->cap) {
            for (uint32_t k = work->here.low; k < work->here.high; k++)
                work->truncated[work->policy] += work->here.mass[k];
            work->policy++;
            work->step = 0;
        }
        if (effort > 1000) {
            if (slice_over(slice))
                break;
            effort = 0;
        }
    }
    return work->policy == work->policies;
}
