"""Exact answers by the slowest, plainest means."""

import functools


def backup(mdp, s, a, v, gamma=1.0):
    outcomes = mdp.transitions(s, a)
    return sum(p * (r + (0 if ended else gamma * v[sp])) for p, sp, r, ended in outcomes)


def optimal_values(mdp, gamma, sweeps):
    v = [0.0] * mdp.n_states
    for _ in range(sweeps):
        v = [
            max(
                backup(mdp, s, a, v, gamma)
                for a in range(mdp.n_actions)
                if mdp.mask is None or mdp.mask[s, a]
            )
            for s in range(mdp.n_states)
        ]
    return v


def policy_return(mdp, policy, limit):
    v = [0.0] * mdp.n_states
    for _ in range(limit):
        v = [backup(mdp, s, a, v) for s, a in enumerate(policy)]
    return sum(p * value for p, value in zip(mdp.start, v, strict=True))


CARDS = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 10, 10, 10]


def blackjack_return(act=None):
    """Of a policy in Blackjack-v1, where a natural beats any other 21; or of the best one."""

    def worth(hard, ace):
        return hard + 10 if ace and hard <= 11 else hard

    def mean(values):
        return sum(values) / len(CARDS)

    @functools.cache
    def dealt(total, hard, ace):
        dealer = worth(hard, ace)
        if dealer < 17:
            return mean(dealt(total, hard + card, ace or card == 1) for card in CARDS)
        return 1 if dealer > 21 else (total > dealer) - (total < dealer)

    @functools.cache
    def play(hard, ace, shown, natural=False):
        if hard > 21:
            return -1
        total = worth(hard, ace)
        stick = dealt(total, shown, shown == 1)
        if natural:
            stick = mean({card, shown} != {1, 10} for card in CARDS)
        hit = mean(play(hard + card, ace or card == 1, shown) for card in CARDS)
        return (stick, hit)[act((total, shown, int(total != hard)))] if act else max(stick, hit)

    return mean(
        mean(mean(play(a + b, 1 in (a, b), shown, {a, b} == {1, 10}) for a in CARDS) for b in CARDS)
        for shown in CARDS
    )
