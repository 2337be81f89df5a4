# One epoch of the perceptron in dual form: f(x) = Σ coef[i] K(x_i, x) + intercept.
#
# Every row's sum is kept. An update whose kernel row is in the cache is added to them at once.
# The others wait until there are enough for an efficient sweep, which also caches their rows;
# until then each block of rows adds them for itself.

from fastsvm._engine.cache cimport Gram
from fastsvm._engine.rows cimport Span
from fastsvm._engine.simd cimport Precision
from fastsvm._engine.team cimport Worker

cdef struct Perception:
    Precision precision
    double margin  # a row is learnt from if y f(x) is no more than this
    double intercept_rate
    const double* steps  # by row: y times its weight
    double* sums  # by row: f(x) without the intercept
    double* coef
    double intercept
    Py_ssize_t mistakes, updates

# Visit the rows `order`, each at most once, until the time limit. `gram` has all the kernel's rows.
cdef int perceive(Gram gram, Perception* state, Span order, Worker worker) except -1 nogil
