/* From the states that a compiled environment gives, to their slots. */
#include "sparse.h"

/* Puts slots in place of `count` states. In a large table every look misses the caches, so all
 * lanes ask for their buckets, and then for their keys and rows, before any of them waits. */
INLINE void find_slots(const struct ql_job *first, const struct ql_job **jobs, const uint64_t *rows,
                       uint32_t count, const uint64_t *keys, uint32_t words, uint32_t *next)
{
    struct ql_index indices[QL_MAX_CALL];
    struct probe probes[QL_MAX_CALL];
    uint32_t slots = first->features.slots, actions = first->configuration.actions;
    for (uint32_t i = 0; i < count; i++) {
        indices[i] = row_of_index(jobs[i]->features.index, slots, rows[i]);
        indices[i].key_words = words;
        probes[i] = probe_for(&indices[i], keys + i * words);
        __builtin_prefetch(indices[i].buckets + probes[i].place);
    }
    for (uint32_t i = 0; i < count; i++) {
        uint64_t likely = indices[i].buckets[probes[i].place] & SLOT_MASK;
        likely -= likely > 0;
        __builtin_prefetch(indices[i].keys + likely * words);
        __builtin_prefetch(jobs[i]->learner.q + (rows[i] * slots + likely) * actions);
    }
    for (uint32_t i = 0; i < count; i++)
        if (!(next[i] & QL_TERMINATED))
            next[i] = (next[i] & QL_TRUNCATED) |
                      slot_of(&indices[i], slots, keys + i * words, probes[i], true);
        else
            next[i] = QL_TERMINATED;
}

EXPORTED void ql_find_slots(const struct ql_job *job, uint32_t count, uint64_t **records,
                            const uint64_t *keys, uint32_t *next)
{
    const struct ql_environment *environment = &job->environment;
    uint32_t members = job->configuration.environment == QL_CROWD ? environment->crowd.members : 0;
    uint32_t words = job->features.index.key_words;
    for (uint32_t first = 0, all = members ? members : count; first < all; first += QL_MAX_CALL) {
        const struct ql_job *jobs[QL_MAX_CALL];
        uint64_t rows[QL_MAX_CALL], numbers[QL_MAX_CALL];
        uint32_t some = (uint32_t)least(all - first, QL_MAX_CALL);
        for (uint32_t i = 0; i < some; i++) {
            const uint64_t *record = records[members ? 0 : i];
            uint64_t run = (uint64_t)(record - environment->records) / environment->record_words;
            bool turns = job->configuration.movers == QL_IN_TURN;
            uint64_t mover = turns ? record[environment->player_word] : 0;
            jobs[i] = job + (mover < environment->players ? mover : 0);
            rows[i] = members ? run * members + first + i : run;
            numbers[i] = next[first + i] % QL_TRUNCATED;
        }
        if (words == 1)
            find_slots(job, jobs, rows, some, job->features.index.packed ? keys + first : numbers, 1,
                       next + first);
        else
            find_slots(job, jobs, rows, some, keys + (uint64_t)first * words, words, next + first);
    }
}
