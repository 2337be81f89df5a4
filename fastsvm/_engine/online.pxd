# The epoch loop of the online linear learners, compiled from `loops/epochs.pyx`.
#
# Each class has a weight vector w = scale * raw and an intercept b, and learns to tell its own
# rows (y = 1) from the others (y = -1). A row x with margin z = y (w.x + b) calls for a step of
# y * weight * rate * pull, where the pull is minus the derivative of the loss in z.

from fastsvm._engine.rows cimport Span

cdef enum:
    GROUP = 32  # the most classes that one pass serves
    MAX_RUN = 512  # rows in one call, so that a product of numbers up to 2 stays finite
    N_SUMS = 5  # the last fields of a ledger, which each pass starts from zero
    N_MEANS = 2  # the first of those, which it then divides by its number of rows

cpdef enum Loss:  # of the shortfall r = margin - z
    HINGE  # max(r, 0); the pull is 1 if r >= 0, else `least_pull`
    QUADRATIC  # the pull is curvature * (r beyond ±slack), held within its limits
    LOGISTIC  # log(1 + exp(-z))

cpdef enum Schedule:
    CONSTANT
    INVERSE  # rate / (alpha * (t + delay))
    POWER  # rate / t ** power
    AGGRESSIVE  # PA-I: the step that clears the loss, but no more than the rate
    SOFT_AGGRESSIVE  # PA-II
    IMPLICIT  # least squares by the gradient after the step, which never overshoots

cpdef enum Update:
    NONE  # only keep score
    ADD  # w += step * x
    GATHER  # shadow += step * x, which leaves the batch gradient there
    MULTIPLY  # w *= 2 ** (±step * x / max(1, |x|∞)), by the sign of w
    BALANCE  # the same for p, where w = p - 1 / p

cdef struct Rule:
    Loss loss
    double margin, slack, curvature, least_pull, most_pull
    Schedule schedule
    double alpha, delay, power
    Update update
    double l1, l2  # strengths of the penalties
    double intercept_rate  # multiplies the intercept's step
    double average_from  # the t at which averaging starts

# A number for each class of a group. `Ledger` in `linear_model/_online` lists the same fields.
cdef struct Ledger:
    double intercept[GROUP]
    double scale[GROUP]
    double rate[GROUP]  # zero once the class has stopped learning
    double code[GROUP]  # of the class's own rows
    double own_weight[GROUP]
    double other_weight[GROUP]
    double square[GROUP]  # |w|², kept under an L2 penalty
    double owed[GROUP]  # the L1 penalty that a weight could have paid so far
    # The sum of w over the averaged steps is span * raw - shadow.
    double span[GROUP]
    double n_averaged[GROUP]
    double shadow_intercept[GROUP]  # the sum of b over those steps, or of its gathered steps
    double size[GROUP]  # a decaying sum of |z|; not finite once a score has not been
    # Over the rows of a pass:
    double loss[GROUP]
    double penalty[GROUP]  # of `square`
    double mistakes[GROUP]
    double missed_weight[GROUP]
    double updates[GROUP]

# Tables with a number for each column and class. One of the strides is 1, and whole vectors
# may be read and written along it.
cdef struct Tables:
    double* raw
    double* shadow
    double* paid  # the L1 penalty that each weight has paid, signed
    Py_ssize_t column_stride
    Py_ssize_t class_stride
    Py_ssize_t n_classes
    Py_ssize_t n_columns

cdef struct Lesson:
    Rule rule
    void* rows  # a Rows
    const int* codes
    const double* weights  # or NULL for ones
    const double* centre  # if not NULL, a row x is read as (x - centre) * factor
    const double* factor

cdef struct EpochLoops:
    # Learn from position `start` of `order` on, the first row being step `t`; returns the
    # position reached. `scratch` holds a row, and before that a line-aligned dense one if
    # there is a `centre`.
    Py_ssize_t (*learn)(
        const Lesson* lesson, const Tables* tables, Ledger* ledger, Span order, Py_ssize_t start,
        double t, char* scratch,
    ) noexcept nogil
