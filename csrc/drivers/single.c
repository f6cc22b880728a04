/* The entry points that work on one run at a time, outside any loop. */
#include "calls.h"
#include "crowd.h"

#include "../core/single.h"

uint32_t ql_first_action(const struct ql_job *job, struct ql_run *run, float explore,
                         float *scratch)
{
    struct ql_configuration any = {ANY, ANY, ANY, ANY, ANY, ANY, ALL_OPTIONS};
    struct ql_configuration four = {QL_TABLE, QL_ALONE, QL_DENSE, QL_SARSA, QL_ONE_STEP, 4, 0};
    struct ql_configuration six = {QL_TABLE, QL_ALONE, QL_DENSE, QL_SARSA, QL_ONE_STEP, 6, 0};
    float row[FIXED_ACTIONS];
    if (scratch)
        return first_action(job, any, run, explore, scratch);
    return job->configuration.actions == 4 ? first_action(job, four, run, explore, row)
                                           : first_action(job, six, run, explore, row);
}

int ql_seed(const struct ql_job *job, const uint64_t *keys, const uint64_t *streams, uint64_t count)
{
    if (job->configuration.environment == QL_CROWD)
        return ql_seed_crowd(job, keys, streams, count) ? 0 : -1;
    for (uint32_t k = 0; k < job->environment.players; k++)
        for (uint64_t i = 0; i < count; i++)
            seed_run(job, k, i, keys + 8 * k, streams[i]);
    return 0;
}

void ql_find_greedy(const struct ql_job *job, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        for (uint32_t slot = 0; slot < job->features.slots; slot++)
            find_greedy(job, &job->learner.runs[i], slot);
}

void ql_find_tiles(const struct ql_tiles *tiles, const float *observations, uint64_t count,
                   uint32_t *slots)
{
    for (uint64_t i = 0; i < count; i++)
        find_tiles(tiles, tiles->tilings, 1, (const floats *)observations + i * tiles->dimensions, 0,
                   (words *)slots + i * tiles->tilings);
}

int ql_build_index(const struct ql_index *all, uint32_t slots, uint64_t rows)
{
    enum { AHEAD = 16 };
    for (uint64_t row = 0; row < rows; row++) {
        struct ql_index own = row_of_index(*all, slots, row);
        struct probe probes[AHEAD];
        for (uint64_t slot = 0, met = *own.met; slot < met + AHEAD; slot++) {
            struct probe *probe = &probes[slot % AHEAD];
            if (slot >= AHEAD) {
                uint32_t *bucket = bucket_of(&own, own.keys + (slot - AHEAD) * own.key_words, *probe);
                if (*bucket)
                    return false;
                *bucket = probe->tag | (uint32_t)(slot - AHEAD + 1);
            }
            if (slot < met) {
                *probe = probe_for(&own, own.keys + slot * own.key_words);
                __builtin_prefetch(own.buckets + probe->place);
            }
        }
    }
    return true;
}

void ql_look_up(const struct ql_index *index, uint32_t slots, const uint64_t *keys, uint64_t count,
                uint32_t *found)
{
    for (uint64_t i = 0; i < count; i++, keys += index->key_words)
        found[i] = slot_of(index, slots, keys, probe_for(index, keys), false);
}
