/* The vector backends' shortcuts: three of ql_learn's updates for all lanes at once. */
#ifndef QL_ACROSS_H
#define QL_ACROSS_H
#include <string.h>

#include "../core/context.h"
#include "../learners/dyna.h"
#include "../learners/targets.h"
#include "queue.h"

enum shortcut { BY_LANE, RESIDUES, DENSE_TRACES, DYNA };

enum { BLOCK = WIDTH < 8 ? 8 : WIDTH }; /* of dense traces; a table has 64 at most */

/* What they keep for one pack. */
struct shortcuts {
    words index;    /* the run's number, counted from the context's first */
    words planning; /* its planning steps */
    floats trace_decay;
    double power[WIDTH], step_size[WIDTH]; /* where the step size goes by visits */
    float *traces;                         /* dense_room for each lane */
    uint64_t in_use[WIDTH]; /* a bit for each whole block of those that may not be all zeros */
};

/* Sets step_size in GROUP packs, for the visits that they are about to count. */
NOINLINE void size_steps(const uint64_t *visits, const struct pack *packs)
{
    doubles count[GROUP], power[GROUP], size[GROUP];
    vl any = {0};
    for (int p = 0; p < GROUP; p++) {
        count[p] = gather_counts(visits, packs[p].cell.at);
        memcpy(&power[p], packs[p].shortcuts->power, sizeof *power);
        EACH_HALF(h) {
            size[p].half[h] = 1 / (count[p].half[h] += 1);
            any |= HOLDS(power[p].half[h] != 1);
        }
    }
    if (signs((vu)any)) {
        take_log(count, GROUP);
        EACH_CHAIN(k, GROUP)
            CHAIN(count, k) *= -CHAIN(power, k);
        take_exp(count, GROUP);
        EACH_CHAIN(k, GROUP)
            CHAIN(size, k) = select_d(HOLDS(CHAIN(power, k) != 1), CHAIN(count, k), CHAIN(size, k));
    }
    for (int p = 0; p < GROUP; p++)
        memcpy(packs[p].shortcuts->step_size, &size[p], sizeof *size);
}

/* Does what move_toward does with residues. */
NOINLINE void move_all_toward(const struct ql_job *job, uint64_t first_run, const struct pack *pack,
                              unsigned live, vf target)
{
    uint64_t first = first_run * cells(job);
    float *q = job->learner.q + first, *residue = job->learner.residue + first;
    doubles alpha = widen(pack->alpha.all);
    if (has_option(job, QL_VISITS)) {
        uint64_t *visits = job->learner.visits + first;
        memcpy(&alpha, pack->shortcuts->step_size, sizeof alpha);
        UNROLL(16)
        for (unsigned lane = 0; lane < WIDTH; lane++)
            if (lane < live)
                visits[pack->cell.at[lane]]++;
    }
    doubles sum = widen(gather(q, pack->cell.at)), rest = widen(gather(residue, pack->cell.at));
    doubles goal = widen(target);
    EACH_HALF(h) {
        vd old = sum.half[h] + rest.half[h];
        sum.half[h] = old + alpha.half[h] * (goal.half[h] - old);
    }
    vf value = narrow(sum.half);
    rest = widen(value);
    EACH_HALF(h)
        rest.half[h] = sum.half[h] - rest.half[h];
    scatter_live(q, &pack->cell, value, live);
    scatter_live(residue, &pack->cell, narrow(rest.half), live);
}

INLINE uint32_t dense_room(const struct ql_job *job)
{
    return (cells(job) / WIDTH + 1) * WIDTH;
}

/* While a run's traces are dense, its `live_traces` only says whether it has any. */
NOINLINE void spread_traces(const struct ql_job *job, uint64_t index, float *dense)
{
    const struct ql_eligibility *all = &job->learner.eligibility;
    const struct ql_trace *traces = all->traces + index * all->trace_room;
    memset(dense, 0, cells(job) * sizeof *dense);
    for (uint32_t k = 0; k < all->live_traces[index]; k++)
        dense[traces[k].cell] = traces[k].weight;
}

