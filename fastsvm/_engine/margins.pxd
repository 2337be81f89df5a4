# Two-class machines on the rows that a solver is bound to: C-SVC and ν-SVC, with their sigmoids.
# They are compiled whole, because a fit with hundreds of classes has tens of thousands of them.

from fastsvm._engine.memory cimport Block
from fastsvm._engine.smo cimport Solver
from fastsvm._engine.team cimport Worker

cdef struct Terms:
    double C  # unless `nu` is positive
    double nu
    double tol
    double floor  # of the objective
    Py_ssize_t max_steps
    # The rest is for calibration; see `svm/_calibration.py`.
    Py_ssize_t min_class_rows
    double fold_tol
    double near_margin
    double certain
    double smoothing

# A solved problem, laid out as `_core.RECORD`.
cdef struct Record:
    long long size  # support vectors
    long long status
    long long steps
    long long exact
    double gap
    double objective
    double limit  # on a coefficient, for each unit of weight
    double intercept
    double squared_norm
    double slope  # of the log odds, or NaN without calibration
    double shift


cdef class Margins:
    cdef Solver solver
    cdef Terms terms
    cdef Py_ssize_t size, n_folds
    cdef Block memory
    # By row, for the caller to fill in between `prepare` and `fit`.
    cdef double* signs
    cdef double* weights
    cdef double* folds  # the weights again, split into one fold after another
    cdef double* beta  # a start in the solver's scale, and afterwards the coefficients
    # Scratch.
    cdef double* low
    cdef double* high
    cdef double* zeros
    cdef double* spare
    cdef double* trial
    cdef double* fitted
    cdef double* near  # weights over all folds
    cdef double* scores
    cdef double* signed_weights
    cdef int* sources
    cdef int* targets

    # Make room for the bound rows, with `beta` zero. Without folds there is no calibration.
    cdef int prepare(self, Py_ssize_t n_folds) except -1 nogil
    cdef int fit(self, Record* record, Worker worker) except -1 nogil

    cdef int solve(self, double* beta, double tol, Record* record, Worker worker) except -1 nogil
    cdef int solve_nu(
        self, double* beta, double tol, double total, Record* record, Worker worker
    ) except -1 nogil
    cdef int calibrate(self, Record* whole, Worker worker) except -1 nogil
    cdef int score_sample(self, const Record* whole, Worker worker) except -1 nogil
    cdef int score_fitted(self, const Record* whole, bint holding, Worker worker) except -1 nogil
    cdef int score_fold(
        self, const double* held, const Record* whole, Py_ssize_t first, Worker worker
    ) except -1 nogil
    cdef int score(
        self, const double* coef, double intercept, Py_ssize_t count, double* out, Worker worker
    ) except -1 nogil
