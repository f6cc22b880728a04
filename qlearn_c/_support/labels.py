"""Reading pandas objects by their labels, without importing pandas."""

from __future__ import annotations

import difflib
import numbers
import re
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np


def is_labelled(values: object) -> bool:
    return hasattr(values, "axes") and hasattr(values, "reindex")


class Axis:
    """The order of the states, or of the actions, in one call.

    Labels from 0 to size - 1 mean themselves. Any others take their order from the first table
    that has them, and later tables are matched to that.
    """

    def __init__(
        self, noun: str, size: int | None = None, settled: bool = False, labels: Any = None
    ) -> None:
        """If `settled`, the order was fixed before this call, and text labels cannot tell it."""
        self._noun, self.size, self._settled = noun, size, settled
        self._order: list[Any] | None = labels and list(labels)
        self._named = labels is not None

    def order(self, name: str, labels: list[object], partial: bool) -> Iterable[object]:
        if len(set(labels)) < len(labels):
            raise ValueError(f"{name} names a {self._noun} twice: give each once")
        if self._order is not None and set(labels) <= set(self._order):
            order: Any = self._order
        elif all(
            isinstance(each, numbers.Integral) and 0 <= int(each) < (self.size or len(labels))
            for each in labels
        ):
            order = range(self.size or len(labels))
        elif self._order is None and self.size in (None, len(labels)):
            whole = all(isinstance(each, numbers.Integral) for each in labels)
            if self._settled and not whole:
                raise ValueError(
                    f"{name} has the label {labels[0]!r}, but {self._noun}s are known only by "
                    "their numbers here: put it in the problem's order, and pass .to_numpy()"
                )
            order = self._order = sorted(labels) if whole else labels
        else:
            known = self._order or range(self.size or 0)
            odd = next(each for each in labels if each not in known)
            raise ValueError(
                f"{name} has the label {odd!r}, which is no {self._noun} here: label it as the "
                "other tables are, or pass .to_numpy() to go by position"
            )
        if len(labels) < len(order) and not partial:
            missing = next(each for each in order if each not in set(labels))
            raise ValueError(f"{name} has nothing for {self._noun} {missing!r}: add it")
        return list(order)

    def place(self, given: Any) -> object:
        """The number of a label, or of each in a list. A number that is no label stays as it is."""
        if self._named:
            return self._place_label(given)
        if self._order is None or np.asarray(given).dtype.kind == "b":
            return given
        if isinstance(given, list | tuple | set | np.ndarray) or is_labelled(given):
            return [self.place(each) for each in given]
        return self._order.index(given) if given in self._order else given

    def has(self, label: object) -> bool:
        return isinstance(label, Hashable) and label in (self._order or ())

    def label(self, number: int) -> object:
        return self._order[number] if self._order else number

    def _place_label(self, given: Any) -> object:
        """Where the problem has labels, a number that is none of them means nothing."""
        places = {label: k for k, label in enumerate(self._order or ())}
        if isinstance(given, Hashable) and not is_labelled(given) and given in places:
            return places[given]
        several = np.iterable(given) and not isinstance(given, str)
        listed = list(given) if several else [given]
        if len(listed) == len(places) and {type(each) for each in listed} <= {bool, np.bool_}:
            return listed
        for each in listed:
            if not isinstance(each, Hashable) or each not in places:
                raise ValueError(unknown_label(self._noun, each, list(places)))
        return [places[each] for each in listed]


def unknown_label(noun: str, label: object, labels: Sequence[object]) -> str:
    known = {str(each): each for each in labels[:10_000]}
    close = difflib.get_close_matches(str(label), known, n=1)
    hint = f" (did you mean {known[close[0]]!r}?)" if close else ""
    some = ", ".join([*map(repr, labels[:8]), *["…"] * (len(labels) > 8)])
    return f"{label!r} is unknown as {'' if ' ' in noun else 'a '}{noun}{hint}: choose from {some}"


def numbered_axes(states: int, actions: int) -> tuple[Axis, Axis]:
    """Returns the axes of a problem whose states and actions are numbers."""
    return Axis("state", states, settled=True), Axis("action", actions, settled=True)


def aligned(name: str, values: Any, *axes: Axis, fill: object = None) -> Any:
    """A Series or DataFrame as an array in the axes' order. Anything else is left as it is."""
    if not is_labelled(values) or len(values.axes) > len(axes):
        return values
    for k, (axis, labels) in enumerate(zip(axes, values.axes, strict=False)):
        order = axis.order(name, labels.tolist(), fill is not None)
        values = values.reindex(order, axis=k, fill_value=fill)
    return np.asarray(values.to_numpy().tolist())


def match_columns(
    names: Iterable[object], aliases: Mapping[str, Collection[str]]
) -> dict[str, object]:
    """For each meaning that one of the names has, that name. Case and separators do not count."""
    found: dict[str, object] = {}
    for name in names:
        plain = re.sub(r"[\s_.-]", "", str(name).lower())
        for meaning in (each for each, spellings in aliases.items() if plain in spellings):
            if found.setdefault(meaning, name) != name:
                raise ValueError(
                    f"the columns {found[meaning]!r} and {name!r} both mean {meaning}: keep one"
                )
    return found