NOINLINE void list_traces(const struct ql_job *job, uint64_t index, const float *dense)
{
    const struct ql_eligibility *all = &job->learner.eligibility;
    uint32_t kept = 0, end = all->live_traces[index] ? cells(job) : 0;
    for (uint32_t cell = 0; cell < end && kept < all->trace_room; cell++)
        if (dense[cell] != 0)
            all->traces[index * all->trace_room + kept++] = (struct ql_trace){cell, dense[cell]};
    all->live_traces[index] = kept;
}

/* Moves a block's cells by `step` times their traces, and decays those. Without `keep` they count
 * as 0. Returns whether any is left. */
INLINE bool pass_over_block(float *values, float *traces, uint32_t keep, float step, float decay)
{
    vu gone = splat(~0u);
    UNROLL(2)
    for (int k = 0; k < BLOCK; k += WIDTH) {
        vf trace = unless(splat(~keep), *(vf *)(traces + k)), value;
        memcpy(&value, values + k, sizeof value);
        value += step * trace;
        memcpy(values + k, &value, sizeof value);
        trace *= decay;
        vu tiny = above(bits_of(splat_f(1.0f / QL_TRACE_RANGE)), bits_of(trace) & INT32_MAX);
        *(vf *)(traces + k) = unless(tiny, trace);
        gone &= tiny;
    }
    return signs(gone) != ALL_LANES;
}

/* Does so for the whole table, and returns the blocks that are still in use. Where traces last long,
 * nearly all are, and it is quicker not to ask. */
INLINE uint64_t pass_over(float *values, float *traces, uint32_t size, uint64_t in_use, bool lasting,
                          uint32_t keep, float step, float decay)
{
    const float smallest = 1.0f / QL_TRACE_RANGE;
    uint32_t k = size - size % BLOCK;
    if (lasting && keep) {
        UNROLL(4)
        for (size_t first = 0; first < k; first += BLOCK)
            pass_over_block(values + first, traces + first, ~0u, step, decay);
    } else {
        for (uint64_t left = in_use; left; left &= left - 1) {
            size_t first = (size_t)__builtin_ctzll(left) * BLOCK;
            bool used = pass_over_block(values + first, traces + first, keep, step, decay);
            in_use ^= left & -left & -(uint64_t)!used;
        }
    }
    for (; k < size; k++) {
        float trace = keep ? traces[k] : 0;
        values[k] += step * trace;
        traces[k] = fabsf(trace * decay) < smallest ? 0 : trace * decay;
    }
    return in_use;
}

/* Does what ql_follow_traces does. */
NOINLINE void follow_dense_traces(const struct ql_job *job, uint64_t first_run,
                                  const struct pack *pack, unsigned live, vf target)
{
    struct shortcuts *with = pack->shortcuts;
    uint32_t size = cells(job), *any = job->learner.eligibility.live_traces + first_run;
    float *q = job->learner.q + first_run * size, *last = NULL;
    vf alpha = pack->alpha.all, old = gather(q, pack->cell.at), error = target - old;
    words keep = {~equal(bits_of(gather((const float *)any, with->index.at)), splat(0))};
    bool cuts = job->configuration.target == QL_MAX && !has_option(job, QL_PREDICTION);
    if (cuts)
        keep.all &= ~above_f(pack->best.all, old);

    words cell = {pack->cell.all - pack->base.all}, place = {cell.all};
    for (int i = 0; i < WIDTH; i++)
        place.at[i] += (uint32_t)i * dense_room(job);
    floats own = {splat_f(0)}, others = {alpha * error};
    if (has_option(job, QL_ACCUMULATING))
        own.all = unless(~keep.all, gather(with->traces, place.at));
    if (has_option(job, QL_DUTCH)) {
        last = job->learner.eligibility.last_bootstrap + first_run;
        vf shift = unless(~keep.all, old - gather(last, with->index.at));
        own.all -= alpha * own.all;
        old += alpha * shift * own.all;
        others.all = alpha * (error + shift);
    }
    own.all += 1;
    floats value = {old + alpha * error * own.all};

    float *traces = with->traces;
    for (unsigned i = 0, room = dense_room(job); i < live; i++, traces += room) {
        float *values = q + pack->base.at[i], decayed = own.at[i] * with->trace_decay.at[i];
        with->in_use[i] = pass_over(values, traces, size, with->in_use[i],
                                    !cuts && with->trace_decay.at[i] > 0.75f, keep.at[i],
                                    others.at[i], with->trace_decay.at[i]);
        with->in_use[i] |= (uint64_t)(cell.at[i] / BLOCK < size / BLOCK) << cell.at[i] / BLOCK;
        values[cell.at[i]] = value.at[i];
        traces[cell.at[i]] = fabsf(decayed) < 1.0f / QL_TRACE_RANGE ? 0 : decayed;
        any[with->index.at[i]] = 1;
        if (last)
            last[with->index.at[i]] = pack->bootstrap.at[i];
    }
}

