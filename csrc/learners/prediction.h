/* The given policy of a prediction. */
#ifndef QL_PREDICTION_H
#define QL_PREDICTION_H
#include "../core/lanes.h"

/* Where the mask allows none of the policy's actions, it draws among all that are allowed. */
INLINE uint32_t given_action(const struct ql_prediction *given, uint32_t state, const uint8_t *mask,
                             uint32_t draw)
{
    const float *probabilities = given->policy + (uint64_t)state * given->policy_stride;
    double total = 0, count = 0, sum = 0;
    for (uint32_t a = 0; a < given->policy_actions; a++) {
        total += !mask || mask[a] ? probabilities[a] : 0;
        count += !mask || mask[a];
    }
    double point = draw * FOR_ACTION * 0x1p-32 * (total > 0 ? total : count);
    uint32_t action = 0;
    for (uint32_t a = 0; a + 1 < given->policy_actions; a++) {
        sum += mask && !mask[a] ? 0 : total > 0 ? probabilities[a] : 1;
        action += sum <= point;
    }
    return action;
}

INLINE doubles probabilities_of(const struct ql_prediction *given, const words *first, uint32_t a)
{
    const float *column = given->policy + a;
    return widen(given->policy_stride ? gather(column, first->at) : splat_f(*column));
}

/* Does what given_action does in all lanes, where no mask comes with the observations. */
INLINE vu drawn_actions(const struct ql_prediction *given, vu state, vu draw)
{
#if WIDTH == 1
    return given_action(given, state, NULL, draw);
#else
    words first = {state * given->policy_stride};
    doubles total = ZEROS, sum = ZEROS, action = ZEROS, point = fraction(draw * FOR_ACTION);
    vd one = widen_half(splat_f(1), 0);
    for (uint32_t a = 0; a < given->policy_actions; a++) {
        doubles each = probabilities_of(given, &first, a);
        EACH_HALF(h)
            total.half[h] += each.half[h];
    }
    EACH_HALF(h)
        point.half[h] *= select_d(HOLDS(total.half[h] > 0), total.half[h], one * given->policy_actions);
    for (uint32_t a = 0; a + 1 < given->policy_actions; a++) {
        doubles each = probabilities_of(given, &first, a);
        EACH_HALF(h) {
            sum.half[h] += select_d(HOLDS(total.half[h] > 0), each.half[h], one);
            action.half[h] += only_where(HOLDS(sum.half[h] <= point.half[h]), one);
        }
    }
    return to_whole(narrow(action.half));
#endif
}

/* Returns the number of the state in a slot, given the `row` at which that slot's one cell lies. */
INLINE uint32_t state_at(const struct ql_job *job, uint64_t row, uint32_t slot)
{
    bool keyed = has_keys(job) && job->learner.prediction.policy_stride;
    return keyed ? (uint32_t)job->features.index.keys[row] : slot;
}

NOINLINE vu given_actions(const struct ql_job *job, uint64_t first_run, const struct pack *pack,
                          unsigned live)
{
    words action = {splat(0)};
    for (unsigned i = 0; i < live; i++) {
        const uint8_t *mask = job->environment.masked_records ? pack->exchange->masks[i] : NULL;
        uint32_t state = state_at(job, first_run * cells(job) + pack->row.at[i], pack->state.at[i]);
        action.at[i] = given_action(&job->learner.prediction, state, mask, pack->draw.at[i]);
    }
    return action.all;
}

#endif
