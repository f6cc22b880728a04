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

INLINE struct step_result take_action(struct mountain_car *s, uint32_t action, double cos)
{
    double push = 0.001 * ((int32_t)action - 1) - 0.0025 * cos;
    s->velocity = clip(s->velocity + push, -0.07, 0.07);
    s->position = clip(s->position + s->velocity, -1.2, s->right_wall);
    if (UNLIKELY(s->position == -1.2 && s->velocity < 0))
        s->velocity = 0;
    return outcome(-1, (s->position >= 0.5) & (s->velocity >= s->goal_velocity));
}

INLINE uint32_t look(const struct mountain_car *s, float *seen)
{
    seen[0] = (float)s->position;
    seen[1] = (float)s->velocity;
    return 0;
}

#ifndef QL_NO_VECTORS
/* A step is one long chain, most of it the cosine. So those are taken first, side by side. */
NOINLINE void advance_several(uint32_t count, uint32_t stride, uint64_t **records,
                              const uint32_t *actions, float *rewards, uint32_t *next,
                              float *observations)
{
    two_reals cos[QL_MAX_CALL / 2] = ZEROS;
    for (uint32_t i = 0; i < count; i += 2) {
        const struct mountain_car *first = (struct mountain_car *)(records[i] + QL_HEADER_WORDS);
        const struct mountain_car *second =
            (struct mountain_car *)(records[i + (i + 1 < count)] + QL_HEADER_WORDS);
        two_reals positions = {first->position, second->position};
        cos[i / 2] = 3 * positions;
    }
    cosines(cos, count);
    EACH_RECORD(mountain_car, 2, take_action(s, actions[lane], cos[lane / 2][lane % 2]))
}
#endif

ADVANCE(mountain_car)
{
#ifndef QL_NO_VECTORS
    if (count != 1) {
        advance_several(count, stride, records, actions, rewards, next, observations);
        return;
    }
#endif
    EACH_RECORD(mountain_car, 2, take_action(s, actions[lane], cosine(3 * s->position)))
}
