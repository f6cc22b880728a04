/* What is done for one run outside any lane: seeding it, and choosing its first action. */
#ifndef QL_SINGLE_H
#define QL_SINGLE_H
#include "scalar.h"

#include "step.h"

/* Returns an empty pack that stands at the run's observation. */
INLINE struct pack pack_at(const struct context *context, const struct ql_run *run,
                           struct tile_rows *tiles)
{
    struct pack pack = ZEROS;
    pack.tiles = tiled(context) ? ready(tiles) : NULL;
    load_observation(context, &pack, 0, run);
    return pack;
}

/* Chooses an action in the observation at which the pack stands. */
INLINE uint32_t choose_with(const struct context *context, struct pack *pack,
                            const struct ql_run *run, float explore, uint32_t draw)
{
    pack->exploring.all = exploring_now(context->job, run);
    pack->explore.all = explore;
    pack->explore_bound.all = explore_bound(explore);
    load_row(context, pack);
    return choose(context, pack, draw).action;
}

INLINE uint32_t first_action(const struct ql_job *job, struct ql_configuration compiled,
                             struct ql_run *run, float explore, float *scratch)
{
    struct context context = context_of(job, compiled, number(job, run), scratch);
    struct tile_rows tiles;
    struct pack pack = pack_at(&context, run, &tiles);
    return choose_with(&context, &pack, run, explore, draw_word(run->event_random));
}

/* Gives a learner's run the generators of (key, stream). The key has 8 words. */
INLINE void seed_learner(const struct ql_job *job, struct ql_run *run, const uint64_t *key,
                         uint64_t stream)
{
    /* Planning draws often, and must not depend on what the environment draws. Nor must a game's
     * player, whose key gives the same starts as the other players' keys. */
    uint32_t kind = job->configuration.environment;
    bool apart = setting_of(job, run)->planning || kind == QL_REPEATED || kind == QL_STAGED;
    for (int k = 0; k < 4; k++) {
        uint64_t bits = split_mix(key[k], stream);
        run->step_random[k] = (uint32_t)bits;
        run->event_random[k] = (uint32_t)(bits >> 32);
        run->environment_random[k] = apart ? (uint32_t)split_mix(key[4 + k], stream) : 0;
    }
    run->action = QL_NO_ACTION;
    if (has_option(job, QL_OWN_UPDATE))
        rule_record_of(job, number(job, run))[QL_GENERATOR] = split_mix(key[3], ~stream);
}

/* Seeds one player's run, and gives it its first observation. A game's first player must be seeded
 * before the others. */
INLINE void seed_run(const struct ql_job *first, uint32_t player, uint64_t index,
                     const uint64_t *key, uint64_t stream)
{
    struct ql_configuration any = {ANY, ANY, ANY, ANY, ANY, ANY, ALL_OPTIONS};
    struct context all = context_of(first, any, index, NULL), context = agent_of(&all, player);
    const struct ql_job *job = context.job;
    struct ql_run *run = &job->learner.runs[index];
    seed_learner(job, run, key, stream);
    if (context.is.environment == QL_COMPILED && player == 0)
        record_of(job, index)[QL_GENERATOR] = split_mix(key[7], ~stream);
    for (int k = 0; staged(&context) && player == 0 && k < 4; k++)
        world_of(&context, index)->random[k] = (uint32_t)(split_mix(key[4 + k], stream) >> 32);

    struct tile_rows tiles;
    struct exchange exchange;
    struct pack pack = pack_at(&context, run, &tiles);
    pack.exchange = &exchange;
    load_environment(&context, &pack, 0, index);
    reset_environment(&context, &pack, 0, run, false);
    store_observation(&context, &pack, 0, run);
}

#endif
