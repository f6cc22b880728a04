"""Tabular Q-learning in C, after Bahri Abacı's article "Q Öğrenme"."""

from . import envs, plot
from ._support.intervals import Estimate
from .article.game import ArticleRun, Game, article_exploration, play_game, train_article
from .article.table import QTable
from .engine.curve import Curve
from .engine.threads import backends
from .evaluation.comparison import Comparison, compare
from .evaluation.episodes import Episodes, simulate
from .evaluation.scoring import Score
from .evaluation.strategies import limit_play
from .exact.best_response import BestResponse
from .exact.evaluation import evaluate
from .exact.limit_play import LimitPlay
from .exact.prediction import policy_values
from .exact.solution import Iteration, Solution
from .exact.solving import solve
from .problems.games.repeated import RepeatedGame
from .problems.models.mdp import MDP
from .problems.simulators.simulator import Simulator
from .settings.features import Sparse, Tiles
from .settings.options import Settings
from .settings.rule import Rule
from .settings.schedules import (
    Schedule,
    article_schedule,
    decay,
    exponential,
    linear,
    schedule,
    visits,
)
from .storage.checkpoint import Interrupted
from .storage.stored import load
from .studies.study import Best, Study
from .studies.sweep import sweep
from .training.agent import Agent
from .training.prediction import Prediction
from .training.result import Result
from .training.train import predict, train

__version__ = "0.3.0"

__all__ = [
    "MDP",
    "Agent",
    "ArticleRun",
    "Best",
    "BestResponse",
    "Comparison",
    "Curve",
    "Episodes",
    "Estimate",
    "Game",
    "Interrupted",
    "Iteration",
    "LimitPlay",
    "Prediction",
    "QTable",
    "RepeatedGame",
    "Result",
    "Rule",
    "Schedule",
    "Score",
    "Settings",
    "Simulator",
    "Solution",
    "Sparse",
    "Study",
    "Tiles",
    "article_exploration",
    "article_schedule",
    "backends",
    "compare",
    "decay",
    "envs",
    "evaluate",
    "exponential",
    "limit_play",
    "linear",
    "load",
    "play_game",
    "plot",
    "policy_values",
    "predict",
    "schedule",
    "simulate",
    "solve",
    "sweep",
    "train",
    "train_article",
    "visits",
]
