"""Pictures, with matplotlib. Each function draws on `ax`, or on a new figure, and returns the axes.

Colours are viridis and the Okabe-Ito set, which colour-blind readers can tell apart.
"""

from .comparisons import comparison
from .convergence import iterations
from .episodes import episode
from .games import best_response, cross_play, impulse_response
from .heat import heat_map
from .lines import curves, sensitivity
from .policies import animation, board, policy
from .strategies import players, strategy
from .variables import values

__all__ = [
    "animation",
    "best_response",
    "board",
    "comparison",
    "cross_play",
    "curves",
    "episode",
    "heat_map",
    "impulse_response",
    "iterations",
    "players",
    "policy",
    "sensitivity",
    "strategy",
    "values",
]
