"""The catalogue's pricing game and auctions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._support import checks
from ..._support.native import Array, lib
from .repeated import RepeatedGame, catalogued, check_size


def _for_each(name: str, given: object, firms: int) -> Array:
    values = checks.finite(name, given).astype(np.float64)
    if values.shape not in ((), (firms,)):
        raise ValueError(f"{name} must be a number, or one for each of {firms} firms, got {given}")
    return np.broadcast_to(values, (firms,))


def _root(rising: Callable[[Any], Any], low: Any, high: Any) -> Any:
    for _ in range(80):
        middle = (low + high) / 2
        above = rising(middle) > 0
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    return (low + high) / 2


def _nash_markups(appeal: Array) -> Array:
    """In units of μ, where `appeal` is (quality - cost - outside) / μ.

    A firm's markup m is 1 / (1 - its share), and its share is the outside good's times
    exp(appeal - m). So each follows from the outside share, and the shares must add up to 1.
    """
    most = np.maximum(appeal, 0) + 3

    def markups(log_outside: object) -> Any:
        return _root(lambda m: 1 - 1 / m - np.exp(log_outside + appeal - m), 1, most)

    def excess(log_outside: Any) -> Any:
        return np.exp(log_outside) + (1 - 1 / markups(log_outside)).sum() - 1

    with np.errstate(over="ignore"):
        return np.asarray(markups(_root(excess, -most.max() - 50, 0)))


@catalogued
def logit_pricing(
    firms: int = 2,
    prices: int | ArrayLike = 15,
    memory: int = 1,
    *,
    quality: ArrayLike = 2.0,
    cost: ArrayLike = 1.0,
    outside: float = 0.0,
    mu: float = 0.25,
    margin: float = 0.1,
) -> RepeatedGame:
    """Firms that set prices under logit demand, as in Calvano et al. (2020).

    Firm i sells exp((quality_i - p_i) / mu), over the sum of that for all firms and
    exp(outside / mu). `prices` lists them; or counts them, evenly spaced from the firm's Nash price
    to its monopoly price, and `margin` of that gap past each.
    """
    firms = checks.integer("firms", firms, 2, lib.QL_MAX_AGENTS)
    quality, cost = _for_each("quality", quality, firms), _for_each("cost", cost, firms)
    outside, mu = checks.real("outside", outside), checks.real("mu", mu, 1e-6)
    listed = checks.finite("prices", prices).astype(np.float64)
    if listed.ndim > 1:
        raise ValueError(f"prices must be a count, or one list for all firms, got {listed.shape}")
    count = len(listed) if listed.ndim else checks.integer("prices", prices, 2)
    check_size([count] * firms, memory)

    def profits(p: Array) -> Array:
        utility = (quality - p - outside) / mu
        whole = np.logaddexp.reduce(utility, axis=-1, keepdims=True, initial=0)
        return np.asarray((p - cost) * np.exp(utility - whole))

    appeal = (quality - cost - outside) / mu
    nash, total = cost + mu * _nash_markups(appeal), np.logaddexp.reduce(appeal)
    # A monopoly has one markup m for all, at which m - 1 is the sum of exp(appeal - m).
    monopoly = cost + mu * _root(lambda m: np.log(m - 1) + m - total, 1 + 1e-15, abs(total) + 3)
    past = checks.real("margin", margin, 0) * (monopoly - nash)
    grids = [listed] * firms if listed.ndim else np.linspace(nash - past, monopoly + past, count).T
    return RepeatedGame(
        profits(np.stack(np.meshgrid(*grids, indexing="ij"), axis=-1)),
        memory,
        action_values=list(grids),
        nash=(nash, profits(nash)),
        monopoly=(monopoly, profits(monopoly)),
        name="logit_pricing",
    )


def _auction(
    rank: int, name: str, bidders: object, bids: object, memory: Any, value: object
) -> RepeatedGame:
    bidders = checks.integer("bidders", bidders, 2, lib.QL_MAX_AGENTS)
    value, bids = checks.real("value", value, 0), checks.integer("bids", bids, 1)
    check_size([bids] * bidders, memory)
    grid = value * np.arange(1, bids + 1) / (bids + 1)
    offers = np.stack(np.meshgrid(*[grid] * bidders, indexing="ij"), axis=-1)
    wins = offers == offers.max(axis=-1, keepdims=True)
    surplus = value - np.sort(offers, axis=-1)[..., -rank, None]
    payoffs = wins * surplus / wins.sum(axis=-1, keepdims=True)
    return RepeatedGame(payoffs, memory, action_values=[grid] * bidders, name=name)


@catalogued
def first_price_auction(
    bidders: int = 2, bids: int = 19, memory: int = 0, *, value: float = 1.0
) -> RepeatedGame:
    """The highest bid wins, and is paid. Bids lie evenly between 0 and `value`; a tie is shared."""
    return _auction(1, "first_price_auction", bidders, bids, memory, value)


@catalogued
def second_price_auction(
    bidders: int = 2, bids: int = 19, memory: int = 0, *, value: float = 1.0
) -> RepeatedGame:
    """As `first_price_auction`, but the winner pays the second highest bid."""
    return _auction(2, "second_price_auction", bidders, bids, memory, value)
