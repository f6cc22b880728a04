import numpy as np
import pytest
from helpers import bandit

import qlearn_c as ql


def step_sizes(schedule, count, **options):
    """Reads alpha off each step: a value of 0 moves that far toward a reward of 1."""
    seen = []

    def read(result):
        seen.append(float(result.q[0, 0]))
        result.q[:] = 0

    mdp = bandit(1, ends=False, time_limit=2)
    result = ql.train(
        mdp, steps=count, bins=count, alpha=schedule, gamma=0, callback=read, **options
    )
    return seen, result, read


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        (ql.linear(1, 0.2, steps=4), [1, 0.8, 0.6, 0.4, 0.2, 0.2]),
        (ql.linear(0.1, 0.3, episodes=2), [0.1, 0.1, 0.2, 0.2, 0.3, 0.3]),
        (ql.linear(1, 0.4), [1, 0.9, 0.8, 0.7, 0.6, 0.5]),
        (ql.exponential(0.8, 0.1, fraction=0.5), [0.8, 0.4, 0.2, 0.1, 0.1, 0.1]),
        (ql.exponential(0.1, 0.4, steps=2), [0.1, 0.2, 0.4, 0.4, 0.4, 0.4]),
        (ql.article_schedule(steps=100), [1, 1, 1, 0.69897, 0.69897, 0.52288]),
        (ql.article_schedule(steps=50), [1, 1, 0.69897, 0.52288, 0.39794, 0.30103]),
        (ql.decay(0.5), np.exp(-0.5 * np.arange(6))),
        (ql.decay(0.005, 1, 0.05, "episodes"), 0.05 + 0.95 * np.exp(-0.005 * (np.arange(6) // 2))),
        (lambda t: 1 / (2 + t), [1 / 2, 1 / 3, 1 / 4, 1 / 5, 1 / 6, 1 / 7]),
        (ql.schedule(lambda t: 0.5**t, "episodes"), [1, 1, 0.5, 0.5, 0.25, 0.25]),
        ([0.5, 0.5, 1, 0.25], [0.5, 0.5, 1, 0.25, 0.25, 0.25]),
        (ql.schedule(np.array([1, 0.2]), "episodes"), [1, 1, 0.2, 0.2, 0.2, 0.2]),
        (ql.visits(), [1, 1 / 2, 1 / 3, 1 / 4, 1 / 5, 1 / 6]),
    ],
)
def test_a_schedule_takes_its_stated_values(schedule, expected):
    np.testing.assert_allclose(step_sizes(schedule, 6)[0], expected, atol=1e-5)


def test_the_articles_exploration_reaches_its_floor_in_generation_19():
    assert ql.article_exploration(18) == pytest.approx(1 - np.log10(9))
    assert ql.article_exploration(19) == ql.article_exploration(99) == 0.01


def test_a_budget_wide_schedule_is_fixed_when_training_starts():
    seen, result, read = step_sizes(ql.linear(1, 0.5), 2)
    result.resume(steps=2, callback=read)
    assert (seen[:2], seen[-1]) == ([1, 0.75], 0.75)  # two steps of 0.5 share the last bin


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ql.exponential(1, 0), "never reaches 0"),
        (lambda: ql.linear(1, 0, steps=5, episodes=5), "only one"),
        (lambda: ql.linear(1, 0, steps=0), "steps"),
        (lambda: ql.linear(np.nan, 0), "start"),
        (lambda: ql.decay(-1), "rate"),
        (lambda: ql.decay(1, unit="days"), "unknown unit"),
        (lambda: ql.train(bandit(1), alpha=[]), "at least one value"),
        (lambda: ql.train(bandit(1), alpha=[0.5, 2, 0.5]), "alpha must be from 0 to 1"),
        (lambda: ql.train(bandit(1), steps=50, alpha=lambda t: 1 - t / 10), "at the count 11"),
        (lambda: ql.train(bandit(1), alpha=lambda t: 1 / t), "at the count 0"),
        (lambda: ql.visits(2), "power"),
        (lambda: ql.train(bandit(1), epsilon=ql.visits()), "only alpha"),
        (lambda: ql.train(bandit(1), epsilon=ql.linear(2, 0)), "epsilon must be from 0 to 1"),
    ],
)
def test_a_bad_schedule_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize(
    ("schedule", "exact"),
    [
        (ql.decay(4e-6), lambda t: np.exp(-4e-6 * t)),
        (lambda t: 1 / (1 + t) ** 0.3, lambda t: 1 / (1 + t) ** 0.3),
    ],
)
def test_a_long_schedule_stays_within_a_thousandth_past_its_budget_too(folder, schedule, exact):
    ql.train(bandit(1), steps=100_001, alpha=schedule, epsilon=0, bins=1).save("saved.npz")
    result = ql.load("saved.npz")
    for more in (1, 77_777, 1_000_003):
        count = result.resume(steps=more).steps
        result.q[:] = 0
        assert result.resume(steps=1).q[0, 0] == pytest.approx(exact(count), rel=1e-3)


def test_a_function_counts_the_budgets_unit_and_may_end_with_the_budget():
    values = [0.5, 0.25, 0.125]
    result = ql.train(
        bandit(1, ends=False, time_limit=2),
        episodes=3,
        alpha=values.__getitem__,
        gamma=0,
        initial_q=0,
    )
    assert result.q[0, 0] == pytest.approx(1 - np.prod([(1 - alpha) ** 2 for alpha in values]))
