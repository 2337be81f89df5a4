"""The arguments and options of each command."""

import os
import resource
from ast import literal_eval
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import click
from click import argument, option

from fastsvm.cli._recipes import RECIPES

Decorator = Callable[[Any], Any]

INPUT = click.Path(exists=True, allow_dash=True, path_type=Path)
OUTPUT = click.Path(dir_okay=False, path_type=Path)
HELP = {"help_option_names": ["-h", "--help"]}
WORDS = {"true": True, "false": False, "none": None, "inf": float("inf")}
KERNELS = ["rbf", "linear", "poly", "sigmoid"]
SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}


def _value(text: str) -> Any:
    """A parameter's value, as Python would write it or as a bare word."""
    try:
        return literal_eval(text)
    except (SyntaxError, ValueError):
        return WORDS.get(text.lower(), text)


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise click.BadParameter(f"{text!r} is not NAME=VALUE.")
    return name.strip().replace("-", "_"), _value(value.strip())


def _folds(text: str | int) -> int:
    if not str(text).isdecimal():
        raise click.BadParameter(f"{text!r} is not a number of folds. Put DATA before a bare --cv.")
    if int(text) < 2:
        raise click.BadParameter("It takes at least 2 folds.")
    return int(text)


def _separator(text: str) -> str:
    if len(separator := SEPARATORS.get(text, text)) != 1 or separator in '"\r\n':
        raise click.BadParameter(f"{text!r} is not one character, 'tab' or 'space'.")
    return separator


def _writable(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
    """Find a mistyped folder before the work, not after it."""
    if path is not None and not path.absolute().parent.is_dir():
        raise click.BadParameter(f"There is no folder {str(path.parent)!r}.")
    return path


def _output(*names: str, **settings: Any) -> Decorator:
    return option(*names, type=OUTPUT, callback=_writable, **settings)


def _columns(name: str, wording: str) -> Decorator:
    return option(name, multiple=True, metavar="COLUMN", help=f"{wording}; may be repeated.")


def _spare_address_space() -> None:
    """Arrow's allocator reserves 1 GB at its first use, which `ulimit -d` and `-v` count."""
    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_DATA, resource.RLIMIT_AS))
    if any(limit != resource.RLIM_INFINITY for limit in limits):
        os.environ.setdefault("MIMALLOC_ARENA_RESERVE", "0")  # read as Arrow is imported


def _command(name: str, module: str, summary: str, *parameters: Decorator) -> click.Command:
    """A command that runs the function `name` of `module`, which is imported only then."""

    def run(**arguments: Any) -> None:
        _spare_address_space()
        getattr(import_module(f"fastsvm.cli.{module}"), name)(**arguments)

    for parameter in reversed(parameters):
        parameter(run)
    return click.command(name, help=summary, context_settings=HELP)(run)


JSON = option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
MODEL, DATA = argument("model", type=INPUT), argument("data", type=INPUT)
LABEL = option(
    "-l",
    "--label",
    metavar="COLUMN",
    help="A table's label column, unless it is named label, labels, target, class or y.",
)
READING = [
    option(
        "--format",
        "form",
        type=click.Choice(["libsvm", "csv", "parquet", "json"]),
        help="What the data is, if its name and first lines do not say.",
    ),
    option("--separator", type=_separator, metavar="CHAR", help="Between the cells of a row."),
    option("--decimal", type=click.Choice([".", ","]), help="A table's decimal mark."),
    option("--header/--no-header", default=None, help="Whether the first row names the columns."),
    option("--encoding", metavar="NAME", help="Of a table or of text files, if not UTF-8."),
]
ENCODING = [
    LABEL,
    _columns("--categorical", "A column of categories"),
    _columns("--numeric", "A column of numbers"),
    _columns("--text", "A column of text"),
    _columns("--ignore", "A column to leave out"),
    option(
        "--ngrams",
        type=click.IntRange(1, 8),
        default=1,
        metavar="N",
        help="The most words in a term of a text; by default, 1.",
    ),
    option("--case-sensitive", is_flag=True, help="Let case tell labels and categories apart."),
]

