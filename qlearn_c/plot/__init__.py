"""Pictures, with matplotlib. Each function draws on `ax`, or on a new figure, and returns the axes.

Colours are viridis and the Okabe-Ito set, which colour-blind readers can tell apart.
"""

from .curves import curves, sensitivity
from .episodes import episode
from .policies import animation, policy
from .variables import values

__all__ = ["animation", "curves", "episode", "policy", "sensitivity", "values"]
