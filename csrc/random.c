/* Marsaglia's xorshift128, and the article's two ways to use a draw. */
#include "article.h"

uint32_t random_draw(struct random_t *random)
{
    uint32_t *w = random->w;
    uint32_t t = w[3];
    t ^= t << 11;
    t ^= t >> 8;
    w[3] = w[2];
    w[2] = w[1];
    w[1] = w[0];
    w[0] ^= t ^ (w[0] >> 19);
    return w[0];
}

/* Both ends are included. */
uint32_t random_int(struct random_t *random, uint32_t lo, uint32_t hi)
{
    return lo + random_draw(random) % (hi - lo + 1);
}

float random_float(struct random_t *random, float lo, float hi)
{
    return lo + (hi - lo) * (float)(random_draw(random) / (double)UINT32_MAX);
}
