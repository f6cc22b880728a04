/* Who can reach whom. All in time linear in the number of outcomes. */
#include <stdbool.h>
#include <stdlib.h>

#include "solver.h"

/* The usable pairs that can lead into state s are pairs[first[s]] to pairs[first[s + 1] - 1]. */
struct inflow {
    uint32_t *first, *pairs, *queue;
};

static void free_inflow(struct inflow in)
{
    free(in.first);
    free(in.pairs);
    free(in.queue);
}

static bool find_inflow(const struct ql_problem *problem, const uint8_t *usable, struct inflow *in)
{
    uint32_t states = problem->states, pairs = states * problem->actions;
    in->first = calloc(states + 2, sizeof(uint32_t));
    in->pairs = malloc(problem->first[pairs] * sizeof(uint32_t));
    in->queue = malloc(states * sizeof(uint32_t));
    if (!in->first || !in->pairs || !in->queue) {
        free_inflow(*in);
        return false;
    }
    for (uint32_t p = 0; p < pairs; p++)
        for (uint32_t i = problem->first[p]; usable[p] && i < problem->first[p + 1]; i++)
            in->first[problem->next[i] + 2] += !problem->terminated[i];
    for (uint32_t s = 0; s < states; s++)
        in->first[s + 2] += in->first[s + 1];
    for (uint32_t p = 0; p < pairs; p++)
        for (uint32_t i = problem->first[p]; usable[p] && i < problem->first[p + 1]; i++)
            if (!problem->terminated[i])
                in->pairs[in->first[problem->next[i] + 1]++] = p;
    return true;
}

int ql_reach_forward(const struct ql_problem *problem, uint8_t *reached, int exits)
{
    uint32_t *queue = malloc(problem->states * sizeof *queue), count = 0;
    if (!queue)
        return -1;
    for (uint32_t s = 0; s < problem->states; s++)
        if (reached[s])
            queue[count++] = s;
    for (uint32_t head = 0; head < count; head++) {
        const uint32_t *first = problem->first + queue[head] * problem->actions;
        for (uint32_t i = first[0]; i < first[problem->actions]; i++)
            if (!reached[problem->next[i]] && (exits || !problem->terminated[i])) {
                reached[problem->next[i]] = 1;
                queue[count++] = (uint32_t)problem->next[i];
            }
    }
    free(queue);
    return 0;
}

enum { SETTLED = 1, QUEUED = 2 };

/* The usable action likeliest to terminate or enter a settled state, or -1 if none can. */
static int32_t best_way_on(const struct ql_problem *problem, const uint8_t *usable,
                           const uint8_t *reached, uint32_t s)
{
    int32_t best = -1;
    double likeliest = 0;
    for (uint32_t a = 0, p = s * problem->actions; a < problem->actions; a++, p++) {
        double chance = 0;
        for (uint32_t i = problem->first[p]; usable[p] && i < problem->first[p + 1]; i++)
            if (problem->terminated[i] || reached[problem->next[i]] == SETTLED)
                chance += problem->probability[i];
        if (chance > likeliest) {
            best = (int32_t)a;
            likeliest = chance;
        }
    }
    return best;
}

int ql_reach_back(const struct ql_problem *problem, const uint8_t *usable, uint8_t *reached,
                  int32_t *choice)
{
    struct inflow in;
    if (!find_inflow(problem, usable, &in))
        return -1;

    uint32_t count = 0;
    for (uint32_t s = 0; s < problem->states; s++)
        if (!reached[s] && best_way_on(problem, usable, reached, s) >= 0) {
            reached[s] = QUEUED;
            in.queue[count++] = s;
        }
    int layers = 0;
    /* Layer by layer, so that a step sideways does not pass for progress. */
    for (uint32_t head = 0, end; head < count; head = end, layers++) {
        end = count;
        for (uint32_t k = head; k < end; k++)
            choice[in.queue[k]] = best_way_on(problem, usable, reached, in.queue[k]);
        for (uint32_t k = head; k < end; k++) {
            uint32_t s = in.queue[k];
            reached[s] = SETTLED;
            for (uint32_t i = in.first[s]; i < in.first[s + 1]; i++) {
                uint32_t from = in.pairs[i] / problem->actions;
                if (!reached[from]) {
                    reached[from] = QUEUED;
                    in.queue[count++] = from;
                }
            }
        }
    }
    free_inflow(in);
    return layers;
}

int ql_keep_closed(const struct ql_problem *problem, uint8_t *usable)
{
    struct inflow in;
    uint32_t *left = calloc(problem->states, sizeof *left), count = 0;
    if (!left || !find_inflow(problem, usable, &in)) {
        free(left);
        return -1;
    }
    for (uint32_t s = 0; s < problem->states; s++) {
        for (uint32_t a = 0; a < problem->actions; a++)
            left[s] += usable[s * problem->actions + a];
        if (!left[s])
            in.queue[count++] = s;
    }
    for (uint32_t head = 0; head < count; head++)
        for (uint32_t s = in.queue[head], i = in.first[s]; i < in.first[s + 1]; i++) {
            uint32_t p = in.pairs[i];
            if (usable[p] && --left[p / problem->actions] == 0)
                in.queue[count++] = p / problem->actions;
            usable[p] = 0;
        }
    free(left);
    free_inflow(in);
    return 0;
}
