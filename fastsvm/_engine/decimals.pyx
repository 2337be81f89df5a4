"""Doubles to and from decimal text.

Reading follows Lemire, "Number parsing at a gigabyte per second" (2021), and writing Giulietti,
"The Schubfach way to render doubles" (2020). Both multiply by the leading 128 bits of a power
of ten.
"""

from cpython.conversion cimport PyOS_string_to_double
from libc.math cimport INFINITY, NAN, fabs, isinf, isnan, signbit
from libc.string cimport memcpy, memmove, memset

cdef extern from * nogil:
    ctypedef unsigned long long uint128_t "unsigned __int128"
    int leading_zeros "__builtin_clzll"(unsigned long long)

cdef enum:
    LEAST_POWER = -342
    MOST_POWER = 324
    MOST_EXACT_POWER = 22  # of ten, in a double
    FRACTION_BITS = 52

cdef union Double:
    double value
    uint64_t bits

cdef struct Decimal:  # digits * 10 ** power
    uint64_t digits
    Py_ssize_t power

cdef uint128_t POWERS[MOST_POWER - LEAST_POWER + 1]  # rounded down
cdef double EXACT_POWERS[MOST_EXACT_POWER + 1]
cdef uint64_t WHOLE_POWERS[MAX_DIGITS + 1]
cdef char PAIRS[200]
cdef uint64_t HIDDEN_BIT = 1ULL << FRACTION_BITS


cdef fill_tables():
    cdef object power, ten = 10
    for power in range(LEAST_POWER, MOST_POWER + 1):
        scaled = (ten ** max(power, 0) << 1300) // ten ** max(-power, 0)
        high, low = divmod(scaled >> scaled.bit_length() - 128, 1 << 64)
        POWERS[power - LEAST_POWER] = <uint128_t><uint64_t>high << 64 | <uint64_t>low
    for power in range(MOST_EXACT_POWER + 1):
        EXACT_POWERS[power] = ten**power
    for power in range(MAX_DIGITS + 1):
        WHOLE_POWERS[power] = ten**power
    pairs = "".join([f"{power:02}" for power in range(100)]).encode()
    memcpy(PAIRS, <const char*>pairs, sizeof(PAIRS))


fill_tables()


cdef inline uint128_t top_product(uint128_t power, uint64_t factor) noexcept nogil:
    return (power >> 64) * factor + (<uint128_t><uint64_t>power * factor >> 64)


cdef inline Py_ssize_t log2_of_power(Py_ssize_t power) noexcept nogil:
    return power * 217706 >> 16


cdef inline double nearest(uint64_t digits, Py_ssize_t power) noexcept nogil:
    """The double nearest to digits * 10 ** power, or NaN outside the normal range."""
    if digits == 0:
        return 0
    if digits <= 2 * HIDDEN_BIT and -MOST_EXACT_POWER <= power <= 0:
        return <long long>digits / EXACT_POWERS[-power]
    if not LEAST_POWER <= power <= MOST_POWER:
        return NAN
    cdef int zeros = leading_zeros(digits)
    cdef uint128_t product = top_product(
        POWERS[power - LEAST_POWER] + <int>(-27 <= power < 0), digits << zeros
    )
    cdef uint64_t high = <uint64_t>(product >> 64)
    cdef int top = high >> 63
    cdef uint64_t fraction = high >> top + 9  # with one bit to round by
    cdef Py_ssize_t exponent = log2_of_power(power) + top - zeros + 1086
    if not 0 < exponent < 2046:
        return NAN
    if <uint64_t>product <= 1 and -4 <= power <= 23 and fraction << top + 9 == high:
        fraction -= fraction & 3 == 1  # a tie goes to the even neighbour
    cdef Double result
    result.bits = (<uint64_t>(exponent - 1) << FRACTION_BITS) + (fraction + 1 >> 1)
    return result.value


cdef double nearest_to_long(const char* text, const char* end, Py_ssize_t power) noexcept nogil:
    """As `nearest` for too many digits, or NaN if those left over could matter."""
    cdef uint64_t digits = 0
    cdef bint exact = True
    while text < end:
        if is_digit(text[0]) and digits < WHOLE_POWERS[MAX_DIGITS - 1]:
            digits = 10 * digits + (text[0] - c"0")
        elif is_digit(text[0]):
            power += 1
            exact &= text[0] == c"0"
        text += 1
    cdef double below = nearest(digits, power)
    return below if exact or below == nearest(digits + 1, power) else NAN


cdef double read_slowly(const char* text) noexcept with gil:
    cdef char* end
    try:
        return PyOS_string_to_double(text, &end, NULL)
    except (MemoryError, ValueError):  # a billion digits
        return INFINITY


cdef inline const char* read_exponent(const char* text, Py_ssize_t* power) noexcept nogil:
    cdef const char* end = text + 1 + (text[1] == c"-" or text[1] == c"+")
    cdef Py_ssize_t size = 0
    if not is_digit(end[0]):
        return text
    while is_digit(end[0]):
        size = min(10 * size + end[0] - c"0", 1LL << 50)
        end += 1
    power[0] += -size if text[1] == c"-" else size
    return end


