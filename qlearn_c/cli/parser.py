"""The command line's grammar and help."""

from __future__ import annotations

import argparse
import re
from typing import Any, NoReturn

from .. import __version__
from ..envs import CATALOGUE
from ..settings.options import OPTIONS, meaning_of
from ..studies.design import METRICS
from .values import PARSERS, number, option

_SCHEDULE_HELP = (
    "A schedule is linear:A:B, exponential:A:B, decay:RATE:A:B, array:A:B:C:..., article, or for\n"
    "alpha visits:POWER. Add :episodes=N for a span, or to decay :unit=episodes.\n"
    "An algorithm or a policy of your own is FILE.py:NAME."
)
_POLICY_HELP = (
    "a saved result or agent; FILE.py:NAME for a function or any other policy; optimal; random; an "
    "action; or probabilities such as 0.5,0.5. The others are compared with the first"
)
MAP_OPTIONS = ("slip", "wind", "king_moves", "step_reward", "goal_reward", "hole_reward")

_EXAMPLES = {
    "article": ["qlearn article", "qlearn article --seed 7 --plot board.png --save table.bin"],
    "train": [
        "qlearn train maze.txt --slip 0.2 --plot maze.png",
        "qlearn train FrozenLake8x8-v1 --runs 100 --curve curve.png --save lake.npz",
        "qlearn train windy --algorithm sarsa --episodes 500 --epsilon linear:0.2:0.01",
        "qlearn train prisoners_dilemma --set 'agents[1].policy' 0 --runs 10",
    ],
    "solve": ["qlearn solve russell_norvig --gamma 1", "qlearn solve Taxi-v4 --csv taxi.csv"],
    "sweep": [
        "qlearn sweep cliff_walking --algorithm sarsa q_learning --epsilon 0.1 0.2 --episodes 500",
        "qlearn sweep maze.txt --alpha 0.1 0.3 --runs 1000 --checkpoint study.npz --csv rows.csv",
        "qlearn sweep logit_pricing --set mu 0.1 0.25 0.5 --set 'agents[0].alpha' 0.05 --runs 20",
    ],
    "compare": [
        "qlearn compare FrozenLake8x8-v1 lake.npz optimal random --plot policies.png",
        "qlearn compare shop.py:shop shop.npz shop.py:base_stock --set price 4",
    ],
    "export": ["qlearn export lake.npz lake.h", "qlearn export Taxi-v4 taxi.json taxi.csv"],
    "show": ["qlearn show lake.npz --plot lake.png", "qlearn show dyna_maze"],
}


class _Parser(argparse.ArgumentParser):
    def parse_known_args(self, args: Any = None, namespace: object = None) -> Any:
        """Each command refuses its own unknown options, so that the right help is named."""
        self._negative_number_matcher = re.compile(r"-\.?\d")  # argparse's own misses -1e-2
        options, unknown = super().parse_known_args(args, namespace)
        if unknown:
            self.error(f"unknown arguments: {' '.join(unknown)}")
        return options, unknown

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {' '.join(message.split())} (see {self.prog} --help)\n")


def _help(examples: list[str]) -> dict[str, Any]:
    return {
        "epilog": "examples:\n" + "\n".join(f"  {line}" for line in examples),
        "formatter_class": argparse.RawDescriptionHelpFormatter,
    }


def _add_problem(parser: argparse.ArgumentParser, also: str = "") -> None:
    parser.add_argument(
        "problem",
        help=f"{also}a map file, a Gymnasium id, FILE.py:NAME for a simulator or any other problem "
        f"made in Python, or one of {', '.join(CATALOGUE)}",
    )
    add = parser.add_argument_group("for a map file").add_argument
    add("--slip", type=float, help="probability of veering, half to each side")
    add("--wind", type=int, nargs="+", metavar="N", help="each column's push upward")
    add("--king-moves", action="store_true", default=None, help="allow diagonal moves")
    for name, default in (("step", -0.1), ("goal", 1), ("hole", "-20, or less on a large map")):
        add(f"--{name}-reward", type=float, metavar="R", help=f"default {default}")
    add = parser.add_argument_group("for a Gymnasium id, the catalogue, or a function").add_argument
    add(
        "--option",
        type=option,
        action="append",
        metavar="NAME=VALUE",
        help="an argument for making it",
    )
    add("--action-mask", action="store_true", help="keep to the environment's action mask")


def _add_settings(parser: argparse.ArgumentParser, names: Any, nargs: str | None = None) -> None:
    title = "settings; several values make an axis of the grid" if nargs else "settings"
    group = parser.add_argument_group(title, _SCHEDULE_HELP if "alpha" in names else None)
    for name in (each for each in names if OPTIONS[each].kind in PARSERS):
        flag, text = f"--{name.replace('_', '-')}", meaning_of(name)
        kind = PARSERS[OPTIONS[name].kind]
        group.add_argument(flag, type=kind, nargs=nargs, metavar="X", help=text)
    if "agents" in names:
        group.add_argument(
            "--set",
            nargs="+",
            action="append",
            metavar=("NAME X", "X"),
            help="the problem's parameter, or one agent's setting, such as 'agents[0].alpha'",
        )


