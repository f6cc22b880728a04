/* Seating a crowd's runs, and taking them through their steps. See crowd.h. */
#include "crowd.h"

#include <stdlib.h>
#include <string.h>

#include "calls.h"

#include "../core/single.h"

enum { SEATED_PLAYERS = 128, SPARE_PLACES = 16, MOST_BLOCKS = 8 + 8 * QL_MAX_AGENTS };

/* Blocks of zeros that start on a cache line, and are freed together. */
struct arena {
    void *blocks[MOST_BLOCKS];
    uint32_t count;
    bool failed;
};

static void *zeros(struct arena *arena, size_t bytes)
{
    char *block = arena->blocks[arena->count++] = calloc(bytes + 64, 1);
    arena->failed |= !block;
    return block ? block + -(uintptr_t)block % 64 : NULL;
}

static bool release(struct arena *arena)
{
    while (arena->count)
        free(arena->blocks[--arena->count]);
    return !arena->failed;
}

static struct sitting sitting_for(const struct ql_job *job, uint32_t seats, struct arena *arena)
{
    struct sitting sitting = {.job = job, .members = job->environment.crowd.members};
    size_t places = (size_t)seats * sitting.members + SPARE_PLACES;
    sitting.seats = zeros(arena, seats * sizeof(struct seat));
    sitting.actions = zeros(arena, 4 * places);
    sitting.next = zeros(arena, 4 * places);
    sitting.rewards = zeros(arena, 4 * places);
    size_t each = job->features.tiles.dimensions + 2 * job->features.index.key_words;
    sitting.variables = zeros(arena, 4 * places * each);
    return sitting;
}

/* Puts each player's slot in place of its state. */
static void find_slots(const struct ql_job *job, const uint64_t *record, const uint64_t *keys,
                       uint32_t *next)
{
    enum { AT_ONCE = 16 };
    struct search searches[AT_ONCE];
    uint64_t members = job->environment.crowd.members;
    uint64_t run = (uint64_t)(record - job->environment.records) / job->environment.record_words;
    for (uint64_t first = 0; first < members; first += AT_ONCE) {
        uint64_t end = least(first + AT_ONCE, members);
        for (uint64_t k = first; k < end; k++)
            begin_search(&searches[k - first], job, run * members + k,
                         keys + k * job->features.index.key_words, next[k]);
        for (uint64_t k = first; k < end; k++)
            fetch_likely_slot(&searches[k - first], job->configuration.actions);
        for (uint64_t k = first; k < end; k++)
            next[k] = end_search(&searches[k - first], job->features.slots, next[k]);
    }
}

void ql_step_seat(struct sitting *sitting, uint32_t seat)
{
    const struct ql_job *job = sitting->job;
    uint32_t dimensions = job->features.tiles.dimensions;
    size_t first = (size_t)seat * sitting->members;
    uint32_t stride = dimensions ? sitting->members : job->features.index.packed ? QL_KEYS : 0;
    float *seen = sitting->variables + first * dimensions;
    call_environment(job->environment.code, 1, stride, &sitting->seats[seat].record,
                     sitting->actions + first, sitting->rewards + first, sitting->next + first, seen);
    if (is_sparse(job))
        find_slots(job, sitting->seats[seat].record, (const uint64_t *)(void *)seen,
                   sitting->next + first);
}

/* Returns whether the seat's run is stable by now. If it is, its last bins are filled in. */
static bool is_stable(const struct sitting *sitting, struct seat *seat)
{
    const struct ql_job *job = sitting->job;
    uint64_t steps = seat->steps_at_round_0 + sitting->round;
    return steps >= seat->stable_at && steps >= (seat->stable_at = ql_stable_at(job, seat->index));
}

static void record_stable(const struct ql_job *job, uint64_t index)
{
    const struct ql_crowd *crowd = &job->environment.crowd;
    for (uint32_t k = 0; has_option(job, QL_Q_BY_BIN) && k < crowd->members; k++) {
        const struct ql_job *own = job + crowd->teams[k];
        struct ql_run *run = &own->learner.runs[index * crowd->members + k];
        struct stage stage = {0};
        ql_find_stage(own, run, UINT64_MAX, &stage);
        ql_record_bin(own, run, stage.bin, true);
    }
}

static void assign_places(struct team *team, uint32_t number, uint32_t seated)
{
    const struct ql_crowd *crowd = &team->job->environment.crowd;
    team->size = 0;
    for (uint32_t place = 0; place < seated * crowd->members; place++)
        if (crowd->teams[place % crowd->members] == number)
            team->places[team->size++] = place;
}

