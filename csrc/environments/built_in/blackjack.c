/* Sutton and Barto's Example 5.1, as Gymnasium's Blackjack-v1 has it: an infinite deck, and a
 * dealer who draws up to 17. Action 0 sticks, and 1 hits. */
#include "built_in.h"

struct hand {
    uint64_t hard; /* with aces as 1 */
    uint64_t ace, cards;
};

struct blackjack {
    struct hand player, dealer;
    uint64_t shown;
    int64_t natural; /* whether a win with a natural pays 1.5 */
    int64_t sab;     /* whether, in place of that, a natural beats any other 21 */
};

INLINE uint64_t draw(struct hand *hand, uint64_t *random)
{
    uint64_t card = least(1 + (uint64_t)(int64_t)(13 * uniform(random)), 10);
    hand->hard += card, hand->ace |= card == 1, hand->cards++;
    return card;
}

INLINE bool usable_ace(struct hand hand)
{
    return (hand.ace != 0) & (hand.hard <= 11);
}

INLINE uint64_t total(struct hand hand)
{
    return hand.hard + 10u * usable_ace(hand);
}

INLINE bool is_natural(struct hand hand)
{
    return (hand.cards == 2) & (total(hand) == 21);
}

INLINE void reset(struct blackjack *s, uint64_t *random)
{
    struct hand empty = ZEROS;
    s->player = s->dealer = empty;
    s->shown = draw(&s->dealer, random);
    draw(&s->dealer, random);
    draw(&s->player, random);
    draw(&s->player, random);
}

INLINE struct step_result take_action(struct blackjack *s, uint32_t action, uint64_t *random)
{
    if (action) {
        draw(&s->player, random);
        bool bust = s->player.hard > 21;
        return outcome(-(float)bust, bust);
    }
    while (total(s->dealer) < 17)
        draw(&s->dealer, random);
    uint64_t ours = total(s->player), theirs = total(s->dealer) > 21 ? 0 : total(s->dealer);
    float reward = (float)((ours > theirs) - (ours < theirs));
    if (UNLIKELY(is_natural(s->player))) {
        if (s->sab && !is_natural(s->dealer))
            reward = 1;
        else if (!s->sab && s->natural && reward == 1)
            reward = 1.5;
    }
    return outcome(reward, true);
}

INLINE uint32_t look(const struct blackjack *s, float *seen)
{
    uint32_t sum = total(s->player) % 32, shown = s->shown % 16, ace = usable_ace(s->player);
    seen[0] = (float)sum;
    seen[1] = (float)shown;
    seen[2] = (float)ace;
    return (sum * 11 + shown) * 2 + ace;
}

ADVANCE(blackjack)
{
    EACH_RECORD(blackjack, 3, take_action(s, actions[lane], record))
}
