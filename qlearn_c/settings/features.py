"""Features, which take an observation to rows of the table: tiles, or a row for each state met."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._support import checks
from .._support.native import Array, Struct, dtype_of, lib, pointer
from ..problems.spaces import Space

_FEW_VALUES = 64
"""Beside continuous variables, an integer one with no more values than this is not tiled."""
_FAR = 1000
"""A bound counts as none if it lies this many times a pilot's range from the pilot's values."""


def _usual_bounds(low: float, high: float, seen: Array) -> tuple[float, float]:
    """Returns the bounds, with those that are far too wide moved to just past the values seen."""
    if not len(seen := seen[np.abs(seen) < 1e30]):
        return low, high
    least, most = float(seen.min()), float(seen.max())
    span = most - least or max(1.0, abs(most))
    return (
        float(f"{least - span / 4:.6g}") if least - low > _FAR * span else low,
        float(f"{most + span / 4:.6g}") if high - most > _FAR * span else high,
    )


def _hashable(value: Any) -> object:
    if isinstance(value, Mapping):
        return tuple(value.items())
    return tuple(np.ravel(np.asarray(value, object)).tolist()) if np.ndim(value) else value


@dataclass(frozen=True)
class Sparse:
    """A table that gives a state its row when the state is first met, and grows as needed.

    Two states never share a row. With the same seed and settings, the values are a dense table's.
    It is the default where a dense table would have over 16,777,216 pairs.
    """


@dataclass(frozen=True)
class Tiles:
    """Tile coding, as in Sutton and Barto's section 9.5.4. One tiling is plain binning.

    Each tiling cuts each variable's range into `tiles` tiles. Tiling k is shifted by
    (1, 3, 5, ...) × k / `tilings` of a tile. Values past `low` and `high`, by default the
    variables' own bounds, count as those. `tiles`, `low` and `high` are each a number, a
    list with one for each variable, or a dict by variable. None means the default.
    """

    tilings: int | None = None
    tiles: Any = None
    low: Any = None
    high: Any = None

    def __post_init__(self) -> None:
        if self.tilings is not None:
            tilings = checks.integer("tilings", self.tilings, 1, lib.QL_MAX_TILINGS)
            object.__setattr__(self, "tilings", tilings)
        for name in ("tiles", "low", "high"):
            object.__setattr__(self, name, _hashable(getattr(self, name)))

    def _each(self, name: str, labels: list[str]) -> list[Any]:
        given = getattr(self, name)
        if not isinstance(given, tuple):
            return [given] * len(labels)
        if all(isinstance(item, tuple) for item in given):
            named = {checks.one_of("variable", key, labels): value for key, value in given}
            return [named.get(label) for label in labels]
        if len(given) != len(labels):
            raise ValueError(
                f"Tiles' {name} has {len(given)} entries: give one for each of {labels}"
            )
        return list(given)

    def fitted(self, space: Space, pilot: Callable[[], Array | None] = lambda: None) -> Tiles:
        """Returns tiles with a number for each of the space's variables, and no default left.

        `pilot` gives observations of a random policy, if it can.
        """
        variables, labels = space.variables, space.labels
        if not space.numeric:
            raise ValueError("tiles cannot cover text or other objects: leave features out")
        checks.integer("the number of variables under tiles", len(labels), 1, lib.QL_MAX_DIMENSIONS)
        counts, lows, highs = (self._each(name, labels) for name in ("tiles", "low", "high"))
        own = isinstance(self.tiles, tuple)
        exact = [
            v.kind == "number"
            and (lows[d], highs[d]) in ((None, None), (v.start, v.start + v.count))
            and (
                v.count <= (counts[d] or 0)
                or (v.count <= _FEW_VALUES and not space.finite and not (own and counts[d]))
            )
            for d, v in enumerate(variables)
        ]
        tilings, usual = default_sizes(exact.count(False), self.tilings)
        fitted = []
        for d, (variable, label) in enumerate(zip(variables, labels, strict=True)):
            least, most = variable.bounds
            wide = None in (lows[d], highs[d]) and not exact[d] and most - least > _FAR
            if wide and (seen := pilot()) is not None:
                least, most = _usual_bounds(least, most, seen[:, d])
            low, high = (
                least if lows[d] is None else lows[d],
                most if highs[d] is None else highs[d],
            )
            if any(isinstance(each, float) and abs(each) > 1e30 for each in (low, high)):
                raise ValueError(
                    f"{label} is unbounded, so tiles cannot cover it: give its usual range, as "
                    "features=ql.Tiles(low=..., high=...)"
                )
            low, high = checks.real("low", low), checks.real("high", high)
            if not np.float32(high) - np.float32(low) > 1e-30:
                raise ValueError(
                    f"{label}'s low is {low:g} and its high {high:g}: make high larger"
                )
            count = variable.count if exact[d] else usual if counts[d] is None else counts[d]
            fitted.append((checks.integer("tiles", count, 1, 2**24), low, high))
        return Tiles(tilings, *zip(*fitted, strict=True))

    def __repr__(self) -> str:
        def text(value: object) -> str:
            if not isinstance(value, tuple):
                return f"{value:g}" if isinstance(value, float) else repr(value)
            return text(value[0]) if len(set(value)) == 1 else f"({', '.join(map(text, value))})"

        given = {name: value for name, value in vars(self).items() if value is not None}
        return f"Tiles({', '.join(f'{name}={text(value)}' for name, value in given.items())})"


def default_sizes(dimensions: int, tilings: int | None) -> tuple[int, int]:
    """The tilings, and the tiles along each variable."""
    tiles = {0: 8, 1: 16, 2: 12, 3: 8, 4: 6, 5: 5, 6: 4, 7: 3}.get(dimensions, 2)
    return tilings or 16, 2 * tiles if tilings == 1 and dimensions < 5 else tiles


class Coding:
    """Fitted tiles, as C takes them."""

    def __init__(self, tiles: Tiles, space: Space) -> None:
        assert tiles.tilings is not None
        self.tilings, self.dimensions = tiles.tilings, len(tiles.tiles)
        counts, low, high = (np.array(each) for each in (tiles.tiles, tiles.low, tiles.high))
        exact = np.array([v.kind == "number" for v in space.variables]) & (counts == high - low)
        # A shifted tiling needs one more tile to cover the range.
        sides = (counts + (~exact & (self.tilings > 1))).tolist()
        self.rows = self.tilings * math.prod(sides)
        if self.rows > checks.MAX_STATES:
            raise ValueError(
                f"these tiles have {self.rows:,} rows of weights, and {checks.MAX_STATES:,} is the "
                "most: use fewer tiles, tilings or variables"
            )
        axes = np.zeros(self.dimensions, dtype_of("struct ql_axis"))
        axes["low"], axes["scale"] = low, counts / (high - low)
        axes["top"] = np.where(exact, counts - 1, np.nextafter(counts.astype("f4"), np.float32(0)))
        axes["stride"] = [math.prod(sides[d + 1 :]) for d in range(self.dimensions)]
        shifts = np.outer(range(self.tilings), 2 * np.cumsum(~exact) - 1) % self.tilings
        self.struct = Struct(
            "ql_tiles",
            dimensions=self.dimensions,
            tilings=self.tilings,
            size=math.prod(sides),
            axes=axes,
            thresholds=np.where(exact, self.tilings, self.tilings - 1 - shifts).T.astype(
                "u4", order="C"
            ),
        )

    def rows_of(self, observations: Array) -> Array:
        """(observations, tilings), from (observations, variables)."""
        given = np.ascontiguousarray(observations, np.float32)
        rows = np.empty((len(given), self.tilings), np.uint32)
        variables = pointer("float", given, len(given) * self.dimensions)
        lib.ql_find_tiles(self.struct.c, variables, len(given), pointer("uint32_t", rows))
        return rows


coding_of = functools.lru_cache(maxsize=32)(Coding)
