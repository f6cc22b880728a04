/* The draws of a walk. Their probabilities need no libm, so a model has the same bits everywhere. */
#include <stdbool.h>

#include "enumeration.h"

#define TAIL 1e-12
_Static_assert(QL_TAIL_DIGITS == 12, "TAIL must agree");

/* Returns P(k + 1) / P(k). */
static double ratio(const struct ql_branch *branch, double k)
{
    switch (branch->kind) {
    case QL_BINOMIAL:
        return (branch->a - k) / (k + 1) * (branch->b / (1 - branch->b));
    case QL_POISSON:
        return branch->a / (k + 1);
    case QL_GEOMETRIC:
        return 1 - branch->a;
    default:
        return 1;
    }
}

static int64_t halt(struct ql_walk *walk, enum ql_stop stop)
{
    walk->stop = stop;
    return -1;
}

/* Returns the draw's new branch, or NULL if the call has made too many. */
static struct ql_branch *open_branch(struct ql_walk *walk, enum ql_draw kind, double a, double b)
{
    if (walk->depth == QL_MAX_DRAWS)
        return 0;
    struct ql_branch *branch = &walk->branches[walk->depth];
    double before = walk->depth ? branch[-1].before * branch[-1].chance : 1;
    *branch = (struct ql_branch){0, 0, before, 1, a, b, kind};
    return branch;
}

/* Sets the branch to the first value that is likely enough, and finds the last. The weights are
 * relative to the mode's, and are followed until they no longer count in their sum. */
static enum ql_stop find_range(struct ql_walk *walk, struct ql_branch *branch)
{
    double mean = branch->kind == QL_BINOMIAL ? (branch->a + 1) * branch->b : branch->a;
    double mode = branch->kind == QL_GEOMETRIC ? 0 : (double)(int64_t)mean, sum = 1;
    uint64_t most = walk->effort + QL_MAX_PATHS;
    for (double k = mode, weight = 1; weight > 1e-22 && ++walk->effort < most; k++)
        sum += weight *= ratio(branch, k);
    for (double k = mode, weight = 1; k > 0 && weight > 1e-22 && ++walk->effort < most; k--)
        sum += weight /= ratio(branch, k - 1);
    if (walk->effort >= most)
        return QL_TOO_MANY;

    double least = TAIL / branch->before, chance = branch->chance = 1 / sum;
    if (chance < least)
        return QL_UNLIKELY;
    for (branch->last = mode; (chance *= ratio(branch, branch->last)) >= least;)
        branch->last++;
    for (branch->value = mode; branch->value > 0; branch->value--) {
        if ((chance = branch->chance / ratio(branch, branch->value - 1)) < least)
            break;
        branch->chance = chance;
    }
    return QL_WALKING;
}

int64_t ql_walk_count(uint64_t address, int64_t kind, double a, double b)
{
    struct ql_walk *walk = (struct ql_walk *)(uintptr_t)address;
    if (kind == QL_BINOMIAL && b == 1)
        return (int64_t)a;
    if (walk->depth == walk->known) {
        struct ql_branch *branch = open_branch(walk, (enum ql_draw)kind, a, b);
        if (!branch || (kind == QL_INTEGERS && a > QL_MAX_PATHS))
            return halt(walk, QL_TOO_MANY);
        enum ql_stop stop = branch->before / a < TAIL ? QL_UNLIKELY : QL_WALKING;
        if (kind == QL_INTEGERS)
            branch->last = a - 1, branch->chance = 1 / a;
        else
            stop = find_range(walk, branch);
        if (stop)
            return halt(walk, stop);
        walk->known++;
    }
    return (int64_t)walk->branches[walk->depth++].value;
}

int64_t ql_walk_uniform(uint64_t address)
{
    struct ql_walk *walk = (struct ql_walk *)(uintptr_t)address;
    if (walk->uniforms == QL_MAX_DRAWS)
        return halt(walk, QL_TOO_MANY);
    walk->low[walk->uniforms] = 0;
    walk->high[walk->uniforms] = 1;
    return walk->uniforms++;
}

/* A coin's value is 0 for below, and its parameter is the probability of the other side. */
int64_t ql_walk_below(uint64_t address, int64_t slot, double threshold)
{
    struct ql_walk *walk = (struct ql_walk *)(uintptr_t)address;
    double low = walk->low[slot], high = walk->high[slot];
    walk->effort++;
    if (!(threshold > low && threshold < high))
        return threshold > low;
    if (walk->depth == walk->known) {
        double under = (threshold - low) / (high - low), over = (high - threshold) / (high - low);
        struct ql_branch *branch = open_branch(walk, QL_COIN, over, 0);
        if (!branch)
            return halt(walk, QL_TOO_MANY);
        branch->value = branch->before * under < TAIL;
        branch->last = branch->before * over >= TAIL;
        branch->chance = branch->value > 0 ? over : under;
        if (branch->value > branch->last)
            return halt(walk, QL_UNLIKELY);
        walk->known++;
    }
    bool below = walk->branches[walk->depth++].value == 0;
    (below ? walk->high : walk->low)[slot] = threshold;
    return below;
}

int ql_walk_on(struct ql_walk *walk)
{
    walk->depth = walk->uniforms = 0;
    walk->stop = QL_WALKING;
    for (; walk->known; walk->known--) {
        struct ql_branch *branch = &walk->branches[walk->known - 1];
        if (branch->value < branch->last) {
            bool coin = branch->kind == QL_COIN;
            branch->chance = coin ? branch->a : branch->chance * ratio(branch, branch->value);
            branch->value++;
            return true;
        }
    }
    return false;
}
