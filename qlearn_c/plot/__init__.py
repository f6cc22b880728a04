"""Pictures, with matplotlib. Each function draws on `ax`, or on a new figure, and returns the axes.

Colours are viridis and the Okabe-Ito set, which colour-blind readers can tell apart.
"""

from .curves import curves, sensitivity
from .policies import animation, policy

__all__ = ["animation", "curves", "policy", "sensitivity"]
