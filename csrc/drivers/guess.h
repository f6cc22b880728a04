/* The scalar backend's shortcut. A single run has no other lanes to work on while it waits for a
 * row and its maximum. So it guesses that a slot's best actions are those of its last visit, and
 * the processor runs ahead while the row is checked. A wrong guess only costs time. */
#ifndef QL_GUESS_H
#define QL_GUESS_H
#include <string.h>

#include "../core/context.h"
#include "cpu.h"

enum { GUESSES = 8192, MOST_INTERVALS = 60 };

/* A set of actions is kept as the bits of those left out, with action 0 highest. */
struct shortcuts {
    uint8_t by_row[GUESSES];
    uint8_t action[MOST_INTERVALS][1 << FIXED_ACTIONS]; /* by interval of the draws, and set */
};

/* The draws are cut into a number of equal intervals that any count of actions divides. */
INLINE uint32_t intervals(uint32_t actions)
{
    return actions <= 4 ? 12 : MOST_INTERVALS;
}

INLINE void start_shortcuts(struct context *context, const struct ql_queue *queue,
                            struct pack *pack, struct shortcuts *guesses, float *room)
{
    uint32_t actions = context->is.actions;
    (void)queue, (void)room;
    if (!(context->shortcut = is_plain(context)))
        return;
    pack->shortcuts = guesses;
    memset(guesses->by_row, 0, sizeof guesses->by_row);
    for (uint32_t set = 0; set < 1u << actions; set++) {
        uint8_t members[FIXED_ACTIONS] = {0}, count = 0;
        for (uint8_t a = 0; a < actions; a++)
            if (!(set >> (actions - 1 - a) & 1))
                members[count++] = a;
        for (uint32_t k = 0; k < intervals(actions); k++)
            guesses->action[k][set] = members[k * count / intervals(actions)];
    }
}

/* Chooses as `pick` would: among the best actions, or among all if it explores. */
INLINE bool pick_by_guess(const struct context *context, const struct pack *pack, float best,
                          uint32_t explores, uint32_t random, struct choice *choice)
{
    uint32_t actions = context->is.actions, set = 0;
    EACH_ACTION(a, 0, actions)
        set += set + (context->row[a] < best);

    /* Unless it is volatile, the compiler uses `set` in any case, and waits for it. */
    volatile uint8_t *guess = &pack->shortcuts->by_row[pack->row.all / 4 % GUESSES];
    if (UNLIKELY(*guess != set))
        *guess = (uint8_t)set;
    uint32_t interval = (random >> 8) * intervals(actions) >> 24;
    choice->action = pack->shortcuts->action[interval][*guess & ~explores];
    choice->value = context->q[pack->row.all + choice->action];
    return true;
}

#define CHOOSE_SHORTCUT(context, ...) ((context)->shortcut && pick_by_guess(context, __VA_ARGS__))
#define shortcut_room(job) 0
#define load_shortcuts(...)
#define store_shortcuts(...)

#endif
