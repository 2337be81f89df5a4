"""The flags of LIBSVM's own programs."""

from pathlib import Path
from typing import Any

import click

SWITCH = click.IntRange(0, 1)
KIND = click.IntRange(0, 4)


class Weighted(click.Command):
    """LIBSVM joins a class to the flag for its weight, as in `-w1 5`; click wants `-w 1 5`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words = []
        for word in args:
            words += ["-w", word[2:]] if word.startswith("-w") and word != "-w" else [word]
        return super().parse_args(ctx, words)


@click.command("svm-train", cls=Weighted, context_settings={"show_default": True})
@click.option(
    "-s", "kind", type=KIND, default=0, help="C-SVC, nu-SVC, one-class, epsilon-SVR or nu-SVR."
)
@click.option(
    "-t", "kernel", type=KIND, default=2, help="Linear, polynomial, RBF, sigmoid or precomputed."
)
@click.option("-d", "degree", default=3, help="The degree of the polynomial kernel.")
@click.option("-g", "gamma", type=float, help="The kernel's gamma.  [default: 1 / largest index]")
@click.option("-r", "coef0", default=0.0, help="The kernel's constant term.")
@click.option("-c", "cost", default=1.0, help="The cost C.")
@click.option("-n", "nu", default=0.5, help="The nu of nu-SVC, one-class and nu-SVR.")
@click.option("-p", "epsilon", default=0.1, help="The epsilon of epsilon-SVR.")
@click.option("-m", "cache_size", type=float, help="MB of cache.  [default: a quarter of memory]")
@click.option("-e", "tol", default=0.001, help="The tolerance to stop at.")
@click.option("-h", "shrinking", type=SWITCH, default=1, help="A hint; the solver decides.")
@click.option("-b", "probability", type=SWITCH, default=0, help="Fit probabilities too.")
@click.option(
    "-w", "weights", type=(int, float), multiple=True, help="As in -w1 5: a class's factor on C."
)
@click.option("-v", "n_folds", type=click.IntRange(2), help="Only cross-validate, in n folds.")
@click.option("-q", "quiet", is_flag=True, help="Say nothing about the fit.")
@click.argument("training_set_file")
@click.argument("model_file", required=False)
def svm_train(training_set_file: str, model_file: str | None, **flags: Any) -> None:
    """Train with LIBSVM's flags and files."""
    from fastsvm.cli._libsvm import train

    train(training_set_file, model_file or f"{Path(training_set_file).name}.model", **flags)


@click.command("svm-predict")
@click.option("-b", "probability", type=SWITCH, default=0, help="Write probabilities too.")
@click.option("-q", "quiet", is_flag=True, help="Say nothing about the accuracy.")
@click.argument("test_file")
@click.argument("model_file")
@click.argument("output_file")
def svm_predict(**arguments: Any) -> None:
    """Predict with LIBSVM's flags and files."""
    from fastsvm.cli._libsvm import predict

    predict(**arguments)


COMMANDS = [svm_train, svm_predict]
