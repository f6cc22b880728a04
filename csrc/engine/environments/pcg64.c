/* Gymnasium seeds an episode by making a new NumPy generator, which takes as long as several
 * steps. This finds the same generator's state, so that the one in use can be set to it.
 * NumPy promises that a seed's stream never changes; the tests compare the two. */
#include "../internal.h"

enum { POOL = 4 };

/* numpy.random.SeedSequence's hash, after O'Neill's seed_seq_fe. */
static uint32_t hash(uint32_t value, uint32_t *constant, uint32_t multiplier)
{
    value ^= *constant;
    value *= *constant *= multiplier;
    return value ^ value >> 16;
}

struct wide {
    uint64_t high, low;
};

static struct wide add(struct wide a, struct wide b)
{
    return (struct wide){a.high + b.high + (a.low + b.low < a.low), a.low + b.low};
}

static struct wide multiply(struct wide a, struct wide b)
{
    uint64_t a0 = (uint32_t)a.low, a1 = a.low >> 32, b0 = (uint32_t)b.low, b1 = b.low >> 32;
    uint64_t middle = a1 * b0 + (a0 * b0 >> 32), carry = (a0 * b1 + (uint32_t)middle) >> 32;
    return (struct wide){a1 * b1 + (middle >> 32) + carry + a.high * b.low + a.low * b.high,
                         a.low * b.low};
}

void ql_pcg64_seed(uint32_t seed, uint64_t *words, uint32_t *spare)
{
    uint32_t pool[POOL], constant = 0x43b0d7e5;
    for (int i = 0; i < POOL; i++)
        pool[i] = hash(i ? 0 : seed, &constant, 0x931e8875);
    for (int from = 0; from < POOL; from++)
        for (int to = 0; to < POOL; to++)
            if (from != to) {
                uint32_t mixed =
                    0xca01f9dd * pool[to] - 0x4973f715 * hash(pool[from], &constant, 0x931e8875);
                pool[to] = mixed ^ mixed >> 16;
            }

    uint64_t key[4] = {0};
    constant = 0x8b51f9dd;
    for (int i = 0; i < 8; i++)
        key[i / 2] |= (uint64_t)hash(pool[i % POOL], &constant, 0x58f38ded) << i % 2 * 32;

    struct wide increment = {key[2] << 1 | key[3] >> 63, key[3] << 1 | 1};
    struct wide state = add(increment, (struct wide){key[0], key[1]});
    state = add(multiply(state, (struct wide){0x2360ED051FC65DA4, 0x4385DF649FCCF645}), increment);
    words[0] = state.low;
    words[1] = state.high;
    words[2] = increment.low;
    words[3] = increment.high;
    spare[0] = spare[1] = 0;
}
