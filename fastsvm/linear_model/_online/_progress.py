"""The record of an online fit's epochs, and which classes are still learning."""

from fastsvm._epochs import SLOWING, Patience
from fastsvm._typing import Floats
from fastsvm.linear_model._online._learner import Ledger


class Progress:
    """Stops a class by setting its rate in the `ledger` to zero.

    A class has stalled when its cost has not fallen by `tol` for `max_strikes` epochs. It then
    slows down if its rate is above `least_rate`, and otherwise stops.
    """

    def __init__(self, ledger: Ledger, *, tol: float, max_strikes: int, least_rate: float) -> None:
        self._ledger, self._max_strikes, self._least_rate = ledger, max_strikes, least_rate
        n_classes = len(ledger.rate)
        self._losses, self._mistakes = [0.0] * n_classes, [0.0] * n_classes  # of the latest epochs
        self.learning = {c: Patience(tol) for c in range(n_classes)}
        self.loss_curve: list[float] = []
        self.mistakes: list[int] = []

    def record(self) -> float:
        """Enter an epoch, and return its loss. A class that has stopped counts as it last did."""
        for c in self.learning:
            self._losses[c] = self._ledger.loss.item(c)
            self._mistakes[c] = self._ledger.mistakes.item(c)
        self.loss_curve.append(sum(self._losses))
        self.mistakes.append(int(sum(self._mistakes)))
        return self.loss_curve[-1]

    def stop(self, c: int) -> None:
        self._ledger.rate[c] = 0
        self.learning.pop(c, None)

    def judge(self, costs: Floats) -> None:
        """Slow or stop the classes that have stalled."""
        for c, patience in list(self.learning.items()):
            if patience.note(costs.item(c)) < self._max_strikes:
                continue
            if self._ledger.rate[c] <= self._least_rate:
                self.stop(c)
            else:
                self._ledger.rate[c] /= SLOWING
                patience.strikes = 0
