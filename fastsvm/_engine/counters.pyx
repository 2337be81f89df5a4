"""The count of each term in a document."""

from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from fastsvm._engine.cells cimport merge_cells
from fastsvm._engine.checks cimport require
from fastsvm._engine.hashing cimport avalanche
from fastsvm._engine.lexicon cimport BATCH, Piece
from fastsvm._engine.memory cimport extend, release, reserve

cdef enum:
    SLAB_GROWTH = 16  # so that a short document takes little, and a corpus soon gets huge pages
    LARGEST_SLAB = 8 << 20
    TERMS_PER_POLL = 1 << 14


cdef class Counter(Scanner):
    def __cinit__(self, recipe, Worker worker not None, *arguments):
        self.worker = worker

    def __dealloc__(self):
        cdef Block slab
        release(&self.cells)
        release(&self.spare)
        while self.slab.data != NULL:
            slab, self.slab = self.slab, (<Block*>self.slab.data)[0]
            release(&slab)

    cdef int count(
        self, const Document* documents, Py_ssize_t count, Counts* row
    ) except -1 nogil:
        self.base += self.capacity + 1
        self.n_cells = self.n_terms = 0
        self.scan(documents, count)
        cdef Cell* cells = <Cell*>self.cells.data
        if not self.grows:
            self.n_cells = merge_cells(cells, <Cell*>self.spare.data, self.n_cells, self.largest)
        row[0] = Counts(self.allot(self.n_cells), self.n_cells, self.worker.index)
        if self.n_cells:
            memcpy(row.cells, cells, self.n_cells * sizeof(Cell))
        return 0

    cdef int tally(self, const Cell* terms, Py_ssize_t count, Py_ssize_t n_terms) except -1 nogil:
        cdef Cell* cells = <Cell*>self.cells.data
        cdef Py_ssize_t size = self.n_cells, base, seen, at, k
        cdef Cell term
        cdef Recent* recent
        self.n_terms += n_terms
        if self.n_terms % TERMS_PER_POLL < n_terms:
            self.worker.poll()
        if self.n_terms >> 31:
            with gil:
                raise ValueError("A document has over 2³¹ terms; split it, or narrow ngram_range.")
        if size + count > self.capacity:
            size = merge_cells(cells, <Cell*>self.spare.data, size, self.largest)
            self.base += self.capacity + 1
            self.capacity = max(self.capacity, 2 * (size + BATCH))
            cells = <Cell*>extend(&self.cells, size * sizeof(Cell), self.capacity * sizeof(Cell))
            reserve(&self.spare, self.capacity * sizeof(Cell))
        base = self.base
        for k in range(count):  # no branches: whether a term is new cannot be predicted
            term = terms[k]
            recent = &self.recent[term.key % RECENT]
            seen = -<Py_ssize_t>((recent.cell.key == term.key) & (recent.place >= base))
            at = size + ((recent.place - base - size) & seen)
            term.value += recent.cell.value & seen
            cells[at] = recent.cell = term
            recent.place = base + at
            size += 1 + seen
        self.n_cells = size
        return 0

    cdef Cell* allot(self, Py_ssize_t count) except NULL nogil:
        cdef Py_ssize_t size = count * sizeof(Cell), least = size + sizeof(Block)
        cdef Block slab = Block(NULL, 0, NULL, 0)
        if self.slab_used + size >= self.slab.size:
            reserve(&slab, max(least, min(SLAB_GROWTH * self.slab.size, LARGEST_SLAB)))
            (<Block*>slab.data)[0] = self.slab
            self.slab, self.slab_used = slab, sizeof(Block)
        self.slab_used += size
        return <Cell*>(self.slab.data + self.slab_used - size)


cdef class TermCounter(Counter):
    """Counts the terms of `lexicon`, and adds new ones to it if it `grows`."""

    def __cinit__(self, recipe, worker, Lexicon lexicon not None, bint grows):
        self.lexicon, self.grows = lexicon, grows

    cdef int take(self, const Piece* terms, Py_ssize_t count) except -1 nogil:
        cdef int32_t numbers[<int>BATCH]
        cdef Cell cells[<int>BATCH]
        cdef Py_ssize_t known = 0, k
        self.lexicon.look_up(terms, count, numbers, self.grows)
        self.largest = self.lexicon.size
        for k in range(count):
            cells[known] = Cell(1, numbers[k])
            known += numbers[k] >= 0
        return self.tally(cells, known, count)


cdef inline uint32_t rotated(uint32_t number, int by) noexcept nogil:
    return number << by | number >> (32 - by)


cdef inline uint32_t scrambled(uint32_t block) noexcept nogil:
    return rotated(block * 0xCC9E2D51U, 15) * 0x1B873593U


cdef inline uint32_t four_bytes(const uint8_t* text) noexcept nogil:
    return text[0] | <uint32_t>text[1] << 8 | <uint32_t>text[2] << 16 | <uint32_t>text[3] << 24


cdef inline uint32_t murmur(Piece term) noexcept nogil:
    """Austin Appleby's 32-bit MurmurHash3 with seed 0, as scikit-learn uses it."""
    cdef uint32_t state = 0, stepped
    cdef Py_ssize_t whole = term.size & ~3, at
    for at in range(0, 12, 4):  # most terms end here, at a length that cannot be predicted
        stepped = rotated(state ^ scrambled(four_bytes(term.text + at)), 13) * 5 + 0xE6546B64U
        state ^= (state ^ stepped) & -<uint32_t>(at < whole)
    for at in range(12, whole, 4):
        state = rotated(state ^ scrambled(four_bytes(term.text + at)), 13) * 5 + 0xE6546B64U
    state ^= scrambled(four_bytes(term.text + whole) & ((1U << 8 * (term.size & 3)) - 1))
    return avalanche(state ^ <uint32_t>term.size)


cdef class HashCounter(Counter):
    """A term's column is the magnitude of its hash modulo `n_columns`; its sign may count too."""

    cdef int32_t sign_mask

    def __cinit__(self, recipe, worker, int32_t n_columns, bint alternate_sign):
        require(n_columns > 0, "There must be a column.")
        self.largest, self.sign_mask = n_columns - 1, -1 if alternate_sign else 0

    cdef int take(self, const Piece* terms, Py_ssize_t count) except -1 nogil:
        cdef Cell cells[<int>BATCH]
        cdef uint32_t largest = self.largest, code, negative
        cdef Py_ssize_t k
        for k in range(count):
            code = murmur(terms[k])
            negative = -(code >> 31)
            code = (code ^ negative) - negative
            cells[k].key = code % (largest + 1) if largest & (largest + 1) else code & largest
            cells[k].value = (negative & self.sign_mask) | 1
        return self.tally(cells, count, count)
