"""Many small one-vs-one problems in a row, with no Python between them."""

from libc.string cimport memcpy

from fastsvm._engine.cache cimport Part
from fastsvm._engine.checks cimport require
from fastsvm._engine.kernels cimport Kernel
from fastsvm._engine.margins cimport Margins, Record
from fastsvm._engine.smo cimport Solver
from fastsvm._engine.team cimport Worker

import numpy as np

RECORD = np.dtype(
    [(name, "i8") for name in "size status steps exact".split()]
    + [(name, "f8") for name in "gap objective limit intercept squared_norm slope shift".split()]
)


cdef class SmallPairs:
    """`parts` are the classes, whose rows lie one after another in `weights` and `folds`.

    Several threads may call `solve` at once.
    """

    cdef Kernel kernel
    cdef list parts
    cdef dict terms
    cdef const double[::1] weights
    cdef const double[:, ::1] folds
    cdef Py_ssize_t[::1] starts, addresses  # by class

    def __cinit__(self, Kernel kernel not None, parts, weights, folds, dict terms):
        self.kernel, self.parts, self.terms = kernel, list(parts), terms
        self.weights, self.folds = weights, folds
        self.starts = np.zeros(len(self.parts) + 1, np.intp)
        self.addresses = np.empty(len(self.parts), np.intp)
        cdef Part part
        cdef Py_ssize_t k
        for k, part in enumerate(self.parts):
            require(part is not None and part.greatest < kernel.n_rows, "A row is out of range.")
            self.starts[k + 1] = self.starts[k] + part.span.size
            self.addresses[k] = <Py_ssize_t><void*>part
        require(self.starts[len(self.parts)] == len(weights) == folds.shape[1], "Lengths differ.")

    def solve(self, const Py_ssize_t[:, ::1] pairs, Py_ssize_t budget, Worker worker not None):
        """The bytes of a `RECORD` for each pair, whose first class is positive, and all their
        support vectors' positions and coefficients."""
        require(pairs.shape[1] == 2 and np.min(pairs) >= 0, "Expected pairs of classes.")
        room = np.diff(self.starts)[np.asarray(pairs)].sum() + 1
        records = np.empty(len(pairs) * sizeof(Record), np.uint8)
        positions, coef = np.empty(room, np.intp), np.empty(room)
        cdef unsigned char[::1] records_out = records
        cdef Py_ssize_t[::1] positions_out = positions
        cdef double[::1] coef_out = coef
        cdef Margins margins = Margins(Solver(budget))
        cdef Py_ssize_t pair, k, first, second, split, count = 0
        margins.terms, margins.solver.gram.kernel = self.terms, self.kernel
        with nogil:
            for pair in range(pairs.shape[0]):
                first, second = pairs[pair, 0], pairs[pair, 1]
                self.load(margins, first, second)
                margins.fit(<Record*>&records_out[0] + pair, worker)
                split = margins.solver.gram.split
                for k in range(margins.size):
                    positions_out[count] = k + (
                        self.starts[first] if k < split else self.starts[second] - split
                    )
                    coef_out[count] = margins.beta[k]
                    count += margins.beta[k] != 0
        return records, positions[:count], coef[:count]

    cdef int load(self, Margins margins, Py_ssize_t first, Py_ssize_t second) except -1 nogil:
        cdef Py_ssize_t k, fold, n_folds = self.folds.shape[0]
        margins.solver.gram.turn_to(
            <void*>self.addresses[first], <void*>self.addresses[second], n_folds > 0, n_folds > 0
        )
        margins.prepare(n_folds)
        for k in range(margins.size):
            margins.signs[k] = 1 if k < margins.solver.gram.split else -1
        self.gather(&self.weights[0], first, second, margins.weights)
        for fold in range(n_folds):
            self.gather(&self.folds[fold, 0], first, second, margins.folds + fold * margins.size)
        return 0

    cdef void gather(
        self, const double* values, Py_ssize_t first, Py_ssize_t second, double* out
    ) noexcept nogil:
        cdef Py_ssize_t split = self.starts[first + 1] - self.starts[first]
        cdef Py_ssize_t rest = self.starts[second + 1] - self.starts[second]
        memcpy(out, values + self.starts[first], split * sizeof(double))
        memcpy(out + split, values + self.starts[second], rest * sizeof(double))
