"""The `fastsvm` command.

Modules that declare commands import the work only when it is asked for, since importing
scikit-learn takes most of a second.
"""

import atexit
import errno
import gc
import warnings
from typing import Any

import click

from fastsvm import __version__
from fastsvm.cli import _commands, _libsvm_commands

INTERRUPTED = 130  # the shell's status for Ctrl-C
EXTRAS = {
    "dask": "dask",
    "distributed": "dask",
    "pandas": "tables",
    "pyarrow": "tables",
    "matplotlib": "plot",
}


def _one_line(error: object) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name in EXTRAS:
        return f"This needs {error.name}. In fastsvm's clone: pip install '.[{EXTRAS[error.name]}]'"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return " ".join(str(error).split()) or type(error).__name__


def _show_warning(message: object, *_: Any, **__: Any) -> None:
    click.echo(f"Warning: {_one_line(message)}", err=True)


class Program(click.Group):
    """Turns each warning and failure into a line on standard error."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run as a whole process, whose exit need not search all its modules for garbage."""
        atexit.register(gc.freeze)
        return super().__call__(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("default", UserWarning)
                warnings.showwarning = _show_warning
                return super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(INTERRUPTED)
        except click.UsageError as error:
            raise click.UsageError(error.format_message()) from error  # without the usage lines
        except (click.ClickException, click.exceptions.Exit):
            raise
        except Exception as error:
            if ctx.params["traceback"] or getattr(error, "errno", None) == errno.EPIPE:
                raise
            raise click.ClickException(_one_line(error)) from error


@click.group(cls=Program, commands=[*_commands.COMMANDS, *_libsvm_commands.COMMANDS])
@click.version_option(__version__, prog_name="fastsvm")
@click.option("--traceback", is_flag=True, help="Show where an error arose.")
def main(traceback: bool) -> None:
    """Train and use classifiers on LIBSVM files, tables and folders of text."""
