"""The type of any problem."""

from .interface import Interface
from .models.listed import ProblemList
from .models.mdp import MDP

Problem = Interface[MDP, MDP | ProblemList]
