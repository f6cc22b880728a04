import pytest

import qlearn_c as ql

LOOP = ql.MDP.from_map(["S" + "." * 29, *["." * 30] * 28, "." * 29 + "G"], slip=0.1)


@pytest.fixture
def bars(monkeypatch, capsys):
    """On a terminal, with no delay, and with C returning at every chance."""
    monkeypatch.setattr("qlearn_c._support.progress._DELAY", 0)
    monkeypatch.setattr("qlearn_c._support.progress._watched", lambda: True)
    for module in ("exact.evaluation", "engine.threads"):
        monkeypatch.setattr(f"qlearn_c.{module}.SLICE", 0)
    return lambda: capsys.readouterr().err


@pytest.mark.parametrize("progress", [None, False])
def test_progress_false_silences_every_bar(bars, progress):
    def evaluate(*_, **options):
        return ql.evaluate(LOOP, [0] * 900, time_limit=50_000, **options)

    shown = progress is None
    ql.train(LOOP, steps=10, bins=1, callback=evaluate, progress=progress)
    text = bars()
    assert ("training" in text, "scoring" in text) == (shown, shown)
    evaluate(progress=progress)
    assert bool(bars()) == shown

    result = ql.train(ql.envs.blackjack(), steps=1000, progress=progress)
    for call in (result.score, lambda: result.rollout(10_000), lambda: result.resume(steps=10)):
        bars()
        call()
        assert bool(bars()) == shown


def test_a_call_overrides_its_result_and_silence_ends_with_its_call(bars):
    result = ql.train(ql.envs.blackjack(), steps=1000, progress=False)
    result.score(progress=True)
    assert "scoring" in bars()
    other = ql.train(ql.envs.blackjack(), steps=1000)
    assert "training" in bars()
    other.score(progress=False), other.rollout(progress=False)
    assert bars() == ""
