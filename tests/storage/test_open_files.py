"""Windows replaces no file that another program has open. Elsewhere that is imitated."""

import contextlib
import errno
import os
import threading

import pytest
from helpers import WINDOWS

import qlearn_c as ql


@pytest.fixture
def holding(folder, monkeypatch):
    monkeypatch.setattr("qlearn_c._support.files._PATIENCE", 0.05)
    held, replace = [], os.replace

    def refuse_if_held(*paths):
        if any(not file.closed for file in held):
            error = PermissionError(errno.EACCES, "Access is denied")
            error.winerror = 5
            raise error
        replace(*paths)

    if not WINDOWS:
        monkeypatch.setattr(os, "replace", refuse_if_held)
    with contextlib.ExitStack() as stack:

        def hold():
            held.append(stack.enter_context(open("kept", "rb")))
            return held[-1]

        yield hold


def test_a_save_waits_for_the_file_to_be_closed(holding, monkeypatch):
    monkeypatch.setattr("qlearn_c._support.files._PATIENCE", 60)
    ql.train(ql.Game(), steps=1).save("kept")
    result = ql.train(ql.Game(), steps=2)
    threading.Timer(0.3, holding().close).start()
    result.save("kept")
    assert ql.load("kept").steps == 2


def test_training_outlasts_a_reader_of_its_checkpoint(holding):
    files = []

    def read_for_a_while(result):
        if result.steps == 20:
            files.append(holding())
        if result.steps == 80:
            assert ql.load("kept").steps < 20
            files[0].close()

    options = {"checkpoint": "kept", "checkpoint_seconds": 0, "callback": read_for_a_while}
    ql.train(ql.Game(), steps=100, **options)
    assert ql.load("kept").finished


def test_a_file_that_stays_open_is_named_and_nothing_is_lost(holding):
    with pytest.raises(PermissionError, match=r"another program has it open.*kept") as failure:
        ql.train(ql.Game(), steps=100, bins=1, checkpoint="kept", callback=lambda _: holding())
    assert (failure.value.result.steps, ql.load("kept").steps) == (100, 0)
    assert os.listdir() == ["kept"]
