# Doubles to and from decimal text: correctly rounded, and the same in every locale.

from libc.stdint cimport uint64_t

cdef enum:
    MAX_NUMBER_SIZE = 24  # bytes of the longest number written, such as -2.2250738585072014e-308
    MAX_DIGITS = 19  # that always fit in 64 bits

# Read the number at the start of NUL-terminated `text`, and return its end. NULL means that
# there is none, or that it overflows. "nan", "inf" and "infinity" count, in any case.
cdef const char* read_number(const char* text, double* number) noexcept nogil
# Write the fewest digits that read back as `number`, and return their end.
cdef char* write_number(char* out, double number) noexcept nogil
cdef char* write_integer(char* out, uint64_t number) noexcept nogil


cdef inline bint is_digit(char letter) noexcept nogil:
    return <unsigned char>(letter - c"0") < 10


cdef inline const char* read_digits(const char* text, uint64_t* number) noexcept nogil:
    """Append a run of digits to `number`, which wraps around past MAX_DIGITS."""
    cdef uint64_t total = number[0]
    while is_digit(text[0]):
        total = 10 * total + <unsigned char>(text[0] - c"0")
        text += 1
    number[0] = total
    return text


cdef inline bint starts_with(const char* text, const char* word) noexcept nogil:
    """Whether `text` starts with the lower-case letters of `word`, in either case."""
    while word[0] and text[0] | 0x20 == word[0]:
        text, word = text + 1, word + 1
    return word[0] == 0
