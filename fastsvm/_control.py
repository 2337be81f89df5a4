"""Run control for every fit: its threads, Ctrl-C, the time limit and the progress bar."""

import math
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from inspect import currentframe
from typing import Any, TypeVar, cast

from fastsvm import _sklearn
from fastsvm._core import Team

BAR_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}{postfix}"

Fit = TypeVar("Fit", bound=Callable[..., Any])


def all_or_nothing(fit: Fit) -> Fit:
    """Make a `fit` method that fails, or is interrupted, leave its estimator as it was."""

    @wraps(fit)
    def guarded(estimator: Any, *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(estimator))
        try:
            return fit(estimator, *args, **kwargs)
        except BaseException:
            vars(estimator).clear()
            vars(estimator).update(before)
            raise

    return cast(Fit, guarded)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Raise a warning at the user's own line."""
    level, frame = 1, currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith("fastsvm."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


def warn_unconverged(message: str) -> None:
    warn(message, _sklearn.ConvergenceWarning)


class RunControl:
    """Starts the clock of one fit. Compiled loops call `tick` on the caller's thread."""

    def __init__(
        self, name: str, *, max_time: float | None, verbose: int, measure: str = "gap"
    ) -> None:
        self._name, self._verbose, self._measure = name, verbose, measure
        self._deadline = math.inf if max_time is None else time.monotonic() + max_time
        self._stage = (0.0, 1.0)  # the part of the bar that the team's jobs fill
        self._bar: Any = None

    @property
    def time_left(self) -> float:
        return self._deadline - time.monotonic()

    @contextmanager
    def team(self, n_threads: int) -> Iterator[Team]:
        """Threads that answer to this control, with the progress bar shown meanwhile."""
        if self._verbose:
            from tqdm import tqdm

            self._bar = tqdm(desc=self._name, total=1.0, bar_format=BAR_FORMAT, miniters=0)
        try:
            with Team(n_threads, self) as team:
                yield team
            if self._bar is not None and self.time_left > 0:
                self._bar.n = 1.0
        finally:
            if self._bar is not None:
                self._bar.close()

    def begin_stage(self, share: float) -> None:
        """Let the team's next jobs stand for `share` of what is left of the bar."""
        start = self._stage[1] if self._stage[1] < 1 else 0.0
        self._stage = (start, start + share * (1 - start))

    def tick(self, share: float, gap: float) -> bool:
        """Show the share of the jobs done and the gap left; return whether time is up."""
        if self._bar is not None and gap > 0:
            start, end = self._stage
            self.show_gap(gap)
            reached = start + min(share, 0.999) * (end - start)  # only the end of a fit fills it
            self._bar.update(max(0.0, reached - self._bar.n))
        return self.time_left < 0

    def show_gap(self, gap: float) -> None:
        if self._bar is not None:
            self._bar.set_postfix_str(f"{self._measure} {gap:.2g}", refresh=False)
