"""The environments of csrc/environments/built_in/, and which of Gymnasium's they stand for."""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..._support.native import Array, ffi, lib, pointer
from ..gymnasium import layers
from ..spaces import Space
from .compiled import Compiled, Step


def _reals(**bounds: tuple[float, float]) -> Space:
    parts = tuple(Space("real", low=low, high=high, label=n) for n, (low, high) in bounds.items())
    return Space("array", parts=parts, keys=(len(parts),), dtype="float32")


class BuiltIn(NamedTuple):
    function: str
    observations: Space
    """A variable that has no bounds is given its usual range here."""
    actions: int
    state_words: int
    defaults: dict[str, Any]
    """The fields of its struct that follow the state."""

    def address(self) -> int:
        return int(lib.ql_built_in(self.function.encode()))

    def record(self, parameters: Mapping[str, Any]) -> Array:
        values = [
            np.array(parameters[name] + 0, type(old + 0)) for name, old in self.defaults.items()
        ]
        state = [0] * (lib.QL_HEADER_WORDS + self.state_words)
        return np.array([*state, *(value.view(np.uint64).item() for value in values)], np.uint64)

    def step(self, record: Array, action: int) -> Step:
        reward, following = ffi.new("float *"), ffi.new("uint32_t *")
        seen, words = ffi.new("float[]", len(self.observations.parts)), pointer("uint64_t", record)
        ffi.cast("ql_advance *", self.address())(1, 1, [words], [action], reward, following, seen)
        return Step(reward[0], following[0] >= lib.QL_TERMINATED, list(seen), None)

    def pilot(self, parameters: Mapping[str, Any], limit: int) -> None:
        """Its variables have their usual ranges already."""

    def carries_over(self, record: Array) -> bool:
        return False

    def failure(self, record: Array) -> Exception:
        return ValueError(f"a record of {self.function} is damaged: train again")

    def problem(self, name: str, time_limit: int | None, **parameters: object) -> Compiled:
        values = self.defaults | parameters
        spaces = self.observations, Space("number", self.actions)
        traits = {"built-in function": self.function}
        return Compiled(
            name, spaces, time_limit, False, len(self.record(values)), values, traits, self
        )


def _number(label: str, count: int) -> Space:
    return Space("number", count, label=label)


_HAND = _number("player's sum", 32), _number("dealer's card", 11), _number("usable ace", 2)
BLACKJACK = BuiltIn("blackjack", Space("tuple", parts=_HAND), 2, 7, {"natural": False, "sab": True})
MOUNTAIN_CAR = BuiltIn(
    "mountain_car",
    _reals(position=(-1.2, 0.6), velocity=(-0.07, 0.07)),
    3,
    2,
    {"right_wall": 0.6, "goal_velocity": 0.0},
)
BOOK_CAR = MOUNTAIN_CAR._replace(observations=_reals(position=(-1.2, 0.5), velocity=(-0.07, 0.07)))
CART_POLE = BuiltIn(
    "cart_pole",
    _reals(
        position=(-2.4, 2.4), velocity=(-3, 3), angle=(-0.21, 0.21), angular_velocity=(-3.5, 3.5)
    ),
    2,
    4,
    {"sutton_barto_reward": False},
)
ACROBOT = BuiltIn(
    "acrobot",
    _reals(
        **dict.fromkeys(["cos_1", "sin_1", "cos_2", "sin_2"], (-1, 1)),
        velocity_1=(-4 * math.pi, 4 * math.pi),
        velocity_2=(-9 * math.pi, 9 * math.pi),
    ),
    3,
    4,
    {},
)
BY_FUNCTION = {each.function: each for each in (BLACKJACK, MOUNTAIN_CAR, CART_POLE, ACROBOT)}


class _Original(NamedTuple):
    built_in: BuiltIn
    options: tuple[str, ...]
    constants: dict[str, Any]
    """Attributes that a user might edit, and what C takes them to be."""


_CONTROL = "gymnasium.envs.classic_control."
_ORIGINALS = {
    "gymnasium.envs.toy_text.blackjack.BlackjackEnv": _Original(BLACKJACK, ("natural", "sab"), {}),
    _CONTROL + "mountain_car.MountainCarEnv": _Original(
        MOUNTAIN_CAR,
        ("goal_velocity",),
        {"min_position": -1.2, "max_position": 0.6, "max_speed": 0.07, "goal_position": 0.5}
        | {"force": 0.001, "gravity": 0.0025},
    ),
    _CONTROL + "cartpole.CartPoleEnv": _Original(
        CART_POLE,
        ("sutton_barto_reward",),
        {"gravity": 9.8, "masspole": 0.1, "masscart": 1, "total_mass": 1.1, "length": 0.5}
        | {"polemass_length": 0.05, "force_mag": 10, "tau": 0.02, "kinematics_integrator": "euler"}
        | {"theta_threshold_radians": 12 * 2 * math.pi / 360, "x_threshold": 2.4},
    ),
    _CONTROL + "acrobot.AcrobotEnv": _Original(
        ACROBOT,
        (),
        dict.fromkeys(["LINK_LENGTH_1", "LINK_MASS_1", "LINK_MASS_2", "LINK_MOI"], 1)
        | {"LINK_COM_POS_1": 0.5, "LINK_COM_POS_2": 0.5, "dt": 0.2, "book_or_nips": "book"}
        | {"MAX_VEL_1": 4 * math.pi, "MAX_VEL_2": 9 * math.pi}
        | {"AVAIL_TORQUE": [-1, 0, 1], "torque_noise_max": 0},
    ),
}


def is_original(env: Any) -> bool:
    return layers.class_name(env.unwrapped) in _ORIGINALS


def observations_of(env: Any) -> Space:
    """With names and ranges, if they are those of a class that is built in."""
    if is_original(env) and env.observation_space is env.unwrapped.observation_space:
        changes = any(layers.changes_observations(each) for each in layers.layers_of(env)[:-1])
        if not changes and not _edited(env.unwrapped):
            return _ORIGINALS[layers.class_name(env.unwrapped)].built_in.observations
    return Space.of(env.observation_space, "observation")


def _edited(core: object) -> str | None:
    for name, value in _ORIGINALS[layers.class_name(core)].constants.items():
        if not np.array_equal(getattr(core, name, np.nan), value):
            return name
    deck = getattr(sys.modules[type(core).__module__], "deck", None)
    return None if deck is None or sorted(deck) == [*range(1, 10), *[10] * 4] else "deck"


def doubt_about(env: Any) -> str | None:
    """Why an original may not do what the built-in does, or None if it must."""
    core, what = env.unwrapped, "its equations"
    if name := _edited(core):
        return f"{type(core).__name__}'s {name} has been changed"
    return layers.doubt_about(env, _ORIGINALS[layers.class_name(core)].options, what)


def read_original(env: Any) -> Compiled:
    core = env.unwrapped
    built_in, options, _ = _ORIGINALS[layers.class_name(core)]
    parameters = {  # CartPole keeps its option in a private attribute
        name: type(default := built_in.defaults[name])(
            getattr(core, f"_{name}", getattr(core, name, default))
        )
        for name in options
    }
    return built_in.problem(layers.name_of(env), layers.time_limit_of(env), **parameters)
