"""What a simulator's table leaves to the simulator, whatever its number of players."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from ..._support.native import Array
from ..problem import Problem
from .compiled import Compiled

_Own = TypeVar("_Own", bound="Enumerated")


@dataclass(eq=False, repr=False)
class Enumerated(Problem):
    simulator: Compiled

    trims_policies = True

    @property
    def parameters(self) -> Mapping[str, Any]:
        return self.simulator.parameters

    def masks_at(
        self, observations: Iterable[object], parameters: Mapping[str, float] | None, player: int
    ) -> Array | None:
        return self.simulator.masks_at(observations, parameters, player)

    @property
    def code(self) -> Any:
        return self.simulator.code

    def with_code(self: _Own, code: object) -> _Own:
        return replace(self, simulator=self.simulator.with_code(code))

    def run_by(self: _Own, same: Any) -> _Own:
        return self.with_code(same.code)

    def difference(self, other: object) -> str | None:
        given = other.simulator if isinstance(other, Enumerated) else other
        return self.simulator.difference(given)
