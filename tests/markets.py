"""Small games for tests, each as a simulator and as the reference takes it."""

from types import SimpleNamespace

import numpy as np

import qlearn_c as ql


def stock_up(s, rng):
    s.demand = rng.integers(2)
    for k in range(len(s.stock)):
        s.stock[k] = 1 + k % 2


def sell(s, actions, rng):
    """Each sells up to its stock, and one of them is restocked."""
    rewards = actions * (1.5 + s.demand - 0.5 * actions.sum() / len(actions)) * s.price
    for k in range(len(actions)):
        s.stock[k] -= actions[k]
    s.demand = 1 if rng.random() < 0.25 else 0
    s.stock[rng.integers(len(actions))] = 2
    return rewards, s.ends == 1 and actions.sum() == 0


def in_stock(s, player, action):
    return action <= s.stock[player]


def sellers(players=2, actions=3, ends=1, time_limit=9, **options):
    return ql.Simulator(
        stock_up,
        sell,
        {"demand": range(2)},
        actions,
        players=players,
        simultaneous=True,
        private={"stock": range(3)},
        parameters={"ends": ends, "price": 1.0},
        mask=in_stock,
        time_limit=time_limit,
        **options,
    )


def plain_sellers(counts):
    game = SimpleNamespace(reset=stock_up, step=sell, states=6, actions=3, time_limit=9)
    game.variables = {"stock": np.zeros(len(counts), int), "ends": 1, "price": 1.0}
    game.see = lambda s, k: 3 * s.demand + s.stock[k]
    game.mask = lambda s, k, action: action < counts[k] and in_stock(s, k, action)
    return game


def deal(s, rng):
    s.card[0] = rng.integers(3)
    s.card[1] = (s.card[0] + 1 + rng.integers(2)) % 3
    s.history = 0


def bet(s, action, rng):
    """Kuhn's poker. The histories are the start, a check, a bet, and a check and a bet."""
    winner, mover, history = 1 if s.card[0] > s.card[1] else -1, s.player, s.history
    s.player = 1 - mover
    if history == 0 or (history == 1 and action == 1):
        s.history = 3 if history else 1 + action
        return (0, 0), False
    won = winner if history == 1 else 2 * winner if action else 1 if mover else -1
    return (won, -won), True


KUHN = ql.Simulator(deal, bet, {"history": range(4)}, 2, players=2, private={"card": range(3)})
PLAIN_KUHN = SimpleNamespace(reset=deal, step=bet, states=12, actions=2, time_limit=None)
PLAIN_KUHN.variables, PLAIN_KUHN.mask = {"card": np.zeros(2, int)}, lambda *_: True
PLAIN_KUHN.see = lambda s, k: 3 * s.history + s.card[k]


def nothing(s, rng):
    pass


def minority(s, actions, rng):
    return 1.0 * (actions == (2 * actions.sum() < len(actions))), False


def bar(players):
    return ql.Simulator(nothing, minority, {}, 2, players=players, simultaneous=True)


def with_table(plain, result):
    """The plain game, with the table that the result was trained on, if it has one."""
    table = result.internals.batch.problem.rules
    return SimpleNamespace(**vars(plain), **({"table": table} if table else {}))
