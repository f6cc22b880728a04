/* One thread plays a run's greedy policy in a built-in environment, on the random numbers that
 * play.c would use. Those environments pay whole or half numbers, so sums are exact in any order. */
#include "../episodes.h"

INLINE void play_greedy(const struct context *context, struct pack *pack, struct ql_greedy_play *all)
{
    const struct ql_job *job = context->job;
    struct ql_greedy_play play = *all;
    uint64_t stream = 0, steps = 0, *record = record_of(job, 0);
    load_environment(context, pack, 0, 0);
    while (play.episodes < play.wanted) { /* One loop keeps a warp's threads together. */
        if (steps == 0) {
            record[QL_GENERATOR] = stream = split_mix(play.key, play.episodes);
            compiled_reset(context, pack, 0, job->learner.runs);
        }
        load_row(context, pack);
        pack->exchange->action.all = (uint32_t)best_allowed(context->row, ACTIONS, NULL);
        record[QL_GENERATOR] = stream += NEXT_STEP;
        compiled_step(context, pack->exchange, 1);
        read_exchange(context, pack);
        observe(context, pack);
        play.returns += pack->reward.all, play.steps++;
        bool terminated = pack->next.all & QL_TERMINATED;
        if (++steps >= play.cap || terminated)
            play.episodes++, play.terminated += terminated, steps = 0;
    }
    *all = play;
}
