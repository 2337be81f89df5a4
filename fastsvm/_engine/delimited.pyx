"""Rows and cells of delimited text."""

from libc.math cimport INFINITY, NAN
from libc.string cimport memchr, memcpy

from fastsvm._engine.decimals cimport read_number

cdef enum:
    MAX_CELL_SIZE = 32  # of a plain number; a copy of a fixed size takes two instructions


cdef inline bint ends_line(char letter) noexcept nogil:
    return letter == c"\n" or letter == c"\r"


cdef inline bint ends_cell(char letter, char separator) noexcept nogil:
    return letter == separator or ends_line(letter)


cdef inline char* next_quote(char* start, char* end) noexcept nogil:
    """Or `end`, if there is none."""
    cdef char* quote = <char*>memchr(start, c'"', end - start)
    return quote if quote != NULL else end


cdef inline char* after_quoted(char* opening, char* end, char separator) noexcept nogil:
    """The first byte after a quoted cell and its padding, or `end`."""
    cdef char* at = next_quote(opening + 1, end)
    while at + 1 < end and at[1] == c'"':
        at = next_quote(at + 2, end)
    at += at < end
    while at < end and at[0] == c" " != separator:
        at += 1
    return at


cdef Cut cut_rows(char* text, Py_ssize_t size, char separator) noexcept nogil:
    cdef Cut cut = Cut(0, True)
    cdef char* end = text + size
    cdef char* outside = text  # where the unquoted text before `quote` starts
    cdef char* quote
    cdef char* before
    while True:
        quote = before = next_quote(outside, end)
        while before > outside and not ends_line((before - 1)[0]):
            before -= 1
        if before > outside:
            cut.end = before - text
        if quote == end:
            return cut
        before = quote
        while before > text and (before - 1)[0] == c" " != separator:
            before -= 1
        if before > text and not ends_cell((before - 1)[0], separator):  # as in: 5" nails
            outside = quote + 1
            continue
        if before < quote:
            before[0], quote[0] = c'"', c" "
        outside = after_quoted(quote, end, separator)
        if outside < end and not ends_cell(outside[0], separator):
            return Cut(cut.end, False)


cdef inline bint is_missing(
    const char* cell, Py_ssize_t size, const Notation* notation
) noexcept nogil:
    cdef uint64_t word = 0
    cdef Py_ssize_t k
    if size > <Py_ssize_t>sizeof(word):
        return False
    for k in range(size):
        (<char*>&word)[k] = cell[k] | 0x20 if c"A" <= cell[k] <= c"Z" else cell[k]
    for k in range(notation.n_missing):
        if word == notation.missing[k]:
            return True
    return False


cdef double cell_number(
    const char* cell, Py_ssize_t size, Py_ssize_t room, const Notation* notation
) noexcept nogil:
    cdef char copy[MAX_CELL_SIZE + 1]  # cells lie end to end, and `read_number` needs a NUL
    cdef double number
    cdef Py_ssize_t k
    if size == 1 and c"0" <= cell[0] <= c"9":
        return cell[0] - c"0"
    while size and cell[0] == c" ":
        cell, size, room = cell + 1, size - 1, room - 1
    while size and cell[size - 1] == c" ":
        size -= 1
    if size > MAX_CELL_SIZE:
        return INFINITY
    if room >= MAX_CELL_SIZE:
        memcpy(copy, cell, MAX_CELL_SIZE)
    else:
        memcpy(copy, cell, size)
    copy[size] = 0
    if notation.mark == c",":
        for k in range(size):
            copy[k] = c"." if cell[k] == c"," else c"," if cell[k] == c"." else cell[k]
    if read_number(copy, &number) == &copy[size]:
        return INFINITY if number == -INFINITY else number
    return NAN if is_missing(cell, size, notation) else INFINITY
