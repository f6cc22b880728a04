/* Barto, Sutton and Anderson's pole on a cart, without friction, as Gymnasium's CartPole has it.
 * Actions push left and right. */
#include "trigonometry.h"

static const double GRAVITY = 9.8, POLE_MASS = 0.1, MASS = 1.1, HALF_LENGTH = 0.5;
static const double FORCE = 10, SECONDS = 0.02;

struct cart_pole {
    double position, velocity, angle, angular_velocity;
    int64_t sutton_barto_reward; /* -1 for a fall, in place of 1 a step */
};

INLINE void reset(struct cart_pole *s, uint64_t *random)
{
    s->position = 0.1 * uniform(random) - 0.05;
    s->velocity = 0.1 * uniform(random) - 0.05;
    s->angle = 0.1 * uniform(random) - 0.05;
    s->angular_velocity = 0.1 * uniform(random) - 0.05;
}

INLINE struct step_result take_action(struct cart_pole *s, uint32_t action)
{
    double sin = sine(s->angle), cos = cosine(s->angle), spin = s->angular_velocity;
    double moment = POLE_MASS * HALF_LENGTH / MASS;
    double push = (2.0 * action - 1) * (FORCE / MASS) + moment * spin * spin * sin;
    double turning =
        (GRAVITY * sin - cos * push) / (HALF_LENGTH * (4.0 / 3 - POLE_MASS / MASS * cos * cos));

    /* Euler's method. */
    s->position += SECONDS * s->velocity;
    s->velocity += SECONDS * (push - moment * turning * cos);
    s->angle += SECONDS * spin;
    s->angular_velocity += SECONDS * turning;

    bool fell = __builtin_fabs(s->position) > 2.4 || __builtin_fabs(s->angle) > PI / 15;
    return outcome(s->sutton_barto_reward ? -(float)fell : 1, fell);
}

INLINE uint32_t look(const struct cart_pole *s, float *seen)
{
    seen[0] = (float)s->position;
    seen[1] = (float)s->velocity;
    seen[2] = (float)s->angle;
    seen[3] = (float)s->angular_velocity;
    return 0;
}

ADVANCE(cart_pole)
{
    EACH_RECORD(cart_pole, 4, take_action(s, actions[lane]))
}
