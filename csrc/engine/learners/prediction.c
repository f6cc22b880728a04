/* The given policy of a prediction. */
#include "../random.h"

uint32_t ql_given_action(const struct ql_job *job, uint32_t state, const uint8_t *mask,
                         uint32_t draw)
{
    const float *shares = job->policy + (uint64_t)state * job->policy_stride;
    double total = 0, allowed = 0, sum = 0;
    for (uint32_t a = 0; a < job->policy_actions; a++) {
        total += !mask || mask[a] ? shares[a] : 0;
        allowed += !mask || mask[a];
    }
    double point = draw * FOR_ACTION * 0x1p-32 * (total > 0 ? total : allowed);
    uint32_t action = 0;
    for (uint32_t a = 0; a + 1 < job->policy_actions; a++) {
        sum += mask && !mask[a] ? 0 : total > 0 ? shares[a] : 1;
        action += sum <= point;
    }
    return action;
}
