/* Random numbers, and what one run draws with them. */
#ifndef QL_RANDOM_H
#define QL_RANDOM_H
#include "runs.h"

/* Blackman and Vigna's xoshiro128++, for plain words and for vectors of them alike. */
#define ROTATE(x, k) (((x) << (k)) | ((x) >> (32 - (k))))
#define XOSHIRO_OUTPUT(s0, s3) (ROTATE((s0) + (s3), 7) + (s0))
#define XOSHIRO_ADVANCE(word, s0, s1, s2, s3)                     \
    do {                                                          \
        word a = s0, b = s1, c = (s2) ^ a, d = (s3) ^ b;          \
        s0 = a ^ d, s1 = b ^ c, s2 = c ^ b << 9, s3 = ROTATE(d, 11); \
    } while (0)

INLINE uint32_t draw_word(uint32_t *s)
{
    uint32_t result = XOSHIRO_OUTPUT(s[0], s[3]);
    XOSHIRO_ADVANCE(uint32_t, s[0], s[1], s[2], s[3]);
    return result;
}

/* One draw u serves a whole step. It says whether to explore; u * FOR_ACTION picks the action,
 * and u * FOR_OUTCOME the outcome. Each product alone is exactly uniform. The three form a
 * lattice, chosen for its evenness (Zaremba's index), on which any joint event has the
 * probability that independent draws would give it, to within about 1e-7. */
#define FOR_ACTION 0x9E3779B9u
#define FOR_OUTCOME 0xBBB43AB5u

/* Maps a draw uniformly onto 0 to count - 1. */
INLINE uint32_t scale_word(uint32_t draw, uint32_t count)
{
    return (uint32_t)(((uint64_t)draw * count) >> 32);
}

/* Returns the first of `count` choices whose bound is not below the draw, read as signed. */
INLINE uint32_t search(const int32_t *bounds, uint32_t count, uint32_t draw)
{
    uint32_t low = 0;
    for (uint32_t half; (half = count / 2) > 0; count -= half)
        low += half & -(uint32_t)((int32_t)draw > bounds[low + half - 1]);
    return low;
}

#define GOLDEN_GAMMA 0x9E3779B97F4A7C15u

/* Returns output number + 1 of the SplitMix64 generator that starts at `key`. */
INLINE uint64_t split_mix(uint64_t key, uint64_t number)
{
    uint64_t z = key + (number + 1) * GOLDEN_GAMMA;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9u;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBu;
    return z ^ (z >> 31);
}

/* Returns the generator that the run's environment draws from. */
INLINE uint32_t *environment_random(struct ql_run *run)
{
    uint32_t *own = run->environment_random;
    return own[0] | own[1] | own[2] | own[3] ? own : run->event_random;
}

#endif
