/* Updates that need more than one float32 cell: small steps, traces and planning. */
#include "../random.h"
#include "greedy.h"

/* Dropping smaller traces is what bounds the cost of a step. */
static const float SMALLEST_TRACE = 1.0f / QL_TRACE_RANGE;

/* One run's share of the job's arrays. */
struct learner {
    float *values, *residue;
    uint64_t *visits;
    const uint8_t *excluded;
    const struct ql_setting *setting;
    float alpha, share; /* a weight takes this share of its step size */
};

INLINE float best_value(const struct learner *learner, uint32_t row, uint32_t actions)
{
    float best = -INFINITY;
    for (uint32_t cell = row; cell < row + actions; cell++) {
        bool excluded = learner->excluded && learner->excluded[cell];
        float value = excluded ? -INFINITY : learner->values[cell];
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
INLINE void apply_error(const struct learner *learner, uint32_t cell, double error, float weight)
{
    if (!learner->residue) {
        learner->values[cell] += learner->alpha * (float)error * weight;
        return;
    }
    double alpha = learner->alpha;
    if (learner->visits) {
        double visits = (double)learner->visits[cell], power = learner->setting->power;
        alpha = learner->share * (power == 1 ? 1 / visits : ql_exp(-power * ql_log(visits)));
    }
    double sum = ((double)learner->values[cell] + learner->residue[cell]) + alpha * error * weight;
    learner->values[cell] = (float)sum;
    learner->residue[cell] = (float)(sum - learner->values[cell]);
}

/* Shares the error among the live traces and decays them, in one pass. The step has `count` cells,
 * one in each tiling. Watkins's Q(lambda) cuts the traces at a non-greedy action, since what
 * follows it says nothing about the greedy policy. */
INLINE void follow_traces(const struct ql_job *job, struct ql_run *run, struct learner learner,
                          const uint32_t *taken, uint32_t count, double error, bool cut)
{
    struct ql_trace *traces = job->traces + number(job, run) * job->trace_room;
    uint32_t *live_traces = job->live_traces + number(job, run);
    uint32_t live = cut ? 0 : *live_traces, kept = 0;
    float decay = learner.setting->gamma * learner.setting->trace_decay, own[QL_MAX_TILINGS];
    double tilings_per_cell = (double)count / cells(job);

    for (uint32_t k = 0; k < count; k++)
        own[k] = 1;
    for (uint32_t i = 0; i < live; i++) {
        struct ql_trace trace = traces[i];
        uint32_t k = count == 1 ? 0 : (uint32_t)((trace.cell + 0.5) * tilings_per_cell);
        if (trace.cell == taken[k]) {
            own[k] += job->accumulate ? trace.weight : 0;
            continue;
        }
        apply_error(&learner, trace.cell, error, trace.weight);
        if (UNLIKELY(job->best_actions))
            find_greedy(job, run, trace.cell / job->actions);
        trace.weight *= decay;
        traces[kept] = trace;
        kept += trace.weight >= SMALLEST_TRACE;
    }
    for (uint32_t k = 0; k < count; k++) {
        apply_error(&learner, taken[k], error, own[k]);
        if (own[k] * decay >= SMALLEST_TRACE && kept < job->trace_room)
            traces[kept++] = (struct ql_trace){taken[k], own[k] * decay};
    }
    *live_traces = kept;
}

/* Dyna: remembers the outcome, then learns from remembered ones as if they were new. */
static void plan_ahead(const struct ql_job *job, struct ql_run *run, struct learner learner,
                       uint32_t cell, struct ql_outcome outcome)
{
    uint64_t share = number(job, run) * cells(job), recall = job->recall;
    struct ql_outcome *memory = job->memory + share * recall;
    uint32_t *seen = job->seen + share, *known = job->known + share;
    uint32_t *known_pairs = job->known_pairs + number(job, run);

    if ((seen[cell] == 0 || *known_pairs == 0) && *known_pairs < cells(job))
        known[(*known_pairs)++] = cell;
    memory[cell * recall + seen[cell] % job->recall] = outcome;
    if (++seen[cell] == 2 * recall)
        seen[cell] = job->recall;

    for (uint32_t n = 0; n < learner.setting->planning; n++) {
        cell = known[scale_word(draw_word(run->event_random), *known_pairs)];
        uint32_t stored = (uint32_t)least(seen[cell], recall);
        outcome = memory[cell * recall + scale_word(draw_word(run->event_random), stored)];
        float ahead = outcome.next & QL_TERMINATED
                          ? 0
                          : best_value(&learner, outcome.next * job->actions, job->actions);
        float target = outcome.reward + learner.setting->gamma * ahead;
        apply_error(&learner, cell, visit(&learner, cell, target), 1);
        if (UNLIKELY(job->best_actions))
            find_greedy(job, run, cell / job->actions);
    }
}

INLINE struct learner learner_of(const struct ql_job *job, const struct ql_run *run, float alpha)
{
    uint64_t own = number(job, run) * cells(job), share = own * (job->table_pair ? 2 : 1);
    return (struct learner){
        .values = (job->table_pair ? job->table_pair : job->q) + share,
        .residue = job->residue ? job->residue + share : NULL,
        .visits = job->visits ? job->visits + share : NULL,
        .excluded = job->excluded && job->tiles.tilings <= 1 ? job->excluded + own : NULL,
        .setting = &job->settings[run->setting],
        .alpha = alpha,
        .share = 1,
    };
}

/* Moves a cell toward its target. For Double Q, `cell` counts through both tables. */
void ql_learn(const struct ql_job *job, struct ql_run *run, uint32_t cell, float alpha,
              float target, struct ql_outcome outcome)
{
    struct learner learner = learner_of(job, run, alpha);
    if (job->traces) {
        uint32_t actions = job->actions, row = cell - cell % actions;
        bool cut = job->rule == QL_MAX && learner.values[cell] < best_value(&learner, row, actions);
        follow_traces(job, run, learner, &cell, 1, visit(&learner, cell, target), cut);
    } else {
        apply_error(&learner, cell, visit(&learner, cell, target), 1);
    }
    if (job->memory)
        plan_ahead(job, run, learner, cell, outcome);
}

/* Whether an allowed action is worth more than the one whose weights are at `taken`. */
static bool has_better(const struct ql_job *job, const struct ql_run *run, const float *weights,
                       const uint32_t *taken)
{
    uint32_t actions = job->actions, action = taken[0] % actions;
    const uint8_t *excluded = job->excluded ? job->excluded + 2 * number(job, run) * actions : NULL;
    float own = 0, best = -INFINITY;
    for (uint32_t a = 0; a < actions; a++) {
        float sum = 0;
        for (uint32_t k = 0; k < job->tiles.tilings; k++)
            sum += weights[taken[k] - action + a];
        own = a == action ? sum : own;
        best = sum > best && !(excluded && excluded[a]) ? sum : best;
    }
    return own < best;
}

void ql_learn_tiles(const struct ql_job *job, struct ql_run *run, const uint32_t *taken,
                    float alpha, float error)
{
    uint32_t tilings = job->tiles.tilings;
    struct learner learner = learner_of(job, run, alpha / (float)tilings);
    learner.share = 1 / (float)tilings;
    for (uint32_t k = 0; learner.visits && k < tilings; k++)
        learner.visits[taken[k]]++;
    if (job->traces)
        follow_traces(job, run, learner, taken, tilings, error,
                      job->rule == QL_MAX && has_better(job, run, learner.values, taken));
    else
        for (uint32_t k = 0; k < tilings; k++)
            apply_error(&learner, taken[k], error, 1);
}

void ql_find_policies(const struct ql_job *job, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        for (uint32_t state = 0; state < job->states; state++)
            find_greedy(job, &job->runs[i], state);
}
