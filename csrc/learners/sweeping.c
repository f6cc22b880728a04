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

/* Priorities are never negative, so their bits are in the same order, and quicker to compare. */
INLINE uint64_t rank_of(const struct model *model, uint32_t cell)
{
    uint64_t bits;
    copy_bytes(&bits, &model->pairs[cell].priority, sizeof bits);
    return bits;
}

INLINE bool precedes(const struct model *model, uint32_t a, uint32_t b)
{
    uint64_t first = rank_of(model, a), second = rank_of(model, b);
    if (UNLIKELY(first == second))
        return comes_first(model->keys, model->key_words, model->actions, a, b);
    return first > second;
}

INLINE void put(const struct model *model, uint32_t cell, uint32_t place)
{
    model->queue[(size_t)place - 1] = cell;
    model->pairs[cell].place = place;
}

/* Puts the cell at that place, or as far above it as it belongs. Places count from 1. */
INLINE void sift_up(const struct model *model, uint32_t cell, uint32_t place)
{
    for (; place > 1 && precedes(model, cell, model->queue[place / 2 - 1]); place /= 2)
        put(model, model->queue[place / 2 - 1], place);
    put(model, cell, place);
}

/* Adds the cell to the queue, or moves it up. */
INLINE void promote(const struct model *model, uint32_t cell, uint32_t room)
{
    uint32_t place = model->pairs[cell].place, absent = !place;
    *model->queued += absent & (*model->queued < room);
    sift_up(model, cell, place | (*model->queued & -absent));
}

/* Takes a queued cell out. Its gap sinks to the bottom without a branch on any comparison, and the
 * last cell fills it there. */
INLINE void take_out(const struct model *model, uint32_t cell, uint32_t place)
{
    uint32_t count = --*model->queued, last = model->queue[count];
    if (place <= count) {
        for (uint32_t child; (child = 2 * place) <= count; place = child) {
            uint32_t left = model->queue[child - 1], right = model->queue[child];
            uint32_t second = precedes(model, right, left) & (child < count);
            put(model, left ^ ((left ^ right) & -second), place);
            child += second;
        }
        sift_up(model, last, place);
    }
    model->pairs[cell].place = 0;
}

INLINE void count_outcome(struct model model, uint32_t *link_count, uint32_t cell,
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

/* Returns what a change in the value of link k's state adds to its pair's priority. */
INLINE double rise_by(const struct model *model, uint32_t k, double change)
{
    return k ? change * model->links[k - 1].count / model->pairs[model->links[k - 1].cell].count : 0;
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
    double gamma = learner.setting->gamma, theta = learner.setting->theta;
    uint32_t room = cells(job);

    count_outcome(model, links->link_count + index, *step->taken, step->outcome);

    /* The pair of the real step comes first. */
    for (uint32_t n = 0; n <= learner.setting->planning && (!n || *model.queued); n++) {
        uint32_t cell = n ? *model.queue : *step->taken, state = cell / learner.actions;
        struct ql_pair *pair = &model.pairs[cell];
        if (n || (pair->place && *model.queued))
            take_out(&model, cell, n ? 1 : pair->place);
        pair->priority = 0;
        double ahead = 0, before = best_value(&learner, state);
        for (uint32_t k = pair->last_link; k; k = model.links[k - 1].same_cell)
            ahead += model.links[k - 1].count * best_value(&learner, model.links[k - 1].state);
        move_toward(&learner, &cell, (float)(pair->rewards / pair->count),
                    (float)((pair->rewards + gamma * ahead) / pair->count));
        note_change(&learner, cell);

        double change = gamma * __builtin_fabs(best_value(&learner, state) - before);
        if (!(change > 0) || !learner.setting->planning)
            continue;
        /* Each division is begun a turn early, so that the queue's branches do not wait for it. */
        uint32_t k = model.last_into[state];
        for (double rise = rise_by(&model, k, change), next; k; rise = next) {
            const struct ql_link *link = &model.links[k - 1];
            next = rise_by(&model, k = link->same_state, change);
            if ((model.pairs[link->cell].priority += rise) > theta)
                promote(&model, link->cell, room);
        }
    }
}

DEFINE_UPDATE(ql_plan_by_priority, plan_by_priority)