INLINE vu draw_words(vu *s)
{
    vu result = XOSHIRO_OUTPUT(s[0], s[3]);
    XOSHIRO_ADVANCE(vu, s[0], s[1], s[2], s[3]);
    return result;
}

INLINE void move_cells(float *q, const words *cell, vf alpha, vf target)
{
    scatter(q, cell->at, td_update(gather(q, cell->at), alpha, target));
}

/* Does what ql_plan_at_random does, for a full pack whose lanes all plan as many steps. */
NOINLINE void plan_all_at_random(const struct ql_job *job, uint64_t first_run,
                                 const struct pack *pack, vf target)
{
    enum { RUN_WORDS = sizeof(struct ql_run) / 4 };
    const struct ql_dyna *model = &job->learner.dyna;
    const words *index = &pack->shortcuts->index;
    uint64_t first = first_run * cells(job);
    uint32_t recall = model->recall, actions = job->configuration.actions;
    float *q = job->learner.q + first;
    float *generators = (float *)job->learner.runs[first_run].event_random;
    const float *known = (float *)model->known + first, *seen = (float *)model->seen + first;
    const struct ql_outcome *memory = model->memory + first * recall;
    vu base = pack->base.all, random[4];
    vf alpha = pack->alpha.all, gamma = pack->gamma.all, state[4];

    move_cells(q, &pack->cell, alpha, target);
    for (int i = 0; i < WIDTH; i++)
        remember(job, first_run + index->at[i], pack->cell.at[i] - pack->base.at[i],
                 (struct ql_outcome){pack->next.at[i], pack->reward.at[i]});
    vu pairs = bits_of(gather((float *)model->known_pairs + first_run, index->at));
    words runs = {index->all * RUN_WORDS};
    gather4(state, generators, runs.at);
    memcpy(random, state, sizeof random);

    for (uint32_t left = pack->shortcuts->planning.at[0]; left > 0; left--) {
        words cell = {base + scale_small(draw_words(random), pairs)};
        cell.all = base + bits_of(gather(known, cell.at));
        words place = cell, next;
        vu draw = draw_words(random);
        if (recall > 1) {
            vu stored = bits_of(gather(seen, cell.at));
            stored -= (stored - recall) & above(stored, splat(recall));
            place.all = cell.all * recall + scale_small(draw, stored);
        }
        vf reward;
        gather_outcomes(memory, place.at, &next.all, &reward);
        words row = {base + (next.all & ~QL_TERMINATED) * actions};
        vf best = actions >= 4 ? gather_max(q, row.at, actions) : gather(q, row.at);
        for (uint32_t a = 1; actions < 4 && a < actions; a++)
            best = max_f(best, gather(q + a, row.at));
        move_cells(q, &cell, alpha, reward + gamma * unless(negative(next.all), best));
    }
    memcpy(state, random, sizeof random);
    for (int k = 0; k < 4; k++)
        scatter(generators + k, runs.at, state[k]);
}

