import io
import sys

import pytest

import qlearn_c as ql

KINGS = ql.MDP.from_map(["S..", "...", "..G"], king_moves=True)
LABELS = ql.MDP.from_log([("başla", "走", 1, "başla")])


@pytest.mark.parametrize("encoding", ["cp1252", "cp437", "ascii"])
def test_everything_prints_to_a_stream_that_lacks_arrows(monkeypatch, encoding):
    study = ql.sweep(KINGS, {"alpha": [k / 50 for k in range(1, 50)]}, steps=50, runs=3)
    result, game = ql.train(KINGS, steps=1000, runs=2), ql.envs.prisoners_dilemma()
    things = [ql.train_article(0), ql.Game(), KINGS, ql.solve(KINGS), ql.solve(LABELS), LABELS]
    things += [result, result.to_agent(), result.to_table(), result.score(), result.settings]
    things += [study, study.best, study.curve(0), game, ql.train(game, steps=100)]
    things += [ql.predict(LABELS, steps=100), ql.train(ql.envs.blackjack(), steps=100)]
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    monkeypatch.setattr(sys, "stdout", stream)
    print(*things, result.summary(), study.summary(), sep="\n", flush=True)
    text = stream.buffer.getvalue().decode(encoding)
    assert "> > > G < < <" in text and "\\u8d70" in text and "rows() has" in text


def test_a_stream_that_has_arrows_gets_them(capsys):
    print(ql.solve(KINGS))
    assert "↘" in capsys.readouterr().out
