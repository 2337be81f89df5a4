"""Lines of the LIBSVM and SVMlight formats."""

from libc.stdint cimport INT64_MAX, uint64_t
from libc.string cimport memcpy

from fastsvm._engine.decimals cimport (
    MAX_DIGITS, is_digit, read_digits, read_number, starts_with, write_integer, write_number,
)
from fastsvm._engine.rows cimport Row, column_at


cdef Py_ssize_t count_byte(const char* text, Py_ssize_t size, char byte) noexcept nogil:
    cdef Py_ssize_t k, start = 0, total = 0
    cdef unsigned char some  # narrow, so that the loop is vectorised
    while start < size:
        some = 0
        for k in range(start, min(start + 240, size)):
            some += text[k] == byte
        total += some
        start += 240
    return total


cdef inline bint is_blank(char letter) noexcept nogil:
    return letter == c" " or letter == c"\t"


cdef inline bint ends_row(char letter) noexcept nogil:
    return letter == c"\n" or letter == c"\r" or letter == c"#" or letter == 0


cdef inline bint ends_word(const char* text) noexcept nogil:
    return text != NULL and (is_blank(text[0]) or ends_row(text[0]))


cdef inline const char* skip_blanks(const char* text) noexcept nogil:
    while is_blank(text[0]):
        text += 1
    return text


cdef inline const char* read_whole(const char* text, uint64_t* number) noexcept nogil:
    """The end of a run of digits, or NULL. Too many give the largest number."""
    number[0] = 0
    cdef const char* end = read_digits(text, number)
    if end - text > MAX_DIGITS:
        number[0] = <uint64_t>-1
    return end if end > text else NULL


cdef inline Fault parse_labels(Parsed* out) noexcept nogil:
    cdef int64_t n_labels = out.heads.starts[out.n_rows]
    cdef bint promised = False  # by a comma
    cdef double label
    cdef const char* end
    while promised or not (ends_row(out.word[0]) or starts_with(out.word, "qid")):
        end = read_number(out.word, &label)
        if end != NULL and end[0] == c":" and not promised:
            break
        promised = end != NULL and end[0] == out.heads.separator == c","
        if not (promised or ends_word(end)):
            return BAD_LABEL
        out.heads.labels[n_labels] = label
        n_labels += 1
        out.word = skip_blanks(end + promised)
        if end[0] != out.heads.separator:
            break
    out.heads.starts[out.n_rows + 1] = n_labels
    return NO_FAULT


cdef inline Fault parse_query(Parsed* out) noexcept nogil:
    cdef uint64_t query
    if not (starts_with(out.word, "qid") and out.word[3] == c":"):
        return NO_FAULT
    cdef bint negative = out.word[4] == c"-"
    cdef const char* end = read_whole(out.word + 4 + negative, &query)
    if not ends_word(end) or query > <uint64_t>INT64_MAX + negative:
        return BAD_QUERY
    out.heads.queries[out.n_rows] = <int64_t>(0 - query if negative else query)
    out.n_queries += 1
    out.word = skip_blanks(end)
    return NO_FAULT


cdef inline Fault parse_entries(Parsed* out, uint64_t max_index) noexcept nogil:
    cdef int64_t last = -1, n_entries = out.starts[out.n_rows]
    cdef uint64_t index
    cdef const char* end
    while is_digit(out.word[0]):
        end = read_whole(out.word, &index)
        if end[0] != c":":
            return BAD_PAIR
        if index > max_index:
            return HUGE_INDEX
        end = read_number(end + 1, &out.values[n_entries])
        if not ends_word(end):
            return BAD_VALUE
        out.indices[n_entries] = index
        out.ordered &= <int64_t>index > last
        last = index
        n_entries += 1
        out.word = skip_blanks(end)
    out.starts[out.n_rows + 1] = n_entries
    return NO_FAULT if ends_row(out.word[0]) else BAD_PAIR


cdef Fault parse_lines(
    const char* text, Py_ssize_t size, Py_ssize_t max_index, Parsed* out
) noexcept nogil:
    cdef const char* end = text + size
    cdef Fault fault
    out.n_rows = out.n_lines = out.n_queries = out.starts[0] = out.heads.starts[0] = 0
    out.ordered = True
    while text < end:
        out.word = skip_blanks(text)
        if not ends_row(out.word[0]):
            fault = parse_labels(out) or parse_query(out) or parse_entries(out, max_index)
            if fault:
                return fault
            out.lines[out.n_rows] = out.n_lines
            out.n_rows += 1
        text = out.word
        if text < end and text[0] == 0:
            return BAD_PAIR
        while text < end and text[0] != c"\n" and text[0] != c"\r":
            text += 1
        text += 1 + (text[0] == c"\r" and text[1] == c"\n")
        out.n_lines += 1
    return NO_FAULT


cdef char* write_line(
    char* out, const Heads* heads, Rows matrix, Py_ssize_t row, int base, char* scratch
) noexcept nogil:
    cdef char* start = out
    cdef Row entries = matrix.read(row, scratch)
    cdef Py_ssize_t k
    cdef int64_t query
    for k in range(heads.starts[row], heads.starts[row + 1]):
        out[0] = heads.separator
        out = write_number(out + (out > start), heads.labels[k])
    if heads.queries != NULL:
        query = heads.queries[row]
        memcpy(out, b" qid:-", 6)
        out = write_integer(out + 5 + (query < 0), 0 - <uint64_t>query if query < 0 else query)
    for k in range(entries.size):
        if entries.values[k] != 0:
            out[0] = c" "
            out = write_integer(out + 1, column_at(entries, k) + base)
            out[0] = c":"
            out = write_number(out + 1, entries.values[k])
    if out == start:  # a blank line would not be a row
        out = <char*>memcpy(out, b" 0:0", 4) + 4
        start[1] += base
    out[0] = c"\n"
    return out + 1
