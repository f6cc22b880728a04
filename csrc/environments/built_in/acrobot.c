/* Sutton's acrobot, as Gymnasium's Acrobot-v1 has it: two links of unit length, mass and moment of
 * inertia, with a torque of -1, 0 or 1 between them. Those constants are multiplied out below. */
#include "trigonometry.h"

static const double GRAVITY = 9.8, SECONDS = 0.2;

struct acrobot {
    double y[4]; /* the two angles, then their velocities */
};

INLINE void reset(struct acrobot *s, uint64_t *random)
{
    for (int i = 0; i < 4; i++)
        s->y[i] = (float)(0.2 * uniform(random) - 0.1);
}

/* Returns the derivative at the state `ahead` seconds along `slope`. */
static struct acrobot derivative(struct acrobot s, struct acrobot slope, double ahead,
                                 double torque)
{
    double y[4];
    for (int i = 0; i < 4; i++)
        y[i] = s.y[i] + ahead * slope.y[i];
    double cos = cosine(y[1]), sin = sine(y[1]);
    double d1 = 3.5 + cos, d2 = 1.25 + 0.5 * cos, ratio = d2 / d1;
    double phi2 = 0.5 * GRAVITY * sine(y[0] + y[1]);
    double phi1 = 1.5 * GRAVITY * sine(y[0]) + phi2 - sin * y[3] * (0.5 * y[3] + y[2]);
    double second = (torque + ratio * phi1 - 0.5 * y[2] * y[2] * sin - phi2) / (1.25 - ratio * d2);
    struct acrobot result = {{y[2], y[3], -(d2 * second + phi1) / d1, second}};
    return result;
}

INLINE struct step_result take_action(struct acrobot *s, uint32_t action)
{
    /* One step of the classical Runge-Kutta method. */
    double torque = (int32_t)action - 1;
    struct acrobot k1 = derivative(*s, *s, 0, torque);
    struct acrobot k2 = derivative(*s, k1, SECONDS / 2, torque);
    struct acrobot k3 = derivative(*s, k2, SECONDS / 2, torque);
    struct acrobot k4 = derivative(*s, k3, SECONDS, torque);
    for (int i = 0; i < 4; i++)
        s->y[i] += SECONDS / 6 * (k1.y[i] + 2 * k2.y[i] + 2 * k3.y[i] + k4.y[i]);

    for (int i = 0; i < 2; i++)
        s->y[i] -= 2 * PI * (s->y[i] / (2 * PI) + ROUNDER - ROUNDER);
    s->y[2] = clip(s->y[2], -4 * PI, 4 * PI);
    s->y[3] = clip(s->y[3], -9 * PI, 9 * PI);

    bool up = -cosine(s->y[0]) - cosine(s->y[0] + s->y[1]) > 1;
    return outcome(up ? 0 : -1, up);
}

INLINE uint32_t look(const struct acrobot *s, float *seen)
{
    for (int i = 0; i < 2; i++) {
        seen[2 * i] = (float)cosine(s->y[i]);
        seen[2 * i + 1] = (float)sine(s->y[i]);
        seen[4 + i] = (float)s->y[2 + i];
    }
    return 0;
}

ADVANCE(acrobot)
{
    EACH_RECORD(acrobot, 6, take_action(s, actions[lane]))
}
