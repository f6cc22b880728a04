"""What `predict` returns."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._support.console import printable
from .._support.grid import counted
from .._support.intervals import estimate
from ..engine.recording import exact_values
from ..problems.listing import SHOWN, Rows, listed_states, one_line
from .state import Training
from .summary import stopping_words, training_words
from .trained import Trained


class Prediction(Trained):
    """A given policy's learned state values. Where `runs` was given, they have an axis of runs."""

    kind = "prediction"

    def _adopt(self, state: Training) -> None:
        super()._adopt(state)
        if not state.batch.shapes.predicts:
            raise ValueError("a prediction must have a policy")

    @property
    def v(self) -> NDArray[np.float32]:
        """The memory that C trained, as a writable view. Under tile coding, the weights."""
        return np.asarray(self._by_run(self._in_use(self._batch.q)[..., 0]))

    def value(self, observation: object) -> Any:
        """A float, or one for each run."""
        learner = self._batch.learner()
        runs: list[Any] = [*range(len(self._batch))] if self.settings.sparse else [slice(None)]
        found = [learner.sums_at(run, learner.rows_of([observation], run)) for run in runs]
        return self._by_run(np.ravel(found))

    @property
    def error(self) -> Any:
        """The RMS error to `policy_values` now, over the states that the policy visits."""
        batch = self._batch
        if batch.problem.model is None:
            raise ValueError(f"{batch.problem.name} has no model, so its exact values are unknown")
        exact = exact_values(batch.problem, self.settings).reshape(-1, batch.problem.n_states)
        misses = batch.q[..., 0] - exact[batch.learner().problem_index()]
        return self._by_run(np.sqrt(np.nanmean(misses**2, axis=1)))

    def rows(self, run: int = 0) -> Rows:
        """For `pandas.DataFrame`: each state that is not terminal, and its value."""
        listed, named = self._listed(run := self._run(run))
        states = named or map(self._batch.problem.numbering[0].value, listed.tolist())
        values = self._batch.q[run, listed, 0].tolist()
        return [{"state": s, "value": v} for s, v in zip(states, values, strict=True)]

    @printable
    def summary(self) -> str:
        """The error where it can be known, how the training went, and the first values."""
        batch, problem = self._batch, self._batch.problem
        lines = [f"RMS error unknown: {batch.non_finite_cell() or f'{problem.name} has no model'}"]
        if problem.model is not None and not batch.non_finite_cell():
            errors = np.atleast_1d(self.error)
            lines = [f"RMS error {f'{errors[0]:.4g}' if len(errors) == 1 else estimate(errors)}"]
        lines += [
            f"{self.settings.algorithm} on {problem.name}, {counted(len(batch), 'run')}, "
            f"seed {self.seed}",
            *training_words(batch, None),
            *problem.remarks(),
            *stopping_words(batch),
            *self._state.notes,
        ]
        if not self.settings.features and problem.numbering[0].kind in ("number", "label"):
            states, space = listed_states(problem), problem.numbering[0]
            shown = [
                f"{one_line(space.value(s))}: {batch.q[0, s, 0]:.4g}"
                for s in states[:SHOWN].tolist()
            ]
            more = ["…"] * (len(states) > SHOWN)
            lines.append(f"values{' of run 0' * (len(batch) > 1)}: {', '.join(shown + more)}")
        return "\n".join(lines)
