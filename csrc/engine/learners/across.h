/* Two of ql_learn's updates in vectors, with the same bits. */
#if WIDTH > 1

/* Counts the visits, and returns their step sizes. */
INLINE doubles by_visits(uint64_t *visits, const struct pack *pack)
{
    vl counts[HALVES];
    EACH_HALF(h) {
        vl own = {0};
#pragma GCC unroll 8
        for (int k = 0; k < WIDTH / HALVES; k++)
            own[k] = ++visits[pack->cell.at[h * WIDTH / HALVES + k]];
        counts[h] = own;
    }
    doubles count, inverse, power;
    memcpy(&power, pack->power, sizeof power);
    vl others[HALVES], any = {0};
    EACH_HALF(h) {
        count.half[h] = to_double(counts[h] >> 32) * 0x1p32 + to_double(counts[h] & UINT32_MAX);
        inverse.half[h] = 1 / count.half[h];
        any |= others[h] = HOLDS(power.half[h] != 1);
    }
    if (!signs((vu)any))
        return inverse;

    doubles alpha = log_of(count);
    EACH_HALF(h)
        alpha.half[h] *= -power.half[h];
    alpha = exp_of(alpha);
    EACH_HALF(h)
        alpha.half[h] =
            only_where(others[h], alpha.half[h]) + only_where(~others[h], inverse.half[h]);
    return alpha;
}

/* As move_toward with residues, for a full pack. `share` is where the range's first run begins. */
APART void move_all_toward(const struct ql_job *job, uint64_t share, const struct pack *pack,
                           vf target)
{
    float *q = job->q + share, *residue = job->residue + share;
    doubles alpha = job->visits ? by_visits(job->visits + share, pack) : widen(pack->alpha.all);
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

/* On a small table, one pass over a trace for every cell beats a list of the live ones. While a run
 * is in a lane, its `live_traces` only says whether it has any. */
enum { DENSE_CELLS = 48 * WIDTH };

static bool suits_dense_traces(const struct ql_job *job)
{
    return job->traces && cells(job) <= DENSE_CELLS && !job->residue && !job->last_bootstrap &&
           !job->best_actions && !job->excluded && !job->tiles.tilings && !job->agents;
}

INLINE uint32_t dense_room(const struct ql_job *job)
{
    return (cells(job) + WIDTH - 1) / WIDTH * WIDTH;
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

/* As ql_follow_traces. */
APART void follow_dense_traces(const struct ql_job *job, float *q, const struct pack *pack,
                               const struct lane *lanes, unsigned live, vf target)
{
    const float smallest = 1.0f / QL_TRACE_RANGE;
    uint32_t size = cells(job), whole = size / WIDTH * WIDTH, accumulate = job->accumulate;
    floats old = {gather(q, pack->cell.at)}, steps = {pack->alpha.all * (target - old.all)};
    bool cuts = job->rule == QL_MAX && !job->policy;
    words kept = {cuts ? ~above_f(pack->best.all, old.all) : splat(~0u)};

    for (unsigned i = 0; i < live; i++) {
        uint32_t *any = &job->live_traces[number(job, lanes[i].run)];
        uint32_t keep = kept.at[i] & -(uint32_t)(*any != 0), cell = pack->cell.at[i] - pack->base.at[i];
        float *values = q + pack->base.at[i], *traces = lanes[i].traces;
        float step = steps.at[i], decay = lanes[i].trace_decay;
        float own = (accumulate && keep ? traces[cell] : 0) + 1;
        *any = 1;
#pragma GCC unroll 4
        for (uint32_t k = 0; k < whole; k += WIDTH) {
            vf trace = unless(splat(~keep), *(vf *)(traces + k)), value;
            memcpy(&value, values + k, sizeof value);
            value += step * trace;
            memcpy(values + k, &value, sizeof value);
            trace *= decay;
            *(vf *)(traces + k) = unless(above_f(splat_f(smallest), trace), trace);
        }
        for (uint32_t k = whole; k < size; k++) {
            float trace = keep ? traces[k] : 0;
            values[k] += step * trace;
            traces[k] = trace * decay < smallest ? 0 : trace * decay;
        }
        values[cell] = old.at[i] + step * own;
        traces[cell] = own * decay < smallest ? 0 : own * decay;
    }
}

#endif
