# Vector types, and the operations that are built from them.

cdef extern from "loops/vector.h" nogil:
    # Cython takes these for scalars; C knows better, and its operators work lane by lane.
    ctypedef float real
    ctypedef double vec
    ctypedef double loose_vec  # at any address
    ctypedef long ivec
    enum:
        LANES
        LANE_BITS
        REGISTERS
        MANTISSA_BITS
    # Addresses are those of `real` numbers, which a double-only family of loops calls `double`.
    vec load(const void* address)
    void store(void* address, vec value)
    vec load_part(const void* address, Py_ssize_t count)
    void store_part(void* address, vec value, Py_ssize_t count)
    vec splat(real value)
    real lane(vec value, int index)
    vec lane_numbers()
    ivec bits_of(vec value)
    vec from_bits(ivec value)
    vec if_greater(vec a, vec b, vec yes, vec no)
    vec madd(vec a, vec b, vec c)
    vec vmax(vec a, vec b)
    vec vmin(vec a, vec b)
    vec zip_half(vec a, vec b, int half)
    void add_widened(double* sums, vec value)

cdef enum:
    MAX_LANES = 16
    STRANDS = 8  # partial sums, so that a sum vectorises without being reordered

ctypedef fused real_or_double:
    real
    double


cdef inline vec spread_max(vec value) noexcept nogil:
    """The largest lane, in every lane."""
    cdef int _bit
    for _bit in range(LANE_BITS):
        value = vmax(zip_half(value, value, 0), zip_half(value, value, 1))
    return value


cdef inline vec spread_sum(vec value) noexcept nogil:
    """The sum of the lanes, in every lane."""
    cdef int _bit
    for _bit in range(LANE_BITS):
        value = zip_half(value, value, 0) + zip_half(value, value, 1)
    return value


cdef inline void transpose(vec* square) noexcept nogil:
    """Transpose LANES vectors in place, by one perfect shuffle for each bit of a lane number."""
    cdef vec shuffled[MAX_LANES]
    cdef int k, _bit
    for _bit in range(LANE_BITS):
        for k in range(LANES // 2):
            shuffled[2 * k] = zip_half(square[k], square[k + LANES // 2], 0)
            shuffled[2 * k + 1] = zip_half(square[k], square[k + LANES // 2], 1)
        for k in range(LANES):
            square[k] = shuffled[k]


cdef inline vec power_of_two(vec t) noexcept nogil:
    """2**t to about one rounding error, for t within the range of normal numbers.

    The polynomials are Chebyshev fits of (2**x - 1) / x on [-1/2, 1/2].
    """
    cdef vec magic = splat(1.5 * (<long long>1 << MANTISSA_BITS))
    cdef vec whole = t + magic  # the nearest integer, in the low bits
    cdef vec x = t - (whole - magic)
    cdef vec p
    if sizeof(real) == 4:
        p = madd(x, splat(1.5453162945e-4), splat(1.3390863365e-3))
        p = madd(x, p, splat(9.6180825573e-3))
        p = madd(x, p, splat(5.5503571142e-2))
        p = madd(x, p, splat(0.24022650761))
        p = madd(x, p, splat(0.69314718803))
    else:
        p = madd(x, splat(4.4549605981865186e-10), splat(7.072585949269223e-09))
        p = madd(x, p, splat(1.0178062445845774e-07))
        p = madd(x, p, splat(1.321544258792169e-06))
        p = madd(x, p, splat(1.525273382983612e-05))
        p = madd(x, p, splat(0.0001540353044173605))
        p = madd(x, p, splat(0.0013333558146416936))
        p = madd(x, p, splat(0.009618129107606888))
        p = madd(x, p, splat(0.0555041086648216))
        p = madd(x, p, splat(0.24022650695910097))
        p = madd(x, p, splat(0.6931471805599453))
    return from_bits(bits_of(madd(x, p, splat(1))) + (bits_of(whole) << MANTISSA_BITS))


cdef inline double dot(const real_or_double* a, const double* b, Py_ssize_t size) noexcept nogil:
    cdef double strands[STRANDS]
    cdef double total = 0
    cdef Py_ssize_t k, chunk, whole = size // STRANDS
    for k in range(STRANDS):
        strands[k] = 0
    for chunk in range(whole):
        for k in range(STRANDS):
            strands[k] += a[chunk * STRANDS + k] * b[chunk * STRANDS + k]
    for k in range(whole * STRANDS, size):
        total += a[k] * b[k]
    for k in range(STRANDS):
        total += strands[k]
    return total
