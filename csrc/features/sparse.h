/* Sparse features: see struct ql_index. The hash table has open addressing. A bucket holds a slot
 * plus one, or 0, below six bits of the hash, which spare most comparisons of keys. */
#ifndef QL_SPARSE_H
#define QL_SPARSE_H
#include "../core/random.h"

enum { SLOT_BITS = 26, SLOT_MASK = (1 << SLOT_BITS) - 1 };

/* Returns one row's part of the index. */
INLINE struct ql_index row_of_index(struct ql_index all, uint32_t slots, uint64_t row)
{
    all.keys += row * slots * all.key_words, all.buckets += row * all.bucket_count, all.met += row;
    return all;
}

/* Where the search for a key begins, and the bits that its bucket has above the slot. */
struct probe {
    uint32_t place, tag;
};

INLINE struct probe probe_for(const struct ql_index *index, const uint64_t *key)
{
    uint64_t hash = 0;
    for (uint32_t k = 0; k < index->key_words; k++)
        hash = split_mix(hash ^ key[k], 0);
    struct probe probe = {scale_word((uint32_t)(hash >> 32), index->bucket_count),
                          (uint32_t)hash << SLOT_BITS};
    return probe;
}

/* Returns the bucket that has the key, or the empty one in which it belongs. */
INLINE uint32_t *bucket_of(const struct ql_index *index, const uint64_t *key, struct probe probe)
{
    for (uint32_t place = probe.place;; place = place + 1 < index->bucket_count ? place + 1 : 0) {
        uint32_t *bucket = index->buckets + place, k = 0;
        if (!*bucket)
            return bucket;
        if ((*bucket ^ probe.tag) > SLOT_MASK)
            continue;
        const uint64_t *known = index->keys + (uint64_t)((*bucket & SLOT_MASK) - 1) * index->key_words;
        while (k < index->key_words && known[k] == key[k])
            k++;
        if (k == index->key_words)
            return bucket;
    }
}

/* Returns the key's slot. A key that is new gets the next one if it `is_met`, or else the last. */
INLINE uint32_t slot_of(const struct ql_index *index, uint32_t slots, const uint64_t *key,
                        struct probe probe, bool is_met)
{
    uint32_t *bucket = bucket_of(index, key, probe);
    if (*bucket)
        return (*bucket & SLOT_MASK) - 1;
    if (!is_met || *index->met + 1 >= slots)
        return slots - 1;
    for (uint32_t k = 0; k < index->key_words; k++)
        index->keys[(uint64_t)*index->met * index->key_words + k] = key[k];
    *bucket = probe.tag | ++*index->met;
    return *index->met - 1;
}

/* In a large table every look misses the caches. So a search for a slot has three stages, each of
 * which asks for what the next will read, and other work comes in between. */
struct search {
    struct ql_index index;
    struct probe probe;
    const uint64_t *key;
    uint64_t number; /* It is the key, unless keys are packed. */
    const float *q;
};

/* `job` is the learner's, and `row` its row of that job's arrays. */
INLINE void begin_search(struct search *search, const struct ql_job *job, uint64_t row,
                         const uint64_t *key, uint32_t next)
{
    search->index = row_of_index(job->features.index, job->features.slots, row);
    search->number = next % QL_TRUNCATED;
    search->key = search->index.packed ? key : &search->number;
    search->q = job->learner.q + row * cells(job);
    search->probe = probe_for(&search->index, search->key);
    __builtin_prefetch(search->index.buckets + search->probe.place);
}

INLINE void fetch_likely_slot(const struct search *search, uint32_t actions)
{
    const struct ql_index *index = &search->index;
    uint32_t place = search->probe.place, bucket = index->buckets[place];
    for (int k = 0; k < 2; k++) { /* This looks at three buckets, with no branch to mispredict. */
        place += ((bucket ^ search->probe.tag) > SLOT_MASK) & (place + 1 < index->bucket_count);
        bucket = index->buckets[place];
    }
    uint64_t likely = (bucket & SLOT_MASK) - (bucket != 0);
    __builtin_prefetch(index->keys + likely * index->key_words);
    __builtin_prefetch(search->q + likely * actions);
}

/* Returns `next`, with the slot in place of the state. */
INLINE uint32_t end_search(const struct search *search, uint32_t slots, uint32_t next)
{
    if (next & QL_TERMINATED)
        return QL_TERMINATED;
    return (next & QL_TRUNCATED) | slot_of(&search->index, slots, search->key, search->probe, true);
}

/* Returns whether one cell would come before another in a dense table. */
INLINE bool comes_first(const uint64_t *keys, uint32_t size, uint32_t actions, uint32_t a, uint32_t b)
{
    for (uint64_t k = 0, one = a / actions, other = b / actions; keys && k < size; k++)
        if (keys[one * size + k] != keys[other * size + k])
            return keys[one * size + k] < keys[other * size + k];
    return a < b;
}

#endif
