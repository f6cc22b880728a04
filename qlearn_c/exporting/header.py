"""A policy as a C header, which also compiles as C++ and where `int` has 16 bits."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .._support import checks
from .._support.native import Array
from ..problems.listing import one_line
from ..problems.spaces import Space
from .deployed import Deployed

_LONGEST_LABEL = 1000
"""Bytes. C99 promises strings of 4,095."""


def identifier(stem: str) -> str:
    name = "_".join(re.findall(r"[A-Za-z0-9]+", stem))
    return name if name[:1].isalpha() else f"policy_{name}".rstrip("_")


def _quoted(label: object) -> str:
    """Returns a string literal, which is safe in a comment too."""
    text = (label if isinstance(label, str) else one_line(label)).encode(errors="replace")
    safe = re.sub(
        rb"[^\w .,:;+=()\[\]{}<>'!&|%$#@~^-]", lambda m: b"\\%03o" % m[0][0], text[:_LONGEST_LABEL]
    )
    return f'"{safe.decode()}"'


def _float(value: float) -> str:
    return f"{np.clip(np.float32(value), -checks.MAX_FLOAT32, checks.MAX_FLOAT32)!s}f"


def _plus(term: int) -> str:
    return f" {'+-'[term < 0]} {abs(term)}" * bool(term)


def _array(ctype: str, name: str, items: Iterable[object], memory: str = "") -> Iterator[str]:
    yield f"    static const {ctype} {name}[]{memory} = {{"
    line = "       "
    for each in items:
        if len(line) + len(text := f" {each},") > 100:
            yield line
            line = "       "
        line += text
    yield from (line, "    };")


class _Header:
    def __init__(self, policy: Deployed, name: str) -> None:
        self.policy, self.name, self.macro = policy, name, name.upper()
        self.first = policy.choices.start if policy.choices.kind == "number" else 0
        self.none = f"{self.macro}_NO_ACTION"

    def _variable_lines(self) -> Iterator[str]:
        space = self.policy.observations
        for d, (label, each) in enumerate(zip(space.labels, space.variables, strict=True)):
            what = f"a whole number from {each.start} to {each.start + each.count - 1}"
            what = (
                f"the state's number, as in {self.name}_state_label"
                if each.kind == "label"
                else what
            )
            what = what if each.finite else "any number"
            yield f" *     observation[{d}] is {_quoted(label)}: {what}"

    def _head(self) -> Iterator[str]:
        macro, policy = self.macro, self.policy
        yield f"/* A greedy policy for {_quoted(policy.problem.name)}, written by qlearn_c."
        yield from (" *", *self._variable_lines(), " *")
        words = (
            f"It gives {self.none} for an observation that is not of this form, or of which the "
            f"policy knows nothing. To keep the tables in a memory of their own, first define "
            f"{macro}_MEMORY, {macro}_READ_FLOAT and {macro}_READ_ACTION. */"
        )
        yield from (f" * {line}" for line in textwrap.wrap(words, 96))
        yield from (f"#ifndef {macro}_POLICY_H", f"#define {macro}_POLICY_H", "")
        yield f"#define {macro}_VARIABLES {len(policy.observations.variables)}"
        yield f"#define {macro}_ACTIONS {policy.choices.size}"
        yield f"#define {self.none} ({min(self.first, 0) - 1})"
        if policy.coding and not policy.takes_mask:
            yield from (
                "#if defined(__cplusplus) && __cplusplus >= 201103L",
                f"#define {macro}_NULL nullptr",
            )
            yield from ("#else", f"#define {macro}_NULL 0", "#endif")
        reads = ["FLOAT", "ACTION", *["STATE"] * (policy.states is not None)]
        for name, usual in (("MEMORY", ""), *((f"READ_{each}", "(x) (x)") for each in reads)):
            yield from (f"#ifndef {macro}_{name}", f"#define {macro}_{name}{usual}", "#endif")

    def _labels(self, noun: str, space: Space) -> Iterator[str]:
        yield from ("", f"/* Returns the label of the {noun} with that number, in UTF-8. */")
        yield from (f"static inline const char *{self.name}_{noun}_label(long number)", "{")
        yield from _array(
            "char *const", "labels", map(_quoted, map(space.value, range(space.size)))
        )
        yield from (f'    return number >= 0 && number < {space.size}L ? labels[number] : "";', "}")

    def _checks(self, refusal: str) -> Iterator[str]:
        for d, each in enumerate(self.policy.observations.variables):
            x, last = f"observation[{d}]", each.start + each.count - 1
            whole = f"(float)(long){x} >= {x} &&\n          (float)(long){x} <= {x}"
            inside = f"{x} >= {_float(each.start)} && {x} <= {_float(last)} &&\n          {whole}"
            yield f"    if (!({inside if each.finite else f'{x} <= 0.0f || {x} > 0.0f'}))"
            yield f"        return {refusal};"

    def _search(self, states: list[Any]) -> Iterator[str]:
        """A sparse table's states are sorted by their variables, for a binary search."""
        space, macro = self.policy.observations, self.macro
        rows = np.array(list(map(space.flatten, states)), np.int64).reshape(len(states), -1)
        order, small = np.lexsort(rows.T[::-1]), np.abs(rows).max(initial=0) < 128
        ctype = "signed char" if small else "long"
        yield from _array(ctype, "variables", rows[order].ravel().tolist(), f" {macro}_MEMORY")
        yield from _array("long", "numbers", order.tolist(), f" {macro}_MEMORY")
        yield from (f"    long low = 0, high = {len(states)}L;", *self._checks("-1"))
        yield from f"""\
    while (low < high) {{
        long middle = low + (high - low) / 2, gap = 0, d;
        for (d = 0; gap == 0 && d < {macro}_VARIABLES; d++)
            gap = (long)observation[d] -
                  (long){macro}_READ_STATE(variables[middle * {macro}_VARIABLES + d]);
        if (gap == 0)
            return (long){macro}_READ_STATE(numbers[middle]);
        if (gap < 0)
            high = middle;
        else
            low = middle + 1;
    }}
    return -1;
}}""".splitlines()

    def _state(self) -> Iterator[str]:
        yield from ("", "/* Returns the observation's number, or -1. */")
        yield from (f"static inline long {self.name}_state(const float *observation)", "{")
        if self.policy.states is not None:
            yield from self._search(self.policy.states)
            return
        yield from ("    long state = 0;", *self._checks("-1"))
        for d, each in enumerate(self.policy.observations.variables):
            yield f"    state = state * {each.count}L + (long)observation[{d}]{_plus(-each.start)};"
        yield from ("    return state;", "}")

    def _look_up(self, actions: Array) -> Iterator[str]:
        policy, macro, count = self.policy, self.macro, self.policy.choices.size
        step = ", long step" * bool(policy.horizon)
        ctype = "unsigned char" if count < 2**8 else "unsigned short" if count < 2**16 else "long"
        counts = ". `step` counts from 0" * bool(step)
        yield from ("", f"/* Returns the action's number, which is not its label{counts}. */")
        yield from (f"static inline int {self.name}_act(const float *observation{step})", "{")
        yield from _array(ctype, "actions", (actions.ravel() + 1).tolist(), f" {macro}_MEMORY")
        yield from (f"    long state = {self.name}_state(observation);", "    int found;")
        yield f"    if (state < 0{f' || step < 0 || step >= {policy.horizon}L' * bool(step)})"
        yield f"        return {self.none};"
        place = f"step * {actions.shape[1]}L + state" if step else "state"
        yield f"    found = (int){macro}_READ_ACTION(actions[{place}]);"
        yield from (f"    return found ? found{_plus(self.first - 1)} : {self.none};", "}")

    def _tile_rows(self) -> Iterator[str]:
        policy, macro = self.policy, self.macro
        tilings, size = policy.coding.tilings, policy.coding.struct.c.size
        for field in ("low", "scale", "top"):
            yield from _array("float", field, map(_float, policy.axes[field]))
        yield from _array("long", "strides", policy.axes["stride"].tolist())
        yield from _array("unsigned char", "shifts", policy.shifts.ravel().tolist())
        yield from (f"    long rows[{tilings}];", "    int d, k;", *self._checks(self.none))
        yield from f"""\
    for (k = 0; k < {tilings}; k++)
        rows[k] = k * {size}L;
    for (d = 0; d < {macro}_VARIABLES; d++) {{
        volatile float x = observation[d] - low[d]; /* Each result must be rounded to a float. */
        long tile, part;
        x = x * scale[d];
        x = x > 0.0f ? (x > top[d] ? top[d] : x) : 0.0f;
        tile = (long)x;
        x = x - (float)tile;
        x = x * {tilings}.0f;
        part = (long)x;
        for (k = 0; k < {tilings}; k++)
            rows[k] += strides[d] *
                       (tile + (part + shifts[k * {macro}_VARIABLES + d] >= {tilings}));
    }}""".splitlines()

    def _by_values(self) -> Iterator[str]:
        policy, macro = self.policy, self.macro
        tilings = policy.coding.tilings if policy.coding else 1
        yield ""
        yield "/* Returns the best allowed action. `allowed` has a flag for each, or is null. */"
        arguments = "const float *observation, const unsigned char *allowed"
        yield f"static inline int {self.name}_act_masked({arguments})"
        yield "{"
        yield from _array(
            "float", "weights", map(_float, policy.values.ravel()), f" {macro}_MEMORY"
        )
        yield from ("    long action, best = -1;", "    float most = 0.0f;")
        if policy.coding:
            yield from self._tile_rows()
        else:
            yield from ("    long rows[1];", "    int k;")
            yield from (
                f"    if ((rows[0] = {self.name}_state(observation)) < 0)",
                f"        return {self.none};",
            )
        yield from f"""\
    for (action = 0; action < {macro}_ACTIONS; action++) {{
        volatile float value = 0.0f;
        if (allowed && !allowed[action])
            continue;
        for (k = 0; k < {tilings}; k++)
            value = value + {macro}_READ_FLOAT(weights[rows[k] * {macro}_ACTIONS + action]);
        if (best < 0 || value > most) {{
            best = action;
            most = value;
        }}
    }}
    return best < 0 ? {self.none} : (int)best{_plus(self.first)};
}}""".splitlines()

    def lines(self) -> Iterator[str]:
        policy = self.policy
        yield from self._head()
        if policy.observations.kind == "label":
            yield from self._labels("state", policy.observations)
        if policy.choices.kind != "number":
            yield from self._labels("action", policy.choices)
        if policy.actions is not None:
            yield from (*self._state(), *self._look_up(policy.actions))
        if policy.coding or policy.takes_mask:
            yield from self._by_values()
        if policy.coding and not policy.takes_mask:
            yield from ("", "/* Returns the action. */")
            yield from (f"static inline int {self.name}_act(const float *observation)", "{")
            yield from (f"    return {self.name}_act_masked(observation, {self.macro}_NULL);", "}")
        yield from ("", "#endif", "")


def header_text(policy: Deployed, stem: str) -> str:
    policy.check_fits_floats()
    return "\n".join(_Header(policy, identifier(stem)).lines())
