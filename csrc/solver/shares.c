/* The long-run shares of small Markov chains, by Grassmann, Taksar and Heyman's state reduction.
 * It never subtracts, so it is accurate however slowly a chain mixes. */
#include <stddef.h>
#include <string.h>

#include "solver.h"

/* Takes each state out of the chain, last first, and passes on what leads to it. One that leads to
 * no other that is left stays, as the root of a closed class, and gathers that class's share.
 * A root has no exits. Each state's column is kept as it was when the state was taken out. */
static void reduce(size_t size, double *moves, double *shares, double *exits, double *onward)
{
    for (size_t k = size; k-- > 0;) {
        double sum = 0;
        for (size_t j = 0; j < size; j++)
            sum += onward[j] = j < k || (j > k && exits[j] == 0) ? moves[k * size + j] : 0;
        if ((exits[k] = sum) == 0)
            continue;
        for (size_t j = 0; j < size; j++)
            onward[j] /= sum, shares[j] += shares[k] * onward[j];
        for (size_t i = 0; i < k; i++) {
            double into = moves[i * size + k];
            for (size_t j = 0; into > 0 && j < size; j++)
                moves[i * size + j] += into * onward[j];
        }
    }
}

/* Puts the states back, and spreads each root's share over its class. A root is its class's first
 * state, and no state of a closed class leads out of it. */
static void spread(size_t size, const double *moves, double *shares, const double *exits,
                   double *weights, double *found)
{
    memset(found, 0, size * sizeof *found);
    for (size_t root = 0; root < size; root++) {
        if (exits[root] != 0)
            continue;
        double total = weights[root] = 1;
        for (size_t k = root + 1; k < size; k++) {
            double inflow = 0;
            for (size_t i = root; exits[k] != 0 && i < k; i++)
                inflow += weights[i] * moves[i * size + k];
            total += weights[k] = inflow > 0 ? inflow / exits[k] : 0;
        }
        for (size_t k = root; k < size; k++)
            found[k] += shares[root] * weights[k] / total;
    }
    memcpy(shares, found, size * sizeof *found);
}

void ql_find_shares(const struct ql_chains *all)
{
    size_t low = 0, link = 0;
    for (size_t chain = 0; chain < all->count; low += (size_t)all->sizes[chain++]) {
        size_t size = (size_t)all->sizes[chain], first = link;
        while (link < all->links && (size_t)all->origin[link] < low + size)
            link++;
        if (size > all->most)
            continue;
        double *moves = all->room, *exits = moves + size * size, *spare = exits + size;
        memset(moves, 0, size * size * sizeof *moves);
        for (size_t i = first; i < link; i++)
            moves[((size_t)all->origin[i] - low) * size + (size_t)all->end[i] - low] += all->chance[i];
        reduce(size, moves, all->shares + low, exits, spare);
        spread(size, moves, all->shares + low, exits, spare, spare + size);
    }
}
