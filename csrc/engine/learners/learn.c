/* Updates that need more than one float32 cell: small steps, traces and planning. */
#include "../sampling.h"

/* Dropping lighter traces is what bounds the cost of a step. */
static const float LIGHTEST_TRACE = 1.0f / QL_TRACE_RANGE;

/* One run's share of the job's arrays. */
struct learner {
    float *values, *residue;
    uint64_t *visits;
    const struct ql_setting *setting;
    float alpha;
};

INLINE float best_value(const struct ql_model *model, const float *q, uint32_t row)
{
    float best = -INFINITY;
    for (uint32_t cell = row; cell < row + model->actions; cell++) {
        float value = model->ceiling && model->ceiling[cell] < 0 ? -INFINITY : q[cell];
        best = best > value ? best : value;
    }
    return best;
}

/* Counts a visit, and returns how far the cell is from the target. */
INLINE double visit(const struct learner *learner, uint32_t cell, float target)
{
    if (!learner->residue)
        return target - learner->values[cell];
    if (learner->visits)
        learner->visits[cell]++;
    return target - ((double)learner->values[cell] + learner->residue[cell]);
}

/* Adds alpha * error * weight to a cell. With a residue the sum keeps 48 bits, so that a step
 * far below the cell's last digit still counts. */
INLINE void nudge(const struct learner *learner, uint32_t cell, double error, float weight)
{
    if (!learner->residue) {
        learner->values[cell] += learner->alpha * (float)error * weight;
        return;
    }
    double alpha = learner->alpha;
    if (learner->visits) {
        double visits = (double)learner->visits[cell], power = learner->setting->power;
        alpha = power == 1 ? 1 / visits : ql_exp(-power * ql_log(visits));
    }
    double sum = ((double)learner->values[cell] + learner->residue[cell]) + alpha * error * weight;
    learner->values[cell] = (float)sum;
    learner->residue[cell] = (float)(sum - learner->values[cell]);
}

/* Shares the error among the live traces and fades them, in one pass. */
static void follow_traces(const struct ql_job *job, struct ql_run *run, struct learner learner,
                          uint32_t cell, float target)
{
    struct ql_trace *traces = job->traces + number(job, run) * job->trace_room;
    uint32_t live = run->live_traces, kept = 0, row = cell - cell % job->model.actions;

    /* Watkins: what follows a non-greedy action says nothing about the greedy policy. */
    if (job->rule == QL_MAX && learner.values[cell] < best_value(&job->model, learner.values, row))
        live = 0;

    double error = visit(&learner, cell, target);
    float fade = learner.setting->gamma * learner.setting->trace_decay, own = 1;
    for (uint32_t i = 0; i < live; i++) {
        struct ql_trace trace = traces[i];
        if (trace.cell == cell) {
            own += job->accumulate ? trace.weight : 0;
            continue;
        }
        nudge(&learner, trace.cell, error, trace.weight);
        trace.weight *= fade;
        traces[kept] = trace;
        kept += trace.weight >= LIGHTEST_TRACE;
    }
    nudge(&learner, cell, error, own);
    if (own * fade >= LIGHTEST_TRACE && kept < job->trace_room)
        traces[kept++] = (struct ql_trace){cell, own * fade};
    run->live_traces = kept;
}

/* Dyna: remembers the outcome, then learns from remembered ones as if they were new. */
static void plan_ahead(const struct ql_job *job, struct ql_run *run, struct learner learner,
                       uint32_t cell, struct ql_outcome outcome)
{
    uint64_t share = number(job, run) * job->model.cells, recall = job->recall;
    struct ql_outcome *memory = job->memory + share * recall;
    uint32_t *seen = job->seen + share, *known = job->known + share;

    if (seen[cell] == 0 && run->known_pairs < job->model.cells)
        known[run->known_pairs++] = cell;
    memory[cell * recall + seen[cell] % job->recall] = outcome;
    if (++seen[cell] == 2 * recall)
        seen[cell] = job->recall;

    for (uint32_t n = 0; n < learner.setting->planning; n++) {
        cell = known[scale_word(draw_word(run->event_random), run->known_pairs)];
        uint32_t stored = (uint32_t)least(seen[cell], recall);
        outcome = memory[cell * recall + scale_word(draw_word(run->event_random), stored)];
        float ahead =
            outcome.next & QL_ENDED ? 0 : best_value(&job->model, learner.values, outcome.next);
        float target = outcome.reward + learner.setting->gamma * ahead;
        nudge(&learner, cell, visit(&learner, cell, target), 1);
    }
}

/* Moves a cell toward its target. For Double Q, `cell` counts through both twins. */
void ql_learn(const struct ql_job *job, struct ql_run *run, uint32_t cell, float alpha,
              float target, struct ql_outcome outcome)
{
    uint64_t share = number(job, run) * job->model.cells * (job->twins ? 2 : 1);
    struct learner learner = {
        .values = (job->twins ? job->twins : job->q) + share,
        .residue = job->residue ? job->residue + share : NULL,
        .visits = job->visits ? job->visits + share : NULL,
        .setting = &job->settings[run->setting],
        .alpha = alpha,
    };
    if (job->traces)
        follow_traces(job, run, learner, cell, target);
    else
        nudge(&learner, cell, visit(&learner, cell, target), 1);
    if (job->memory)
        plan_ahead(job, run, learner, cell, outcome);
}
