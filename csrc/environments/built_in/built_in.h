/* What the built-in environments share. The build finds each one by the name of its file. */
#ifndef QL_BUILT_IN_H
#define QL_BUILT_IN_H
#include "../../core/random.h"

/* Returns a number from 0 up to 1, with 53 random bits. */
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
struct step_result {
    float reward;
    bool terminated;
};

INLINE struct step_result outcome(float reward, bool terminated)
{
    struct step_result result = {reward, terminated};
    return result;
}

/* The head of a built-in environment's function: see call_environment in core/driver.h. */
#define ADVANCE(name)                                                                            \
    EXPORTED void ql_##name(uint32_t count, uint32_t stride, uint64_t **records,                 \
                            const uint32_t *actions, float *rewards, uint32_t *next,             \
                            float *observations)

/* That function's loop. It uses the file's `reset` and `look`, and `take_step`, which steps the
 * `struct name` at `s`. */
#define EACH_RECORD(name, dimensions, take_step)                                 \
    for (uint32_t lane = 0; lane < count; lane++) {                              \
        uint64_t *record = records[lane];                                        \
        struct name *s = (struct name *)(record + QL_HEADER_WORDS);              \
        struct step_result result = {0, false};                                         \
        float seen[dimensions];                                                  \
        if (UNLIKELY(actions[lane] == QL_NO_ACTION))                             \
            reset(s, record);                                                    \
        else                                                                     \
            result = take_step;                                                  \
        rewards[lane] = result.reward;                                           \
        next[lane] = look(s, seen) | (result.terminated ? QL_TERMINATED : 0); \
        UNROLL_ALL                                                               \
        for (uint32_t d = 0; stride && d < dimensions; d++)                      \
            observations[d * stride + lane] = seen[d];                           \
    }

#endif
