/* The built-in environments by name, and the start of any compiled one's episode. */
#include "records.h"

#define EACH_BUILT_IN(apply) apply(acrobot) apply(blackjack) apply(cart_pole) apply(mountain_car)

#define DECLARE(name) ql_advance ql_##name;
EACH_BUILT_IN(DECLARE)

ql_advance *ql_built_in(const char *name)
{
#define FIND(each) strcmp(name, #each) == 0 ? ql_##each :
    return EACH_BUILT_IN(FIND) NULL;
}

bool ql_reset(const struct ql_job *job, struct ql_run *run)
{
    uint64_t *record = record_of(job, run);
    uint32_t action = QL_NO_ACTION, state = 0, dimensions = job->tiles.dimensions;
    float rewards[QL_MAX_AGENTS];
    float *variables = dimensions ? job->observation + number(job, run) * dimensions : NULL;
    if (!record[QL_FAILURE])
        job->advance(1, dimensions > 0, &record, &action, rewards, &state, variables);
    run->state = state < job->states ? state : 0;
    return !record[QL_FAILURE];
}
