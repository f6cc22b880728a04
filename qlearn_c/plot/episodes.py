"""A film of the greedy agent, as its Gymnasium environment draws it."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any

import numpy as np

from .._support import checks
from .._support.extras import require
from ..problems.gymnasium.layers import is_environment, name_of
from ..training.agent import Agent
from ..training.result import Result
from .axes import axes_for, film

if TYPE_CHECKING:
    from matplotlib.animation import FuncAnimation
    from matplotlib.axes import Axes

_MOST_BYTES = 2**31


def _drawing(env: Any) -> Any:
    """A context for the environment, or for one made like it that draws."""
    if not is_environment(env):
        raise TypeError(f"env must be a Gymnasium environment, got {type(env).__name__}")
    if env.render_mode == "rgb_array":
        return contextlib.nullcontext(env)
    if env.spec is None or "rgb_array" not in env.metadata.get("render_modes", ()):
        raise ValueError(f'{name_of(env)} draws no frames: make it with render_mode="rgb_array"')
    return require("gymnasium", "gymnasium").make(env.spec, render_mode="rgb_array")


def episode(
    source: Result | Agent,
    env: Any,
    *,
    seed: int = 0,
    steps: int = 200,
    run: int = 0,
    ax: Axes | None = None,
) -> FuncAnimation:
    """Plays one greedy episode of up to `steps`, and returns a `FuncAnimation` of it.

    Save it with `.save("agent.gif")`. In a notebook it plays by itself.
    """
    if not isinstance(source, Result | Agent):
        raise TypeError(f"expected a result or an agent, got {type(source).__name__}")
    steps, problem = checks.integer("steps", steps, 1, 10_000), source.internals.batch.problem
    greedy: dict[str, Any] = {"greedy": True} if isinstance(source, Agent) else {"run": run}
    with _drawing(env) as drawing:
        observation, info = drawing.reset(seed=checks.integer("seed", seed, 0))
        frames, titles, total = [np.array(drawing.render())], ["step 0, return 0"], 0.0
        checks.integer("the bytes of all frames", frames[0].nbytes * steps, 0, _MOST_BYTES)
        for step in range(1, steps + 1):
            masked = problem.changing_masks or problem.mask is not None
            action = source.act(
                observation, mask=info.get("action_mask") if masked else None, **greedy
            )
            observation, reward, terminated, truncated, info = drawing.step(action)
            frames.append(np.array(drawing.render()))
            titles.append(f"step {step}, return {(total := total + float(reward)):.4g}")
            if terminated or truncated:
                break

    height, width = frames[0].shape[:2]
    ax = axes_for(ax, (5.5, 5.5 * height / width + 0.4))
    image = ax.imshow(frames[0])
    ax.set_axis_off()

    def show(index: int) -> None:
        image.set_data(frames[index])
        ax.set_title(titles[index])

    return film(ax, show, len(frames), 1000 / (env.metadata.get("render_fps") or 5))
