/* Policy iteration on many small problems, such as those that a game's strategies leave an agent. */
#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "solver.h"

enum { DOUBLINGS = 48, SWEEPS_PER_POLICY = 16, MOST_POLICIES = 20000 };

/* One problem's part of the arrays. */
struct own {
    const struct ql_responses *all;
    const uint32_t *first;
    const double *reward;
    int32_t *policy;
    double *v, enough;
};

static inline double worth_of(struct own own, uint32_t pair)
{
    double sum = own.reward[pair];
    for (uint32_t i = own.first[pair]; i < own.first[pair + 1]; i++)
        sum += own.all->weight[i] * own.v[own.all->next[i]];
    return sum;
}

/* Where each state has one successor, each pass doubles the steps whose rewards are added up. */
static bool evaluate_by_doubling(struct own own)
{
    uint32_t states = own.all->states;
    struct ql_stretch *now = own.all->stretches, *next = now + states;
    for (uint32_t s = 0; s < states; s++) {
        uint32_t pair = s * own.all->actions + (uint32_t)own.policy[s], i = own.first[pair];
        now[s] = (struct ql_stretch){own.reward[pair], own.all->weight[i], own.all->next[i]};
    }
    double change = 0;
    for (uint32_t pass = 0, open = true; open && pass < DOUBLINGS; pass++) {
        open = false, change = 0;
        for (uint32_t s = 0; s < states; s++) {
            struct ql_stretch one = now[s], two = now[one.to];
            next[s] = (struct ql_stretch){one.sum + one.weight * two.sum, one.weight * two.weight, two.to};
            open |= next[s].weight > 1e-17;
            change += fabs(next[s].weight * two.sum);
        }
        struct ql_stretch *spare = now;
        now = next, next = spare;
    }
    for (uint32_t s = 0; s < states; s++)
        own.v[s] = now[s].sum;
    return change <= 1e3 * own.enough * states;
}

static bool evaluate_by_sweeps(struct own own)
{
    for (uint32_t sweep = 0; sweep < SWEEPS_PER_POLICY; sweep++) {
        double change = 0;
        for (uint32_t s = 0; s < own.all->states; s++) {
            double v = worth_of(own, s * own.all->actions + (uint32_t)own.policy[s]);
            change = fabs(v - own.v[s]) > change ? fabs(v - own.v[s]) : change;
            own.v[s] = v;
        }
        if (change <= own.enough)
            return true;
    }
    return false;
}

/* Returns whether any action has changed, which takes a strict gain. */
static bool improve(struct own own)
{
    bool changed = false;
    for (uint32_t s = 0, actions = own.all->actions; actions > 1 && s < own.all->states; s++) {
        int32_t best = own.policy[s];
        double most = worth_of(own, s * actions + (uint32_t)best) + 100 * own.enough;
        for (uint32_t a = 0; a < actions; a++) {
            double worth = worth_of(own, s * actions + a);
            best = worth > most ? (int32_t)a : best;
            most = worth > most ? worth : most;
        }
        changed |= best != own.policy[s];
        own.policy[s] = best;
    }
    return changed;
}

int ql_respond(const struct ql_responses *all)
{
    uint32_t pairs = all->states * all->actions;
    for (size_t k = 0; k < all->problems; k++) {
        struct own own = {all, all->first + k * pairs, all->reward + k * pairs,
                          all->policy + k * all->states, all->v + k * all->states, all->tolerance};
        bool single = own.first[pairs] - own.first[0] == pairs, settled;
        uint32_t left = single ? MOST_POLICIES / 20 : MOST_POLICIES;
        do {
            settled = single ? evaluate_by_doubling(own) : evaluate_by_sweeps(own);
            if (!left-- || (single && !settled))
                return false;
        } while (improve(own) || !settled);
    }
    return true;
}
