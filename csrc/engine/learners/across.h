/* Three of ql_learn's updates in vectors, with the same bits. */
#if WIDTH > 1
#include "dyna.h"

/* Sets step_size in GROUP packs, for the visits that they are about to count. */
APART void size_steps(const uint64_t *visits, struct pack *packs)
{
    doubles count[GROUP], power[GROUP], size[GROUP];
    vl any = {0};
    for (int p = 0; p < GROUP; p++) {
        count[p] = gather_counts(visits, packs[p].cell.at);
        memcpy(&power[p], packs[p].power, sizeof *power);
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
        memcpy(packs[p].step_size, &size[p], sizeof *size);
}

/* As move_toward with residues, for a full pack. `share` is where the range's first run begins. */
APART void move_all_toward(const struct ql_job *job, uint64_t share, const struct pack *pack,
                           vf target)
{
    float *q = job->q + share, *residue = job->residue + share;
    doubles alpha = widen(pack->alpha.all);
    if (job->visits) {
        uint64_t *visits = job->visits + share;
        memcpy(&alpha, pack->step_size, sizeof alpha);
#pragma GCC unroll 16
        for (int lane = 0; lane < WIDTH; lane++)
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
    scatter(q, pack->cell.at, value);
    scatter(residue, pack->cell.at, narrow(rest.half));
}

/* While a run with dense traces is in a lane, its `live_traces` only says whether it has any. */
INLINE uint32_t dense_room(const struct ql_job *job)
{
    return (cells(job) / WIDTH + 1) * WIDTH;
}

APART void spread_traces(const struct ql_job *job, uint64_t index, float *dense)
{
    const struct ql_trace *traces = job->traces + index * job->trace_room;
    memset(dense, 0, cells(job) * sizeof *dense);
    for (uint32_t k = 0; k < job->live_traces[index]; k++)
        dense[traces[k].cell] = traces[k].weight;
}

APART void list_traces(const struct ql_job *job, uint64_t index, const float *dense)
{
    uint32_t kept = 0, end = job->live_traces[index] ? cells(job) : 0;
    for (uint32_t cell = 0; cell < end && kept < job->trace_room; cell++)
        if (dense[cell] != 0)
            job->traces[index * job->trace_room + kept++] = (struct ql_trace){cell, dense[cell]};
    job->live_traces[index] = kept;
}

/* Moves every cell by `step` times its trace, and decays those. Without `keep` they count as 0. */
INLINE void pass_over(float *values, float *traces, uint32_t size, uint32_t keep, float step,
                      float decay)
{
    const float smallest = 1.0f / QL_TRACE_RANGE;
    uint32_t k = 0;
#pragma GCC unroll 4
    for (; k + WIDTH <= size; k += WIDTH) {
        vf trace = unless(splat(~keep), *(vf *)(traces + k)), value;
        memcpy(&value, values + k, sizeof value);
        value += step * trace;
        memcpy(values + k, &value, sizeof value);
        trace *= decay;
        vu tiny = above(bits_of(splat_f(smallest)), bits_of(trace) & INT32_MAX);
        *(vf *)(traces + k) = unless(tiny, trace);
    }
    for (; k < size; k++) {
        float trace = keep ? traces[k] : 0;
        values[k] += step * trace;
        traces[k] = fabsf(trace * decay) < smallest ? 0 : trace * decay;
    }
}

/* As ql_follow_traces. */
APART void follow_dense_traces(const struct ql_job *job, uint64_t first_run,
                               const struct pack *pack, const struct lane *lanes, unsigned live,
                               vf target)
{
    uint32_t size = cells(job), *any = job->live_traces + first_run;
    float *q = job->q + first_run * size;
    float *last = job->last_bootstrap ? job->last_bootstrap + first_run : NULL;
    vf alpha = pack->alpha.all, old = gather(q, pack->cell.at), error = target - old;
    words keep = {~equal(bits_of(gather((const float *)any, pack->index.at)), splat(0))};
    if (job->rule == QL_MAX && !job->policy)
        keep.all &= ~above_f(pack->best.all, old);

    words cell = {pack->cell.all - pack->base.all}, place = {cell.all};
    for (int i = 0; i < WIDTH; i++)
        place.at[i] += (uint32_t)i * dense_room(job);
    floats own = {splat_f(0)}, others = {alpha * error};
    if (job->accumulate)
        own.all = unless(~keep.all, gather(lanes->traces, place.at));
    if (last) {
        vf shift = unless(~keep.all, old - gather(last, pack->index.at));
        own.all -= alpha * own.all;
        old += alpha * shift * own.all;
        others.all = alpha * (error + shift);
    }
    own.all += 1;
    floats value = {old + alpha * error * own.all};

    for (unsigned i = 0; i < live; i++) {
        float *values = q + pack->base.at[i], decayed = own.at[i] * lanes[i].trace_decay;
        pass_over(values, lanes[i].traces, size, keep.at[i], others.at[i], lanes[i].trace_decay);
        values[cell.at[i]] = value.at[i];
        lanes[i].traces[cell.at[i]] = fabsf(decayed) < 1.0f / QL_TRACE_RANGE ? 0 : decayed;
        any[pack->index.at[i]] = 1;
        if (last)
            last[pack->index.at[i]] = pack->bootstrap.at[i];
    }
}

/* As scale_word, for counts below 2^16. */
INLINE vu scale_small(vu draw, vu count)
{
    return ((draw >> 16) * count + ((draw & 0xFFFF) * count >> 16)) >> 16;
}

INLINE vu draw_words(vu *s)
{
    vu result = XOSHIRO_OUTPUT(s[0], s[3]);
    XOSHIRO_ADVANCE(vu, s[0], s[1], s[2], s[3]);
    return result;
}

INLINE void move_cells(float *q, const words *cell, vf alpha, vf target)
{
    vf old = gather(q, cell->at);
    scatter(q, cell->at, old + alpha * (target - old));
}

/* As ql_plan_at_random, for a full pack whose lanes all plan as many steps. */
APART void plan_all_at_random(const struct ql_job *job, uint64_t first_run, const struct pack *pack,
                              vf target)
{
    enum { RUN_WORDS = sizeof(struct ql_run) / 4 };
    uint64_t share = first_run * cells(job);
    uint32_t recall = job->recall, actions = job->actions;
    float *q = job->q + share, *generators = (float *)job->runs[first_run].event_random;
    const float *known = (float *)job->known + share, *seen = (float *)job->seen + share;
    const struct ql_outcome *memory = job->memory + share * recall;
    vu base = pack->base.all, random[4];
    vf alpha = pack->alpha.all, gamma = pack->gamma.all, state[4];

    move_cells(q, &pack->cell, alpha, target);
    for (int i = 0; i < WIDTH; i++)
        remember(job, first_run + pack->index.at[i], pack->cell.at[i] - pack->base.at[i],
                 (struct ql_outcome){pack->next.at[i], pack->reward.at[i]});
    vu pairs = bits_of(gather((float *)job->known_pairs + first_run, pack->index.at));
    words runs = {pack->index.all * RUN_WORDS};
    gather4(state, generators, runs.at);
    memcpy(random, state, sizeof random);

    for (uint32_t left = pack->planning.at[0]; left > 0; left--) {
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

static enum update update_of(const struct ql_job *job, const struct ql_queue *queue)
{
    if (job->tiles.tilings || job->rule == QL_DOUBLE)
        return BY_LANE;
    if (!job->by_lane)
        return job->residue ? RESIDUES : BY_LANE;
    if (suits_dense_traces(job))
        return DENSE_TRACES;
    if (job->residue || job->best_actions || job->excluded)
        return BY_LANE;
    /* Its indices have 32 bits, and its counts 16. */
    uint64_t runs = 1 + queue->runs[queue->end - 1] - queue->runs[queue->first];
    bool small = (cells(job) | job->recall) >> 16 == 0 &&
                 runs * (cells(job) * (uint64_t)job->recall + sizeof(struct ql_run)) <= INT32_MAX;
    return job->memory && small ? DYNA : BY_LANE;
}

#endif
