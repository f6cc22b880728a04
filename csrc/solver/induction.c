/* Backward induction: the best policy may depend on the steps that are left. */
#include <string.h>

#include "../drivers/clock.h"
#include "solver.h"

static void back_up(struct ql_induction *work)
{
    const struct ql_problem problem = *work->problem;
    ql_back_up(&problem, work->reward, 1, work->v, work->ahead, work->choice, 0);
    for (uint32_t s = 0; s < problem.states; s++)
        work->v[s] = work->ahead[s] > -INFINITY ? work->ahead[s] : 0;
    work->effort += problem.first[problem.states * problem.actions];
}

/* If the last `period` steps added between `low` and `high` to every value, so will each further
 * period. Once those two all but agree, the remaining periods can be added at once. */
static void skip_ahead(struct ql_induction *work)
{
    uint32_t states = work->problem->states;
    uint64_t period = work->step - work->earlier_step, periods = (work->cap - work->step) / period;
    double low = work->can_end ? 0 : INFINITY, high = -low, scale = 0;
    for (uint32_t s = 0; s < states; s++) {
        double gain = work->v[s] - work->earlier[s];
        if (work->ahead[s] > -INFINITY) {
            low = gain < low ? gain : low;
            high = gain > high ? gain : high;
            scale = fmax(scale, fabs(work->v[s] + (double)periods * gain));
        }
    }
    if ((double)periods * (high - low) <= 1e-10 * scale) {
        for (uint32_t s = 0; s < states; s++) {
            double gain = work->v[s] - work->earlier[s];
            work->v[s] += (double)periods * gain;
            if (periods && isnan(work->rate[s]))
                work->rate[s] = gain / (double)period;
        }
        work->step += periods * period;
    } else if (period <= work->earlier_step / 8) {
        return;
    }
    memcpy(work->earlier, work->v, states * sizeof(double));
    work->earlier_step = work->step;
}

int ql_induct(struct ql_induction *work, double seconds)
{
    struct slice slice = {now(), seconds};
    for (uint64_t look = work->effort + 10000; work->step < work->cap;) {
        back_up(work);
        if (++work->step % 8 == 0)
            skip_ahead(work);
        if (work->effort > look) {
            if (slice_over(slice))
                break;
            look = work->effort + 10000;
        }
    }
    return work->step == work->cap;
}
