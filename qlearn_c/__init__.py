"""Tabular Q-learning in C, after Bahri Abacı's article "Q Öğrenme"."""

from . import envs, plot
from .article import ArticleRun, Game, play_game, train_article
from .checkpoint import Interrupted
from .engine.crew import backends
from .engine.curve import Curve
from .engine.settings import Settings
from .exact.evaluation import evaluate
from .exact.solving import Solution, solve
from .loading import load
from .problems.mdp import MDP
from .result import Result, Score
from .schedules import Schedule, article_exploration, article_schedule, exponential, linear, visits
from .studies.statistics import Estimate
from .studies.study import Best, Study
from .sweeping import sweep
from .table import QTable
from .training import train

__all__ = [
    "MDP",
    "ArticleRun",
    "Best",
    "Curve",
    "Estimate",
    "Game",
    "Interrupted",
    "QTable",
    "Result",
    "Schedule",
    "Score",
    "Settings",
    "Solution",
    "Study",
    "article_exploration",
    "article_schedule",
    "backends",
    "envs",
    "evaluate",
    "exponential",
    "linear",
    "load",
    "play_game",
    "plot",
    "solve",
    "sweep",
    "train",
    "train_article",
    "visits",
]
