"""What training on a log's model is worth: it is repeated without each fold of the log."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._support.progress import Tick
from ..engine.batch import Batch
from ..engine.segments import advance
from ..engine.starting import Group, start_batch
from ..engine.threads import thread_count
from ..exact.caution import model_without
from ..exact.held_out import Log
from ..exact.worth import Worth
from ..problems.logs.evidence import FOLDS
from ..problems.models.listed import ProblemList


class CrossFit:
    """Five more runs, which keep pace with a batch whenever it is scored."""

    def __init__(self, batch: Batch, seed: int) -> None:
        model, settings = batch.problem.model, batch.settings
        assert model is not None
        self._log = Log(model, settings.limit_on(model))
        models, self._lacking = zip(
            *(model_without(self._log, k) for k in range(FOLDS)), strict=True
        )
        problems = ProblemList.of([each.with_time_limit(settings.time_limit) for each in models])
        plain = replace(settings, record=None, initial_q=settings.initial_q or 0.0)
        self._folds = start_batch(problems, [Group(plain, range(FOLDS))], seed, 1)

    def worth(self, batch: Batch, tick: Tick) -> Worth:
        folds, spent = self._folds, int(batch.spent.max())
        if spent > folds.budget:
            folds.extend(spent - int(folds.spent.max()), 1)
        advance(folds, spent, tick, thread_count(None))
        by_fold = np.where(self._lacking, -1, folds.learner().values().argmax(axis=2))
        return self._log.held_out(by_fold, batch.learner().values(slice(FOLDS)).argmax(axis=2))
