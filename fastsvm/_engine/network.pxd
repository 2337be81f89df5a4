# A network of fully connected layers, and its loops from `loops/layers.pyx`.
#
# A batch is taken in chunks of rows. First each thread runs some of the rows forward and back;
# then each takes some of the weights, works out their gradient and steps them while it is at hand.
# Every sum runs in one order, so a row's outputs and a weight's step are the same however the
# work is shared out. `void*` points at numbers of the network's precision.

from fastsvm._engine.matrices cimport HEIGHT
from fastsvm._engine.rows cimport Span

cdef enum:
    BLOCK = 8 * HEIGHT  # inputs whose gradient is worked out together

cpdef enum Activation:
    IDENTITY
    LOGISTIC
    TANH
    RELU
    SOFTMAX  # for the last layer only

cpdef enum Method:
    SUM  # add the gradient of the rows' losses to `Step.total`
    MOMENTUM
    NESTEROV
    ADAM

cdef struct Layer:
    Py_ssize_t n_in, n_out
    Activation activation
    void* weights  # by input, then by output
    void* bias
    Py_ssize_t first  # where its weights and then its bias lie among all the parameters
    # A chunk's numbers for this layer: `stride` for each row, from these places of the room on.
    Py_ssize_t stride, outputs, slopes, deltas

cdef struct Lines:  # a compressed sparse matrix
    Py_ssize_t* starts
    int* places
    void* values

cdef struct Chunk:
    const Layer* layers
    Py_ssize_t n_layers
    void* rows  # a Rows
    Span span
    void* room  # starts with the rows, if they are dense
    Py_ssize_t stride
    Lines by_row, by_column  # the rows, if they are sparse
    # For training, by row number. There are `codes` under softmax, else `marks` for each output.
    const int* codes
    const unsigned char* marks
    const double* weights
    double* losses  # by position in `span`: weighted log loss
    double dropout
    unsigned int seed

cdef struct Step:
    Method method
    double rate, beta_1, beta_2, epsilon  # `beta_1` is the momentum
    double alpha  # times a weight, is added to its gradient
    double share  # multiplies the gradient
    void* total  # by parameter: the gradient of the batch's earlier chunks, or NULL
    void* first_moments
    void* second_moments

cdef struct NetworkLoops:
    # `scratch` is line-aligned: a panel, and then a row or BLOCK strides of the widest layer.
    # Run the rows at positions `start` to `stop` forward, and back if there are `losses`.
    void (*propagate)(
        const Chunk* chunk, Py_ssize_t start, Py_ssize_t stop, char* scratch
    ) noexcept nogil
    # Step the weights of inputs `start` to `stop`, where input `n_in` is the bias. Returns the
    # sum of their squares before the step.
    double (*adjust)(
        const Chunk* chunk, const Step* step, Py_ssize_t layer, Py_ssize_t start, Py_ssize_t stop,
        char* scratch,
    ) noexcept nogil
