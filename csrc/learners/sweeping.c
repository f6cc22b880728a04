/* Prioritized sweeping (Sutton and Barto, 8.4), with expected updates on a model of counts.
 * A pair's priority adds up what its successors' values have moved since its last update, each
 * weighted by its probability. The queue is a binary heap of cells. */
#include "../features/sparse.h"
#include "update.h"

/* One run's part of the job's arrays. */
struct model {
    struct ql_pair *pairs;
    struct ql_link *links;
    uint32_t *last_into, *queue, *queued;
    const uint64_t *keys; /* of sparse states, so that ties fall as in a dense table */
    uint32_t key_words, actions;
};

INLINE bool precedes(struct model model, uint32_t a, uint32_t b)
{
    double first = model.pairs[a].priority, second = model.pairs[b].priority;
    return first > second ||
           (first == second && comes_first(model.keys, model.key_words, model.actions, a, b));
}

INLINE void put(struct model model, uint32_t cell, uint32_t place)
{
    model.queue[place - 1] = cell;
    model.pairs[cell].place = place;
}

/* Adds the cell to the queue, or moves it up. Places count from 1. */
static void promote(struct model model, uint32_t cell, uint32_t room)
{
    uint32_t place = model.pairs[cell].place;
    if (!place)
        place = *model.queued += *model.queued < room;
    for (; place > 1 && precedes(model, cell, model.queue[place / 2 - 1]); place /= 2)
        put(model, model.queue[place / 2 - 1], place);
    put(model, cell, place);
}

static uint32_t pop(struct model model)
{
    uint32_t first = model.queue[0], count = --*model.queued, last = model.queue[count], place = 1;
    for (uint32_t child; (child = 2 * place) <= count; place = child) {
        child += child < count && precedes(model, model.queue[child], model.queue[child - 1]);
        if (!precedes(model, model.queue[child - 1], last))
            break;
        put(model, model.queue[child - 1], place);
    }
    put(model, last, place);
    model.pairs[first].place = 0;
    model.pairs[first].priority = 0;
    return first;
}

static void count_outcome(struct model model, uint32_t *link_count, uint32_t cell,
                          struct ql_outcome outcome)
{
    struct ql_pair *pair = &model.pairs[cell];
    pair->count++;
    pair->rewards += outcome.reward;
    if (outcome.next & QL_TERMINATED)
        return;
    uint32_t k = pair->last_link;
    while (k && model.links[k - 1].state != outcome.next)
        k = model.links[k - 1].same_cell;
    if (!k) {
        k = ++*link_count;
        struct ql_link link = {0, cell, outcome.next, pair->last_link,
                               model.last_into[outcome.next]};
        model.links[k - 1] = link;
        pair->last_link = model.last_into[outcome.next] = k;
    }
    model.links[k - 1].count++;
}

INLINE void plan_by_priority(struct learner learner, const struct transition *step)
{
    learner.tilings = 1;
    const struct ql_job *job = learner.job;
    uint64_t index = number(job, learner.run);
    const struct ql_sweeping *all = &job->learner.sweeping;
    const struct ql_links *links = &job->learner.model;
    uint32_t size = job->features.index.key_words;
    struct model model = {all->pairs + index * cells(job), links->links + index * links->link_room,
                          all->last_into + index * job->features.slots,
                          all->queue + index * cells(job), all->queued + index,
                          has_keys(job) ? job->features.index.keys + index * job->features.slots * size : NULL,
                          size, learner.actions};
    double gamma = learner.setting->gamma;

    count_outcome(model, links->link_count + index, *step->taken, step->outcome);
    model.pairs[*step->taken].priority = INFINITE;
    promote(model, *step->taken, cells(job));

    for (uint32_t n = 0; n <= learner.setting->planning && *model.queued; n++) {
        uint32_t cell = pop(model), state = cell / learner.actions;
        const struct ql_pair *pair = &model.pairs[cell];
        double ahead = 0, before = best_value(&learner, state);
        for (uint32_t k = pair->last_link; k; k = model.links[k - 1].same_cell)
            ahead += model.links[k - 1].count * best_value(&learner, model.links[k - 1].state);
        move_toward(&learner, &cell, (float)(pair->rewards / pair->count),
                    (float)((pair->rewards + gamma * ahead) / pair->count));
        note_change(&learner, cell);

        double change = gamma * __builtin_fabs(best_value(&learner, state) - before);
        if (!(change > 0) || !learner.setting->planning)
            continue;
        for (uint32_t k = model.last_into[state]; k; k = model.links[k - 1].same_state) {
            const struct ql_link *link = &model.links[k - 1];
            struct ql_pair *earlier = &model.pairs[link->cell];
            earlier->priority += change * link->count / earlier->count;
            if (earlier->priority > learner.setting->theta)
                promote(model, link->cell, cells(job));
        }
    }
}

DEFINE_UPDATE(ql_plan_by_priority, plan_by_priority)
