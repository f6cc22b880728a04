/* Moore's mountain car, as in Sutton and Barto's Example 10.1 and Gymnasium's MountainCar-v0.
 * Actions push left, not at all, and right. */
#include "trigonometry.h"

struct mountain_car {
    double position, velocity;
    double right_wall, goal_velocity;
};

INLINE void reset(struct mountain_car *s, uint64_t *random)
{
    s->position = -0.6 + 0.2 * uniform(random);
    s->velocity = 0;
}

INLINE struct step step(struct mountain_car *s, uint32_t action, uint64_t *random)
{
    (void)random;
    double push = 0.001 * ((int32_t)action - 1) - 0.0025 * cosine(3 * s->position);
    s->velocity = clip(s->velocity + push, -0.07, 0.07);
    s->position = clip(s->position + s->velocity, -1.2, s->right_wall);
    if (UNLIKELY(s->position == -1.2 && s->velocity < 0))
        s->velocity = 0;
    return (struct step){-1, s->position >= 0.5 && s->velocity >= s->goal_velocity};
}

INLINE uint32_t observe(const struct mountain_car *s, float *seen)
{
    seen[0] = (float)s->position;
    seen[1] = (float)s->velocity;
    return 0;
}

DEFINE_ENVIRONMENT(mountain_car, 2)
