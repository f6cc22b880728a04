/* The least that a driver must supply, with no C library. It is compiled as C and as C++. */
#include "core/single.h"

#include "core/maths.c"
#include "core/recorder.c"
#include "core/stage.c"
#include "learners/counting.c"
#include "learners/dyna.c"
#include "learners/n_step.c"
#include "learners/sweeping.c"
#include "learners/traces.c"
#include "learners/update.c"

#include "environments/built_in/cart_pole.c"

INLINE void call_environment(uint64_t code, uint32_t count, uint32_t stride, uint64_t **records,
                             const uint32_t *actions, float *rewards, uint32_t *next,
                             float *observation)
{
    (void)code;
    ql_cart_pole(count, stride, records, actions, rewards, next, observation);
}

INLINE uint32_t call_rule(uint64_t code, uint64_t *record, float *q, float *more_tables,
                          uint32_t slots, uint32_t actions)
{
    (void)code, (void)record, (void)q, (void)more_tables, (void)slots, (void)actions;
    return QL_NO_ACTION;
}

static const struct ql_configuration any = {ANY, ANY, ANY, ANY, ANY, ANY, ALL_OPTIONS};

uint32_t ql_first_action(const struct ql_job *job, struct ql_run *run, float explore,
                         float *scratch)
{
    return first_action(job, any, run, explore, scratch);
}

void train(const struct ql_job *job, const uint64_t *key, float *scratch, struct pack *packs,
           struct lane *lanes, uint32_t steps)
{
    struct context context = context_of(job, any, 0, scratch);
    uint32_t round = 0;
    seed_run(job, 0, 0, key, 0);
    load_lane(&context, packs, 0, lanes, job->learner.runs, steps, round);
    make_ready(&context, packs, 0, lanes, round);
    take_steps(&context, job->environment.table.shared, packs, lanes, 1, steps, &round, steps);
    store_lane(&context, packs, 0, lanes, round);
}
