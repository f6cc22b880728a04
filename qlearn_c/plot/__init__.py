"""Pictures, with matplotlib. Each function draws on `ax`, or on a new figure, and returns the axes.

Colours are viridis and the Okabe-Ito set, which colour-blind readers can tell apart.
"""

from .comparisons import comparison
from .episodes import episode
from .games import impulse_response, strategy
from .heat import heat_map
from .iterations import iterations
from .lines import curves, sensitivity
from .policies import animation, board, policy
from .variables import values

__all__ = [
    "animation",
    "board",
    "comparison",
    "curves",
    "episode",
    "heat_map",
    "impulse_response",
    "iterations",
    "policy",
    "sensitivity",
    "strategy",
    "values",
]
