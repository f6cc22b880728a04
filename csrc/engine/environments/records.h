/* What the compiled environments share. */
#ifndef QL_RECORDS_H
#define QL_RECORDS_H
#include <string.h>

#include "../random.h"

INLINE uint64_t *record_of(const struct ql_job *job, const struct ql_run *run)
{
    return job->records + number(job, run) * job->record_words;
}

INLINE bool has_failed(const struct ql_job *job, const struct ql_run *run)
{
    return job->records && record_of(job, run)[QL_FAILURE];
}

INLINE const uint8_t *mask_of(const uint64_t *record)
{
    return (const uint8_t *)(record + QL_HEADER_WORDS);
}

/* From 0 up to 1, in 53 bits. */
INLINE double uniform(uint64_t *record)
{
    uint64_t bits = split_mix(record[QL_GENERATOR], 0);
    record[QL_GENERATOR] += GOLDEN_GAMMA;
    return (double)(int64_t)(bits >> 11) * 0x1p-53;
}

INLINE double clip(double x, double low, double high)
{
    x = x > low ? x : low;
    return x < high ? x : high;
}

/* What one step of one lane gives. */
struct step {
    float reward;
    bool terminated;
};

/* The head of a built-in environment's ql_advance. */
#define ADVANCE(name)                                                                            \
    void ql_##name(uint32_t count, uint32_t stride, uint64_t **records, const uint32_t *actions, \
                   float *rewards, uint32_t *next, float *observations)

/* Its loop, from the file's `reset` and `observe`, and a step of the `struct name` at `s`. */
#define EACH_RECORD(name, dimensions, take_step)                                 \
    for (uint32_t lane = 0; lane < count; lane++) {                              \
        uint64_t *record = records[lane];                                        \
        struct name *s = (struct name *)(record + QL_HEADER_WORDS);              \
        struct step result = {0, false};                                         \
        float seen[dimensions];                                                  \
        if (UNLIKELY(actions[lane] == QL_NO_ACTION))                             \
            reset(s, record);                                                    \
        else                                                                     \
            result = take_step;                                                  \
        rewards[lane] = result.reward;                                           \
        next[lane] = observe(s, seen) | (result.terminated ? QL_TERMINATED : 0); \
        for (uint32_t d = 0; stride && d < dimensions; d++)                      \
            observations[d * stride + lane] = seen[d];                           \
    }

#endif