cdef const char* read_word(const char* text, double sign, double* number) noexcept nogil:
    if starts_with(text, "nan"):
        number[0] = NAN
        return text + 3
    if starts_with(text, "inf"):
        number[0] = sign * INFINITY
        return text + (8 if starts_with(text, "infinity") else 3)
    return NULL


cdef const char* read_number(const char* text, double* number) noexcept nogil:
    cdef int negative = text[0] == c"-"
    cdef double size, sign = 1 - 2 * negative
    cdef uint64_t digits = 0
    text += negative | <int>(text[0] == c"+")
    cdef const char* point = read_digits(text, &digits)
    cdef const char* last = point
    cdef Py_ssize_t power = 0
    if point[0] == c".":
        last = read_digits(point + 1, &digits)
        power = point + 1 - last
    cdef Py_ssize_t n_digits = point - text - power
    if n_digits == 0:
        return read_word(text, sign, number)
    cdef const char* end = read_exponent(last, &power) if last[0] | 0x20 == c"e" else last
    size = nearest(digits, power) if n_digits <= MAX_DIGITS else nearest_to_long(text, last, power)
    if isnan(size):
        size = read_slowly(text)
        if isinf(size):
            return NULL
    number[0] = sign * size
    return end


cdef inline uint64_t round_to_odd(uint128_t power, uint64_t factor) noexcept nogil:
    cdef uint128_t product = top_product(power, factor)
    return <uint64_t>(product >> 64) | <int>(<uint64_t>product > 1)


cdef inline Decimal shortest(double size) noexcept nogil:
    """The decimal with fewest digits that rounds to a positive `size`, but for trailing zeros."""
    cdef Double number
    number.value = size
    cdef uint64_t c = number.bits & HIDDEN_BIT - 1  # size = c * 2 ** q
    cdef Py_ssize_t biased = number.bits >> FRACTION_BITS, q = max(biased, 1) - 1075
    cdef int lopsided = c == 0 and biased > 1
    if biased:
        c |= HIDDEN_BIT
    cdef Py_ssize_t k = q * 1262611 - lopsided * 524031 >> 22
    cdef Py_ssize_t shift = q + log2_of_power(-k) + 1
    cdef uint128_t power = POWERS[-k - LEAST_POWER] + <int>(not 0 <= -k <= 55)
    # In quarters of 10 ** k: the number, and the ends of the range that rounds to it.
    cdef uint64_t middle = round_to_odd(power, 4 * c << shift)
    cdef uint64_t low = round_to_odd(power, 4 * c - 2 + lopsided << shift) + (c & 1)
    cdef uint64_t high = round_to_odd(power, 4 * c + 2 << shift) - (c & 1)
    cdef uint64_t units = middle // 4, tens = units // 10
    cdef bint down = low <= 40 * tens, up = 40 * tens + 40 <= high
    if tens and down != up:
        return Decimal(tens + up, k + 1)
    down, up = low <= 4 * units, 4 * units + 4 <= high
    if down == up:
        up = middle + (units & 1) > 4 * units + 2
    return Decimal(units + up, k)


cdef inline void drop_zeros(Decimal* decimal, uint64_t unit, int n_zeros) noexcept nogil:
    if decimal.digits % unit == 0:
        decimal.digits //= unit
        decimal.power += n_zeros


cdef inline Py_ssize_t count_digits(uint64_t number) noexcept nogil:
    cdef Py_ssize_t guess = (64 - leading_zeros(number | 1)) * 1233 >> 12
    return guess + (number | 1 >= WHOLE_POWERS[guess])


cdef char* write_integer(char* out, uint64_t number) noexcept nogil:
    cdef char* end = out + count_digits(number)
    cdef char* place = end
    while number >= 10:
        place -= 2
        memcpy(place, &PAIRS[2 * (number % 100)], 2)
        number //= 100
    if place > out:
        out[0] = c"0" + number
    return end


cdef char* write_number(char* out, double number) noexcept nogil:
    cdef double size = fabs(number)
    out[0] = c"-"
    out += signbit(number) != 0 and not isnan(number)
    if isnan(size) or isinf(size):
        return <char*>memcpy(out, <const char*>"nan" if isnan(size) else <const char*>"inf", 3) + 3
    if size < 1e16 and size == <long long>size:
        return write_integer(out, <long long>size)
    cdef Decimal decimal = shortest(size)
    if decimal.digits % 10 == 0:
        drop_zeros(&decimal, 10000000000000000ULL, 16)
        drop_zeros(&decimal, 100000000, 8)
        drop_zeros(&decimal, 10000, 4)
        drop_zeros(&decimal, 100, 2)
        drop_zeros(&decimal, 10, 1)
    cdef Py_ssize_t n_whole = count_digits(decimal.digits) + decimal.power
    if -4 < n_whole <= 0:
        memset(out, c"0", 5)
        out[1] = c"."
        return write_integer(out + 2 - n_whole, decimal.digits)
    cdef char* end = write_integer(out + 1, decimal.digits)
    if 0 < n_whole and decimal.power < 0:
        memmove(out, out + 1, n_whole)
        out[n_whole] = c"."
        return end
    out[0], out[1] = out[1], c"."
    end -= end == out + 2
    end[0], end[1] = c"e", c"-" if n_whole <= 0 else c"+"
    return write_integer(end + 2, 1 - n_whole if n_whole <= 0 else n_whole - 1)