bool ql_train_crowd(const struct ql_job *job, struct team_code (*code_for)(const struct ql_job *),
                    struct claim claim)
{
    struct ql_queue *queue = claim.queue;
    uint32_t members = job->environment.crowd.members, count = job->environment.players;
    uint32_t seats = (uint32_t)least(queue->claim, 1 + (SEATED_PLAYERS - 1) / members), seated = 0;
    struct arena arena = {0};
    struct sitting sitting = sitting_for(job, seats, &arena);
    struct team teams[QL_MAX_AGENTS];
    struct team_code code[QL_MAX_AGENTS];
    for (uint32_t t = 0; t < count; t++) {
        size_t size = 0;
        for (uint32_t k = 0; k < members; k++)
            size += seats * (job->environment.crowd.teams[k] == t);
        struct team_code own = code[t] = code_for(&job[t]);
        size_t packs = size / own.width + 1;
        teams[t] = (struct team){
            .job = &job[t],
            .places = zeros(&arena, 4 * (size + SPARE_PLACES)),
            .whole = count == 1,
            .packs = zeros(&arena, packs * own.pack),
            .lanes = zeros(&arena, size * own.lane),
            .tiles = zeros(&arena, job->features.tiles.dimensions ? packs * own.tile_rows : 0),
            .exchanges = zeros(&arena, own.lanes / own.width * own.exchange),
            .row = zeros(&arena, own.row),
            .due = zeros(&arena, 8 * (size / own.lanes + 1)),
        };
    }
    __atomic_store_n(&queue->loop, code[0].name, __ATOMIC_RELAXED);
    sitting.first_row = (uint64_t)queue->runs[queue->first] * members, sitting.stop = queue->stop;
    uint32_t rounds_per_look = 1 + (uint32_t)((1 << 18) / (queue->step_cost * seats));
#define EACH_TEAM(phase) \
    for (uint32_t t = 0; t < count; t++) code[t].work(&teams[t], &sitting, phase)

    for (bool leaving = arena.failed; !leaving;) {
        for (int64_t index; seated < seats && (index = ql_next_run(job, &claim)) >= 0; seated++)
            sitting.seats[seated] = (struct seat){
                .index = (uint64_t)index,
                .record = record_of(job, (uint64_t)index),
                .steps_at_round_0 = job->learner.runs[(uint64_t)index * members].steps - sitting.round,
                .examined = sitting.round,
            };
        if (seated == 0) {
            __atomic_store_n(&queue->idle, true, __ATOMIC_RELAXED);
            break;
        }
        for (uint32_t t = 0; t < count; t++)
            assign_places(&teams[t], t, seated);
        EACH_TEAM(LOAD);
        for (sitting.finished = false; !sitting.finished && !leaving;) {
            sitting.round++;
            EACH_TEAM(MOVE);
            for (uint32_t s = 0; s < seated; s++)
                ql_step_seat(&sitting, s);
            EACH_TEAM(LEARN);
            EACH_TEAM(EVENTS);
            for (uint32_t s = 0; s < seated; s++)
                sitting.finished |= is_stable(&sitting, &sitting.seats[s]);
            leaving = sitting.round % rounds_per_look == 0 &&
                      (slice_over(claim.slice) || __atomic_load_n(&queue->idle, __ATOMIC_RELAXED));
        }
        EACH_TEAM(STORE);
        for (uint32_t s = seated; s-- > 0;) {
            if (is_stable(&sitting, &sitting.seats[s]))
                record_stable(job, sitting.seats[s].index);
            if (!ql_can_step(job, sitting.seats[s].index, queue->stop))
                sitting.seats[s] = sitting.seats[--seated];
        }
    }
    return release(&arena);
}

bool ql_seed_crowd(const struct ql_job *job, const uint64_t *keys, const uint64_t *streams,
                   uint64_t count)
{
    struct arena arena = {0};
    struct sitting sitting = sitting_for(job, 1, &arena);
    uint32_t members = sitting.members, dimensions = job->features.tiles.dimensions;
    for (uint64_t i = 0; !arena.failed && i < count; i++) {
        uint64_t *record = sitting.seats->record = record_of(job, i);
        record[QL_GENERATOR] = split_mix(keys[7], ~streams[i]);
        sitting.actions[0] = QL_NO_ACTION;
        ql_step_seat(&sitting, 0);
        for (uint32_t k = 0; !record[QL_FAILURE] && k < members; k++) {
            const struct ql_job *own = job + job->environment.crowd.teams[k];
            struct ql_run *run = &own->learner.runs[i * members + k];
            seed_learner(own, run, keys + 8 * (size_t)k, streams[i]);
            run->state = sitting.next[k] < own->features.slots ? sitting.next[k] : 0;
            for (uint32_t d = 0; d < dimensions; d++)
                variables_of(own, run)[d] = sitting.variables[(size_t)d * members + k];

            struct ql_configuration any = {QL_CROWD, QL_ALONE, ANY, ANY, ANY, ANY, ALL_OPTIONS};
            struct context context = context_of(own, any, i * members + k, NULL);
            struct tile_rows tiles = {0};
            struct pack pack = pack_at(&context, run, &tiles);
            if (uses(&context, QL_CHANGING_MASKS))
                note_mask(&context, &pack, 0, mask_of(record) + (size_t)k * context.is.actions, false);
        }
    }
    return release(&arena);
}
