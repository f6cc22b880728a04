/* A policy's expected return, by carrying the start distribution forward step by step. */
#include "../clock.h"
#include "solver.h"

/* Mass below this is dropped, long before it turns subnormal and slow. */
static const double DUST = 1e-30;

static void clear(struct ql_spread *spread)
{
    for (uint32_t k = 0; k < spread->count; k++)
        spread->mass[spread->states[k]] = 0;
    spread->count = 0;
}

static void add(struct ql_spread *spread, int32_t s, double mass)
{
    if (!(mass > DUST))
        return;
    if (spread->mass[s] == 0)
        spread->states[spread->count++] = s;
    spread->mass[s] += mass;
}

static void copy(struct ql_spread *to, const struct ql_spread *from)
{
    clear(to);
    for (uint32_t k = 0; k < from->count; k++)
        add(to, from->states[k], from->mass[from->states[k]]);
}

/* Sends mass through one pair, and returns the reward that it earns. */
static inline double flow(const struct ql_problem *problem, struct ql_spread *ahead, uint32_t pair,
                          double mass)
{
    double gain = 0;
    for (uint32_t i = problem->first[pair]; i < problem->first[pair + 1]; i++) {
        double share = mass * problem->probability[i];
        gain += share * problem->reward[i];
        if (!problem->terminated[i])
            add(ahead, problem->next[i], share);
    }
    return gain;
}

static double take_step(struct ql_evaluation *work)
{
    const struct ql_problem *problem = work->problem;
    struct ql_spread here = work->here, ahead = work->ahead;
    double gain = 0;
    for (uint32_t k = 0; k < here.count; k++) {
        uint32_t s = (uint32_t)here.states[k], row = s * problem->actions;
        uint64_t entry = work->policy * problem->states + s;
        if (work->actions)
            gain += flow(problem, &ahead, row + (uint32_t)work->actions[entry], here.mass[s]);
        else
            for (uint32_t a = 0; a < problem->actions; a++)
                gain += flow(problem, &ahead, row + a,
                             here.mass[s] * work->odds[entry * problem->actions + a]);
    }
    clear(&here);
    work->here = ahead;
    work->ahead = here;
    return gain;
}

/* Jumps over steps that can bring no news: the mass is all but gone, or it has come round to
 * an earlier distribution (Brent's cycle search) and will go on repeating. */
static void skip_ahead(struct ql_evaluation *work)
{
    double alive = 0, distance = 0;
    for (uint32_t k = 0; k < work->here.count; k++) {
        int32_t s = work->here.states[k];
        alive += work->here.mass[s];
        distance += fabs(work->here.mass[s] - work->earlier.mass[s]);
    }
    uint64_t left = work->cap - work->step, period = work->step - work->earlier_step;
    if (alive * (double)left < 1e-15) {
        work->step = work->cap;
    } else if (work->here.count == work->earlier.count && distance <= 1e-14 * alive) {
        work->returns[work->policy] += (double)(left / period) * work->gain_since;
        work->step += left / period * period;
    } else if (period <= work->earlier_step / 4) {
        return;
    }
    copy(&work->earlier, &work->here);
    work->earlier_step = work->step;
    work->gain_since = 0;
}

int ql_evaluate(struct ql_evaluation *work, double seconds)
{
    struct slice slice = {now(), seconds};
    for (uint64_t effort = 0; work->policy < work->policies;) {
        if (work->step == 0) {
            copy(&work->here, &work->start);
            clear(&work->earlier);
            work->earlier_step = 0;
        }
        effort += 1 + work->here.count;
        double gain = take_step(work);
        work->returns[work->policy] += gain;
        work->gain_since += gain;
        work->step++;
        skip_ahead(work);

        if (work->step >= work->cap) {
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
