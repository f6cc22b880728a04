/* Eligibility traces (Sutton and Barto, chapter 12), as a list of those that are not yet tiny.
 * They are stored already decayed for the next step. */
#include "update.h"

/* Dropping smaller traces is what bounds the cost of a step. */
static const float SMALLEST_TRACE = 1.0f / QL_TRACE_RANGE;

/* Returns whether an allowed action is worth more than the one taken. */
INLINE bool has_better(const struct learner *learner, const uint32_t *taken)
{
    const struct ql_job *job = learner->job;
    uint32_t actions = learner->actions, action = taken[0] % actions;
    if (learner->tilings == 1)
        return learner->values[*taken] < best_value(learner, *taken / actions);

    bool masked = has_option(job, QL_CHANGING_MASKS);
    uint64_t mask = 2 * number(job, learner->run) * actions;
    float own = 0, best = -INFINITE;
    for (uint32_t a = 0; a < actions; a++) {
        float sum = 0;
        for (uint32_t k = 0; k < learner->tilings; k++)
            sum += learner->values[taken[k] - action + a];
        own = a == action ? sum : own;
        best = sum > best && !(masked && job->learner.excluded[mask + a]) ? sum : best;
    }
    return own < best;
}

/* Shares the error among the live traces and decays them, in one pass. Watkins's Q(lambda) cuts
 * the traces at a non-greedy action, since what follows it says nothing about the greedy policy.
 *
 * Dutch traces come with the true online update (12.7), here in the form
 *     w += alpha * (error * z + shift * (z - x)),
 * where `shift` is what the last update added to this step's value. */
INLINE void follow_traces(struct learner learner, const struct transition *step)
{
    const struct ql_job *job = learner.job;
    const uint32_t *taken = step->taken;
    uint64_t index = number(job, learner.run);
    const struct ql_eligibility *all = &job->learner.eligibility;
    struct ql_trace *traces = all->traces + index * all->trace_room;
    bool cut = job->configuration.target == QL_MAX && has_better(&learner, taken);
    uint32_t live = cut ? 0 : all->live_traces[index], kept = 0, count = learner.tilings;
    float decay = learner.setting->gamma * learner.setting->trace_decay, own[QL_MAX_TILINGS];
    double tilings_per_cell = (double)count / cells(job);

    bool dutch = has_option(job, QL_DUTCH) && live;
    float shift = dutch ? value_of(&learner, taken) - all->last_bootstrap[index] : 0, overlap = 0;
    float old_value = before_update(&learner, taken);
    double error = visit(&learner, taken, step->target), others_error = error + shift;

    for (uint32_t k = 0; k < count; k++)
        own[k] = 0;
    for (uint32_t i = 0; i < live; i++) {
        struct ql_trace trace = traces[i];
        uint32_t k = count == 1 ? 0 : (uint32_t)((trace.cell + 0.5) * tilings_per_cell);
        if (trace.cell == taken[k]) {
            own[k] = has_option(job, QL_ACCUMULATING) ? trace.weight : 0;
            continue;
        }
        apply_error(&learner, trace.cell, others_error, trace.weight);
        note_change(&learner, trace.cell);
        trace.weight *= decay;
        traces[kept] = trace;
        kept += __builtin_fabsf(trace.weight) >= SMALLEST_TRACE;
    }
    for (uint32_t k = 0; dutch && k < count; k++)
        overlap += own[k];
    for (uint32_t k = 0; k < count; k++) {
        if (dutch) {
            own[k] -= (float)step_size(&learner, taken[k]) * overlap;
            apply_error(&learner, taken[k], shift, own[k]);
        }
        own[k] += 1;
        apply_error(&learner, taken[k], error, own[k]);
        struct ql_trace trace = {taken[k], own[k] * decay};
        if (__builtin_fabsf(trace.weight) >= SMALLEST_TRACE && kept < all->trace_room)
            traces[kept++] = trace;
    }
    note_update(&learner, taken, step->outcome.reward, old_value, step->target);
    all->live_traces[index] = kept;
    if (has_option(job, QL_DUTCH))
        all->last_bootstrap[index] = step->bootstrap;
}

DEFINE_UPDATE(ql_follow_traces, follow_traces)
