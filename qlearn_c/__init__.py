"""Tabular Q-learning in C, after Bahri Abacı's article "Q Öğrenme"."""

from . import envs, plot
from .article.game import ArticleRun, Game, play_game, train_article
from .article.table import QTable
from .engine.curve import Curve
from .engine.schedules import (
    Schedule,
    article_exploration,
    article_schedule,
    exponential,
    linear,
    visits,
)
from .engine.settings import Settings
from .engine.threads import backends
from .exact.evaluation import evaluate
from .exact.solving import Solution, solve
from .problems.mdp import MDP
from .storage.checkpoint import Interrupted
from .storage.loading import load
from .studies.statistics import Estimate
from .studies.study import Best, Study
from .studies.sweep import sweep
from .training.result import Result, Score
from .training.train import train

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