def _add_work(parser: argparse.ArgumentParser, runs: str) -> None:
    add = parser.add_argument_group("the work").add_argument
    add("--runs", type=number, help=f"independent runs (default {runs})")
    add("--seed", type=int, help="by default one is drawn, and printed")
    add("--bins", type=number, default=100, help="points of the learning curve (default 100)")
    add("--threads", type=int, help="default: all cores")
    add("--backend", help="cuda for an NVIDIA GPU (default: the CPU's fastest)")
    add(
        "--progress",
        action=argparse.BooleanOptionalAction,
        help="default: a bar on a terminal, after a second",
    )
    add("--checkpoint", metavar="FILE", help="save as it goes, and carry on from FILE if it exists")


def _add_solving(parser: argparse.ArgumentParser) -> None:
    _add_settings(parser, ["gamma", "time_limit"])
    add = parser.add_argument_group("for the optimal policy").add_argument
    add(
        "--average-reward", action="store_true", help="in place of gamma, if the problem never ends"
    )
    add("--set", nargs=2, action="append", metavar=("NAME", "X"), help="a simulator's parameter")
    add("--horizon", type=int, help="solve for so many steps, by backward induction")
    add("--caution", type=float, help="for a log's model: 1 by default, and 0 trusts every pair")


def _add_outputs(parser: argparse.ArgumentParser, **outputs: str) -> None:
    group = parser.add_argument_group("files to write")
    for name, text in outputs.items():
        group.add_argument(f"--{name}", metavar="FILE", help=text)


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="qlearn",
        description="Tabular Q-learning in C, scored against the exact optimum.",
        **_help([examples[0] for examples in _EXAMPLES.values()]),
    )
    parser.add_argument("--version", action="version", version=f"qlearn_c {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, text: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=text, description=text, **_help(_EXAMPLES[name]))

    board, figures = "a picture of the policy (.png, .svg, .pdf)", "the figures, as JSON"
    curve, rows = "a picture of the learning curves", "each state's action and value, as CSV"

    sub = command("article", "run the article's experiment")
    sub.add_argument("--seed", type=int, default=0, help="default 0")
    _add_outputs(sub, save="the original's table file", plot=board, json=figures, csv="the wins")

    sub = command("train", "learn a problem, and compare with the optimum")
    _add_problem(sub)
    _add_settings(sub, OPTIONS)
    _add_work(sub, "1")
    _add_outputs(
        sub,
        save="the result (.npz)",
        plot=board,
        curve=curve,
        json=figures,
        csv="the curve",
        rows=rows,
    )

    sub = command("solve", "find the optimal values and policy")
    _add_problem(sub)
    _add_solving(sub)
    _add_outputs(sub, plot=board, json=figures, csv="each state's value and action")

    sub = command("sweep", "compare settings over many seeds")
    _add_problem(sub)
    _add_settings(sub, OPTIONS, "+")
    _add_work(sub, "100")
    sub.add_argument(
        "--metric",
        help=f"what makes one best: {' or '.join(METRICS)}; in a game also gain and others",
    )
    _add_outputs(
        sub,
        save="the study (.npz)",
        plot="a picture of the metric along the grid's longest axis",
        curve=curve,
        json=figures,
        csv="a row for each configuration",
    )

    sub = command("compare", "play policies on common random numbers")
    _add_problem(sub)
    add = sub.add_argument
    add("policies", nargs="+", metavar="POLICY", help=_POLICY_HELP)
    add("--episodes", type=number, default=1000, help="for each policy (default 1000)")
    add("--seed", type=int, default=0, help="default 0")
    add("--threads", type=int, help="default: all cores")
    _add_solving(sub)
    _add_outputs(sub, plot="a picture of the intervals", json=figures, csv="a row for each policy")

    sub = command("export", "write a policy as a C header, as JSON or as CSV")
    _add_problem(sub, "a saved result or agent; or, for its optimal policy, ")
    sub.add_argument("files", nargs="+", metavar="FILE", help="ending in .h, .json or .csv")
    sub.add_argument("--run", type=int, help="which of a result's runs (default 0)")
    sub.add_argument("--agent", type=int, help="which of a game's agents")
    _add_solving(sub)

    sub = command("show", "print a saved file, or a problem")
    _add_problem(sub, "a saved result, study or table, ")
    same = "as the command that made it would"
    _add_outputs(sub, plot=same, curve=same, json=same, csv=same, rows=rows)
    return parser
