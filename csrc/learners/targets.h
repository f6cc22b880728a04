/* The update rules, as pure functions of values. row[a] is the value of action a in each lane, and
 * is -inf where the action is masked. Sections are those of Sutton and Barto, Reinforcement
 * Learning: An Introduction, 2nd ed. */
#ifndef QL_TARGETS_H
#define QL_TARGETS_H
#include "../core/context.h"

/* G = R + γ V(S′), or R alone after termination. Zeroing γ need not wait for V(S′), but will not
 * do if that may be -inf. */
INLINE vf td_target(vf reward, vf gamma, vf ahead, vu terminated, bool may_be_infinite)
{
    return reward + (may_be_infinite ? gamma * unless(terminated, ahead)
                                     : unless(terminated, gamma) * ahead);
}

/* Q ← Q + α (G − Q). This is q_table_update's arithmetic, operation for operation. */
INLINE vf td_update(vf old, vf alpha, vf target)
{
    return old + alpha * (target - old);
}

/* Q-learning (6.5): V(S′) = max Q(S′, a). Two chains of comparisons halve the wait. */
INLINE vf max_value(const vf *row, uint32_t actions)
{
    vf chain[2] = {row[0], row[actions - 1]};
    EACH_ACTION(a, 1, actions - 1)
        if (2 * a < actions)
            chain[0] = max_f(chain[0], row[a]);
        else
            chain[1] = max_f(chain[1], row[a]);
    return max_f(chain[0], chain[1]);
}

INLINE vf best_of_row(const struct context *context)
{
#ifdef ONE_LANE_QUADS
    if (in_quads(context))
        return row_max(context->row, context->is.actions);
#endif
    return max_value(context->row, context->is.actions);
}

/* Sarsa (6.4): V(S′) = Q(S′, A′). */
INLINE vf action_value(const vf *row, uint32_t actions, vu action)
{
    vf value = row[0];
    for (uint32_t a = 1; a < actions; a++)
        value = select_f(equal(action, splat(a)), row[a], value);
    return value;
}

INLINE vu allowed(vf value, bool masked)
{
    return masked ? above_f(value, splat_f(-INFINITE)) : splat(~0u);
}

/* Expected Sarsa (6.6), under ε-greedy: V(S′) = Σ π(a | S′) Q(S′, a) = max + ε (mean − max). */
INLINE vf expected_value(const vf *row, uint32_t actions, bool masked, vf best, vf epsilon)
{
    vf sum = splat_f(0);
    vu count = splat(0);
    EACH_ACTION(a, 0, actions) {
        sum += unless(~allowed(row[a], masked), row[a]);
        count -= allowed(row[a], masked);
    }
    return best + epsilon * (sum / to_float(count) - best);
}

#endif
