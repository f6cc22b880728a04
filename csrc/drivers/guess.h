/* The scalar backend's shortcut. A single run has no other lanes to work on while it waits for a
 * row and its maximum. So it guesses that a state's best actions are those of its last visit, and
 * the processor runs ahead while the row is checked. A wrong guess only costs time. Under tiles,
 * Sarsa guesses the last observation's best actions, and other methods gain nothing by a guess. */
#ifndef QL_GUESS_H
#define QL_GUESS_H
#include <string.h>

#include "../core/context.h"
#include "cpu.h"
#include "step_sizes.h"

enum { GUESSES = 2048, MOST_INTERVALS = 60 };

struct shortcuts {
    uint64_t best[GUESSES];                             /* sets of actions, by state */
    uint8_t action[MOST_INTERVALS][1 << FIXED_ACTIONS]; /* by interval of the draws, and set */
    struct step_sizes step_sizes;
};

#define has_few_actions(context) ((context)->is.actions <= FIXED_ACTIONS)

/* The draws are cut into a number of equal intervals that any count of few actions divides. */
INLINE uint32_t intervals(uint32_t actions)
{
    return actions <= 4 ? 12 : MOST_INTERVALS;
}

#define guesses(context)                                                          \
    ((context)->is.movers == QL_ALONE && (context)->is.environment != QL_CROWD && \
     (context)->is.actions <= SET_SIZE && (!tiled(context) || (context)->is.target == QL_SARSA))

NOINLINE void list_members(struct shortcuts *own, uint32_t actions)
{
    for (uint32_t set = 0; set < 1u << actions; set++) {
        uint8_t members[FIXED_ACTIONS] = {(uint8_t)(actions - 1)}, count = 0;
        for (uint8_t a = 0; a < actions; a++)
            if (set >> a & 1)
                members[count++] = a;
        for (uint32_t k = 0; k < intervals(actions); k++)
            own->action[k][set] = members[k * count / intervals(actions)];
    }
}

INLINE void start_shortcuts(struct context *context, const struct ql_queue *queue,
                            struct pack *pack, struct shortcuts *own, float *room)
{
    (void)queue, (void)room;
    if (!guesses(context))
        return;
    pack->shortcuts = own;
    memset(own->best, 0, sizeof own->best);
    if (uses(context, QL_VISITS))
        memset(own->step_sizes.held, 0, sizeof own->step_sizes.held);
    if (has_few_actions(context))
        list_members(own, context->is.actions);
}

INLINE uint64_t set_at_least(const struct context *context, float bar)
{
    if (in_quads(context))
        return row_at_least(context->row, context->is.actions, bar);
    uint64_t set = 0;
    EACH_ACTION(a, 0, context->is.actions)
        set += set + (context->row[context->is.actions - 1 - a] >= bar);
    return set;
}

/* Chooses as `pick` would: among the best actions, or among all allowed ones if it explores. */
INLINE bool pick_by_guess(const struct context *context, const struct pack *pack, float best,
                          uint32_t explores, uint32_t random, struct choice *choice)
{
    uint32_t actions = context->is.actions;
    bool masked = uses(context, QL_FIXED_MASKS | QL_CHANGING_MASKS);
    uint64_t set = set_at_least(context, best);

    /* Unless it is volatile, the compiler uses `set` in any case, and waits for it. */
    volatile uint64_t *guess = &pack->shortcuts->best[tiled(context) ? 0 : pack->state.all % GUESSES];
    if (UNLIKELY(*guess != set))
        *guess = set;
    set = *guess;
    if (masked && explores)
        set = set_at_least(context, -FLT_MAX);
    else
        set |= UINT64_MAX >> (SET_SIZE - actions) & (uint64_t)(int32_t)explores;
    if (has_few_actions(context))
        choice->action = pack->shortcuts->action[(random >> 8) * intervals(actions) >> 24][set];
    else
        choice->action = pick_member(set, random, actions - 1);
    choice->value = tiled(context) ? context->row[choice->action]
                                   : context->q[pack->row.all + choice->action];
    return true;
}

#define CHOOSE_SHORTCUT(context, ...) (guesses(context) && pick_by_guess(context, __VA_ARGS__))
#define STEP_SIZE_SHORTCUT(context, pack, visits, power) \
    (guesses(context) ? next_step_size(&(pack)->shortcuts->step_sizes, visits, power) : 0)
#define shortcut_room(job) 0
#define load_shortcuts(...)
#define store_shortcuts(...)

#endif
