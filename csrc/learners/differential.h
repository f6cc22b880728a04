/* Differential methods (Sutton and Barto, 10.3; Wan, Naik and Sutton, 2021). A reward counts by how
 * far it is above the estimate R̄ of the average reward, which learns from the same error:
 *     δ = R − R̄ + V(S′) − Q,   Q ← Q + α δ,   R̄ ← R̄ + η α δ. */
#ifndef QL_DIFFERENTIAL_H
#define QL_DIFFERENTIAL_H
#include "update.h"

INLINE void learn_differential(struct learner learner, const struct transition *step)
{
    double *average = learner.job->learner.average_reward + learner.index;
    float old_value = before_update(&learner, step->taken);
    double target = step->target - *average, error = visit(&learner, step->taken, step->target) - *average;
    for (uint32_t k = 0; k < learner.tilings; k++) {
        apply_error(&learner, step->taken[k], error, 1);
        *average += learner.setting->eta * step_size(&learner, step->taken[k]) * error;
    }
    note_update(&learner, step->taken, step->outcome.reward, old_value, target);
}

#endif