COMMANDS = [
    _command(
        "train",
        "_training",
        """Fit a model to DATA, and say what was chosen.

        DATA is a CSV, TSV, JSON Lines, Parquet or LIBSVM file, or a folder of text files with a
        subfolder for each class. Its columns get the encoding and scaling that they need. For
        example: fastsvm train trees.csv --label species --cv -o trees.model
        """,
        DATA,
        _output("-o", "--output", help="Where to save the model."),
        option(
            "-m",
            "--model",
            type=click.Choice(list(RECIPES), case_sensitive=False),
            metavar="NAME",
            help=f"By default, chosen from the data. One of {', '.join(RECIPES)}.",
        ),
        option("-C", "C", type=float, help="The cost of an error."),
        option("--kernel", type=click.Choice(KERNELS), help="By default, rbf."),
        option("--gamma", type=_value, metavar="VALUE", help="The kernel's gamma."),
        option("--probability", is_flag=True, default=None, help="Fit probabilities too."),
        option(
            "-p",
            "--set",
            "settings",
            type=_setting,
            multiple=True,
            metavar="NAME=VALUE",
            help="Any parameter of the estimator, such as max_time=60 or n_jobs=4.",
        ),
        option("--multiclass", type=click.Choice(["ovr", "ovo"]), help="Fit by class or by pair."),
        option("--tune", is_flag=True, help="Search the parameters by cross-validation."),
        option(
            "--cv",
            type=_folds,
            is_flag=False,
            flag_value=5,
            metavar="[FOLDS]",
            help="Report a cross-validated score, from 5 folds or this many.",
        ),
        option(
            "--stream",
            is_flag=True,
            help="Hold a few MB of DATA at a time; for online learners and Naive Bayes.",
        ),
        option(
            "--scheduler",
            metavar="ADDRESS",
            help="Of a Dask cluster, or 'local'. Each file in the folder DATA is a partition.",
        ),
        _output("--checkpoint", help="Record a kernel SVM's progress here, or go on from here."),
        option(
            "--checkpoint-every",
            type=click.FloatRange(0),
            metavar="SECONDS",
            help="By default, 60.",
        ),
        option(
            "--scale/--no-scale", default=None, help="By default, numbers are scaled if need be."
        ),
        *ENCODING,
        *READING,
        _output("--plot", help="Draw the search, the tree, the boundary or a learning curve."),
        JSON,
    ),
    _command(
        "predict",
        "_predicting",
        "Print MODEL's prediction for each row of DATA.",
        MODEL,
        DATA,
        _output("-o", "--output", help="Write to this file instead."),
        option("--scores", is_flag=True, help="Add the decision scores."),
        option("--probabilities", is_flag=True, help="Add each class's probability."),
        *READING,
        JSON,
    ),
    _command(
        "evaluate",
        "_evaluating",
        "Score MODEL against the labels in DATA.",
        MODEL,
        DATA,
        LABEL,
        *READING,
        _output("--plot", help="Draw the confusion matrix."),
        JSON,
    ),
    _command(
        "explain",
        "_explaining",
        """Show MODEL's top features or rules.

        With DATA, show its rows that are most likely mislabelled.
        """,
        MODEL,
        argument("data", type=INPUT, required=False),
        option("-n", "--top", type=click.IntRange(1), default=10, help="How many to show."),
        option("--depth", type=click.IntRange(0), help="Cut a tree's rules off at this depth."),
        LABEL,
        *READING,
        _output("--plot", help="Draw the tree, or the boundary over DATA."),
        JSON,
    ),
    _command(
        "convert",
        "_converting",
        "Write a data file or a model in another format.",
        argument("source", type=INPUT),
        argument("target", type=OUTPUT, callback=_writable),
        option(
            "--to",
            type=click.Choice(["fastsvm", "libsvm", "liblinear", "csv"]),
            help="By default, what TARGET's name ends in, or else LIBSVM data or a fastsvm model.",
        ),
        option(
            "--like",
            type=INPUT,
            metavar="MODEL",
            help="Encode and scale the data as this model does, so that files share their columns.",
        ),
        *ENCODING,
        *READING,
        JSON,
    ),
    _command(
        "info",
        "_about",
        "Describe this installation, or MODEL.",
        argument("model", type=INPUT, required=False),
        JSON,
    ),
    _command("demo", "_about", "Train on handwritten digits, beside scikit-learn.", JSON),
]
