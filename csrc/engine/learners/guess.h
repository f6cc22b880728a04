/* A single run has no other lanes to work on while it waits for a row and its maximum. So it
 * guesses that a state's best actions are those of its last visit, and the processor runs ahead
 * while the row is checked. A wrong guess costs time, and never changes a result. */
#if WIDTH == 1

enum { GUESSES = 8192, MOST_SHARES = 60 };

/* A set of actions is kept as the bits of those left out, with action 0 highest. */
struct guesses {
    uint8_t by_row[GUESSES];
    uint8_t action[MOST_SHARES][1 << FIXED_ACTIONS]; /* by share of the draws, and set */
};

/* A number of equal shares that any count of actions divides. */
INLINE uint32_t shares(uint32_t actions)
{
    return actions <= 4 ? 12 : MOST_SHARES;
}

INLINE void start_guessing(struct guesses *guesses, uint32_t actions)
{
    memset(guesses->by_row, 0, sizeof guesses->by_row);
    for (uint32_t set = 0; set < 1u << actions; set++) {
        uint8_t members[FIXED_ACTIONS] = {0}, count = 0;
        for (uint8_t a = 0; a < actions; a++)
            if (!(set >> (actions - 1 - a) & 1))
                members[count++] = a;
        for (uint32_t share = 0; share < shares(actions); share++)
            guesses->action[share][set] = members[share * count / shares(actions)];
    }
}

/* What `pick` would choose among the best actions, or unless `greedy` among all. */
INLINE uint32_t pick_by_guess(struct context context, uint32_t row, float best, uint32_t greedy,
                              uint32_t random)
{
    uint32_t actions = context.is.actions, set = 0;
    EACH_ACTION(a, 0, actions)
        set += set + (context.row[a] < best);

    /* Volatile, or the compiler would use `set` in any case, and wait for it. */
    volatile uint8_t *guess = &context.guesses->by_row[row / 4 % GUESSES];
    if (UNLIKELY(*guess != set))
        *guess = (uint8_t)set;
    return context.guesses->action[(random >> 8) * shares(actions) >> 24][*guess & greedy];
}

#endif
