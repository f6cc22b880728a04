/* What sampling needs set up: bounds from probabilities, and generators from a seed. */
#include "environments/records.h"
#include "environments/starts.h"

void ql_lay_bounds(const uint32_t *first, uint32_t groups, const double *probability,
                   int32_t *bounds)
{
    for (uint32_t g = 0; g < groups; g++) {
        double sum = 0;
        for (uint32_t i = first[g]; i < first[g + 1]; i++) {
            sum += probability[i];
            uint64_t draws = least((uint64_t)(sum * 0x1p32 + 0.5), 0x100000000);
            bounds[i] = (int32_t)(INT32_MIN + (int64_t)(draws ? draws - 1 : 0));
        }
        bounds[first[g + 1] - 1] = INT32_MAX;
    }
}

void ql_lay_guides(const struct ql_table *table, uint32_t pairs, struct ql_guide *guides)
{
    int64_t stretch = (int64_t)1 << (32 - table->guide_bits);
    for (uint32_t pair = 0; pair < pairs; pair++) {
        uint32_t outcome = table->first[pair], last = table->first[pair + 1] - 1;
        for (int64_t low = INT32_MIN; low <= INT32_MAX; low += stretch, guides++) {
            while (table->bounds[outcome] < low)
                outcome++;
            for (uint32_t k = 0; k < 3; k++)
                guides->bounds[k] = table->bounds[least(outcome + k, last)];
            bool more = table->bounds[least(outcome + 3, last)] < low + stretch - 1;
            guides->outcome = outcome | (uint32_t)more << 31;
        }
    }
}

void ql_seed(const struct ql_job *job, const uint64_t *key, const uint64_t *numbers,
             uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        struct ql_run *run = &job->runs[i];
        for (int k = 0; k < 4; k++) {
            uint64_t bits = split_mix(key[k], numbers[i]);
            run->step_random[k] = (uint32_t)bits;
            run->event_random[k] = (uint32_t)(bits >> 32);
            /* Planning draws often, and must not depend on what the environment draws. Nor must
             * a game's agent, whose key gives the same starts as the others'. */
            if (job->settings[run->setting].planning || job->game.payoffs)
                run->environment_random[k] = (uint32_t)split_mix(key[4 + k], numbers[i]);
        }
        if (job->table.starts)
            run->state = draw_start(&job->table, own_starts(job, run), environment_random(run));
        if (job->rule_records)
            job->rule_records[i * job->rule_words + QL_GENERATOR] = split_mix(key[3], ~numbers[i]);
        if (job->advance) {
            record_of(job, run)[QL_GENERATOR] = split_mix(key[7], ~numbers[i]);
            if (ql_reset(job, run) && job->excluded && !job->moves)
                ql_note_mask(job, run);
        }
        run->action = QL_NO_ACTION;
    }
}