static enum shortcut shortcut_for(const struct ql_job *job, const struct ql_queue *queue)
{
    struct ql_configuration is = job->configuration;
    if (is.features != QL_DENSE || tables_of(is) > 1)
        return BY_LANE;
    if (is.update == QL_ONE_STEP)
        return has_option(job, QL_RESIDUES) ? RESIDUES : BY_LANE;
    if (is.update != QL_DYNA || has_option(job, QL_RESIDUES | QL_GREEDY | QL_CHANGING_MASKS))
        return suits_dense_traces(job) ? DENSE_TRACES : BY_LANE;
    /* Dyna's indices have 32 bits here, and its counts 16. */
    uint64_t runs = 1 + queue->runs[queue->end - 1] - queue->runs[queue->first];
    uint64_t recall = job->learner.dyna.recall, each = cells(job) * recall + sizeof(struct ql_run);
    return (cells(job) | recall) >> 16 == 0 && runs * each <= INT32_MAX ? DYNA : BY_LANE;
}

/* The vectors that start_shortcuts needs as its `room`. */
#define shortcut_room(job) (suits_dense_traces(job) ? PACKS * dense_room(job) : 0)

INLINE void start_shortcuts(struct context *context, const struct ql_queue *queue,
                            struct pack *packs, struct shortcuts *shortcuts, float *room)
{
    if (may_update_by_lane(context) && context->is.movers == QL_ALONE)
        context->shortcut = (int)shortcut_for(context->job, queue);
    for (uint32_t p = 0; context->shortcut && p < PACKS; p++) {
        packs[p].shortcuts = memset(&shortcuts[p], 0, sizeof *shortcuts);
        if (context->shortcut == DENSE_TRACES)
            shortcuts[p].traces = room + p * WIDTH * dense_room(context->job);
        for (int i = 0; i < WIDTH; i++)
            shortcuts[p].power[i] = 1;
    }
}

INLINE void load_shortcuts(const struct context *context, const struct pack *pack, int i,
                           const struct lane *lane)
{
    const struct ql_job *job = context->job;
    const struct ql_setting *setting = setting_of(job, lane->run);
    struct shortcuts *own = pack->shortcuts;
    if (!context->shortcut)
        return;
    own->index.at[i] = (uint32_t)(number(job, lane->run) - context->first_run);
    own->planning.at[i] = setting->planning;
    own->power[i] = setting->power;
    own->trace_decay.at[i] = setting->gamma * setting->trace_decay;
    own->in_use[i] = cells(job) < BLOCK ? 0 : UINT64_MAX >> (64 - least(64, cells(job) / BLOCK));
    if (context->shortcut == DENSE_TRACES)
        spread_traces(job, number(job, lane->run), own->traces + (uint32_t)i * dense_room(job));
}

INLINE void store_shortcuts(const struct context *context, const struct pack *pack, int i,
                            const struct lane *lane)
{
    const struct ql_job *job = context->job;
    if (context->shortcut == DENSE_TRACES)
        list_traces(job, number(job, lane->run),
                    pack->shortcuts->traces + (uint32_t)i * dense_room(job));
}

INLINE void prepare_across(const struct context *context, const struct pack *packs, unsigned count)
{
    if (context->shortcut == RESIDUES && uses(context, QL_VISITS))
        for (unsigned p = 0; p < count; p += GROUP)
            size_steps(context->job->learner.visits + context->first_run * cells(context->job),
                       packs + p);
}

INLINE bool store_across(const struct context *context, const struct pack *pack, unsigned live,
                         vf target)
{
    const struct shortcuts *own = pack->shortcuts;
    if (context->shortcut == DENSE_TRACES)
        follow_dense_traces(context->job, context->first_run, pack, live, target);
    else if (context->shortcut == RESIDUES)
        move_all_toward(context->job, context->first_run, pack, live, target);
    else if (context->shortcut == DYNA && live == WIDTH &&
             !signs(~equal(own->planning.all, splat(own->planning.at[0]))))
        plan_all_at_random(context->job, context->first_run, pack, target);
    else
        return false;
    return true;
}

#define PREPARE_SHORTCUT prepare_across
#define STORE_SHORTCUT store_across

#endif
