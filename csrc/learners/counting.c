/* Value iteration on the counted model: see counting.h. */
#include "counting.h"

enum {
    SMALL_MODEL = 1 << 17, /* the most updates in a sweep, for planning afresh */
    MOST_SWEEPS = 2048
};

/* Returns V(s′). Nothing is known of a state that was never left. If it is entered again and again,
 * episodes are cut off there, and it is worth 0. Otherwise it must not lure the policy. */
INLINE double worth_of(struct counts model, uint32_t slot)
{
    struct ql_worth worth = model.worths[slot];
    return worth.left ? worth.value : worth.entered > 1 ? 0 : model.planner->lowest;
}

/* Sets the values of a slot's tried actions, and returns the best. */
INLINE double back_up(const struct learner *learner, struct counts model, uint32_t slot, float *least)
{
    double gamma = learner->setting->gamma, best = -INFINITE, allowed = -INFINITE;
    for (uint32_t cell = slot * learner->actions, a = 0; a < learner->actions; a++, cell++) {
        const struct ql_tally *tally = &model.tallies[cell];
        if (tally->count == 0)
            continue;
        double value = (tally->rewards + gamma * model.ahead[cell]) / tally->count;
        model.ahead[cell] = 0;
        learner->values[cell] = (float)value;
        *least = (float)value < *least ? (float)value : *least;
        best = value > best ? value : best;
        if (!learner->excluded || !learner->excluded[cell])
            allowed = value > allowed ? value : allowed;
    }
    return allowed > -INFINITE ? allowed : best;
}

/* Returns whether the values have settled. */
NOINLINE bool sweep(struct learner learner, struct counts model)
{
    struct ql_planner *planner = model.planner;
    for (const struct ql_link *link = model.links; link < model.links + *model.link_count; link++)
        model.ahead[link->cell] += link->count * worth_of(model, link->state);

    double lowest = INFINITE, highest = -INFINITE, least_rise = INFINITE, most_rise = -INFINITE;
    float least = INFINITE;
    for (uint32_t k = 0; k < planner->known; k++) {
        struct ql_worth *worth = &model.worths[model.known[k]];
        double value = back_up(&learner, model, model.known[k], &least), rise = value - worth->value;
        least_rise = rise < least_rise ? rise : least_rise;
        most_rise = rise > most_rise ? rise : most_rise;
        worth->value = value;
        lowest = value < lowest ? value : lowest;
        highest = value > highest ? value : highest;
    }

    /* Where nothing ends, a rise that all values share would repeat for ever (MacQueen, 1966). */
    double gamma = learner.setting->gamma;
    double shared = least_rise > 0 ? least_rise : most_rise < 0 ? most_rise : 0;
    double to_come = planner->terminated || gamma == 1 ? 0 : shared * gamma / (1 - gamma);
    planner->lowest = lowest + to_come;
    for (uint32_t k = 0; k < planner->known; k++) {
        uint32_t first = model.known[k] * learner.actions;
        model.worths[model.known[k]].value += to_come;
        for (uint32_t cell = first; cell < first + learner.actions; cell++)
            if (model.tallies[cell].count == 0 && learner.values[cell] > -INFINITE)
                learner.values[cell] = least; /* An action never tried must not look best. */
    }
    double enough = 1e-6 * (highest > -lowest ? highest : -lowest);
    return most_rise <= enough && -least_rise <= enough;
}

/* Near γ = 1, a loop that costs nothing would keep an old overestimate, and look best for it. So
 * there a small model is solved afresh each time. */
EXPORTED uint32_t ql_plan_on_counts(const struct ql_job *job, struct ql_run *run, uint64_t cost)
{
    struct learner learner = learner_of(job, run, 1);
    struct counts model = counts_of(job, learner.index);
    uint32_t sweeps = 1;
    bool afresh = learner.setting->gamma > 0.999f && cost <= SMALL_MODEL;
    for (uint32_t k = 0; afresh && k < model.planner->known; k++)
        model.worths[model.known[k]].value = model.planner->lowest = 0;
    while (!sweep(learner, model) && afresh && sweeps < MOST_SWEEPS)
        sweeps++;
    for (uint32_t k = 0; learner.finds_greedy && k < model.planner->known; k++)
        note_change(&learner, model.known[k] * learner.actions);
    return sweeps;
}
