"""From a document to its words, characters and n-grams."""

from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from fastsvm._engine.checks cimport require
from fastsvm._engine.folding cimport SPACE, kind_at, width_of
from fastsvm._engine.lexicon cimport HEAD, put
from fastsvm._engine.memory cimport release, reserve

cdef enum:
    END = 0xFF  # follows the text; it is not UTF-8, and so in no word
    STRETCH = 2 * BATCH - 2  # bytes in which at most BATCH words can end
    SPARE_CLUSTERS = 1 << 14  # a folder that knows more is not kept between calls


cdef class Recipe:
    """What the terms of a document are.

    A word is a run of at least `shortest` characters: those of ASCII that `in_word` marks, and
    any other for which `respell` does not write END. Among CHARACTERS, `in_word` marks all but
    white space. If `allowed` marks characters of ASCII, a word with any other is dropped.
    `kinds()` gives each code point's `Kind`.
    """

    def __cinit__(
        self, Unit unit, ngram_range, Lexicon stop_words=None, *, bint lowercase=False,
        bytes in_word not None=bytes(128), bytes allowed=None, shortest=1, respell=None,
        kinds=None,
    ):
        require(len(in_word) == len(allowed or in_word) == 128, "A flag for each of ASCII.")
        self.unit, self.stop_words, self.lowercase = unit, stop_words, lowercase
        self.min_n, self.max_n, self.shortest = [
            min(n, 2 * <Py_ssize_t>MAX_DOCUMENT) for n in (*ngram_range, shortest)
        ]
        require(1 <= self.min_n <= self.max_n and self.shortest >= 1, "Lengths start at 1.")
        self.respell, self.kinds = respell, kinds
        self.bars = bool(allowed)
        cdef int byte
        for byte in range(END):
            self.in_word[byte] = byte >= 128 or in_word[byte] != 0
            self.barred[byte] = self.bars and (byte >= 128 or allowed[byte] == 0)


cdef inline void copy_text(Document document, uint8_t* out, uint8_t case_bit) noexcept nogil:
    """Copy with `case_bit` set in the capitals."""
    cdef uint8_t byte
    cdef Py_ssize_t i
    for i in range(document.size):
        byte = document.text[i]
        out[i] = byte | (case_bit if <uint8_t>(byte - c"A") < 26 else 0)


cdef inline bint has_characters(Piece word, Py_ssize_t least) noexcept nogil:
    cdef Py_ssize_t at = 0
    while least and at < word.size:
        at += width_of(word.text[at])
        least -= 1
    return least == 0


cdef Py_ssize_t drop_barred(Piece* words, Py_ssize_t count, const uint8_t* barred) noexcept nogil:
    """Returns how many words are left."""
    cdef Py_ssize_t k, i, kept = 0
    cdef uint8_t found
    for k in range(count):
        found = 0
        for i in range(words[k].size):
            found |= barred[words[k].text[i]]
        words[kept] = words[k]
        kept += not found
    return kept


cdef int check_size(Py_ssize_t size) except -1 nogil:
    if size > MAX_DOCUMENT:
        with gil:
            raise ValueError("A document is over the limit of 1 GB; split it.")
    return 0


cdef class Scanner:
    def __cinit__(self, Recipe recipe not None, *arguments):
        self.recipe = recipe

    def __dealloc__(self):
        if self.recipe is not None and self.folder is not None:
            self.recipe.spare = self.folder if self.folder.clusters.size < SPARE_CLUSTERS else None
        release(&self.folded)
        release(&self.joined)
        release(&self.starts)
        release(&self.letters)

    cdef int take(self, const Piece* terms, Py_ssize_t count) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef int scan(self, const Document* documents, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t k
        if not self.read(documents[0]):
            for k in range(1, count):  # so that one wait for the GIL serves them all
                if documents[k].wide:
                    self.read(documents[k])
            with gil:
                self.folder.learn()
            self.read(documents[0])
        check_size(self.text.size)
        reserve(&self.joined, self.text.size + 2 * HEAD)[0] = c" "
        (<int32_t*>reserve(&self.starts, (self.text.size + 2) * sizeof(int32_t)))[0] = 1
        self.n_units = self.n_pieces = 0
        if self.recipe.unit == CHARACTERS:
            self.find_characters()
        elif self.recipe.unit == GIVEN:
            self.find_given()
        else:
            self.find_words()
        if self.recipe.unit == CHARACTERS_IN_WORDS:
            self.cut_words()
        else:
            self.emit(
                <int32_t*>self.starts.data, self.n_units, self.recipe.min_n,
                self.recipe.unit != CHARACTERS,
            )
        return self.take(self.pieces, self.n_pieces) if self.n_pieces else 0

    cdef bint read(self, Document document) except -1 nogil:
        """Set `text`, and return whether the folder knew all that it needed."""
        cdef Py_ssize_t size = document.size // 4 if document.wide else document.size
        check_size(size)
        if document.wide:
            if self.folder is None:
                with gil:
                    self.folder, self.recipe.spare = self.recipe.spare, None
                    if self.folder is None:
                        self.folder = Folder(self.recipe.respell, self.recipe.kinds())
            size = self.folder.fold(<const uint32_t*>document.text, size, &self.folded)
        else:
            reserve(&self.folded, size + 2 * HEAD)
            copy_text(document, <uint8_t*>self.folded.data, 0x20 * self.recipe.lowercase)
        self.text, self.ascii = Piece(<uint8_t*>self.folded.data, size), not document.wide
        self.folded.data[size] = <char>END
        return self.ascii or self.folder.clusters.size == self.folder.n_learnt

    cdef int find_words(self) except -1 nogil:
        cdef const uint8_t* text = self.text.text
        cdef const uint8_t* in_word = self.recipe.in_word
        cdef int32_t edges[STRETCH + 2]  # where words start and stop, in turn
        cdef Piece words[<int>BATCH]
        cdef Py_ssize_t n_edges = 0, shortest = self.recipe.shortest, first = 0, count, i
        cdef size_t inside = 0, before
        cdef bint ascii = self.ascii
        while first <= self.text.size:
            for i in range(first, min(first + STRETCH, self.text.size + 1)):
                before, inside = inside, in_word[text[i]]
                edges[n_edges] = i
                n_edges += before ^ inside
            count = 0
            for i in range(n_edges // 2):
                words[count] = Piece(text + edges[2 * i], edges[2 * i + 1] - edges[2 * i])
                if ascii:
                    count += words[count].size >= shortest
                else:
                    count += has_characters(words[count], shortest)
            if self.recipe.bars:
                count = drop_barred(words, count, self.recipe.barred)
            self.accept(words, count)
            if inside:
                edges[0] = edges[n_edges - 1]
            n_edges, first = inside, first + STRETCH
        return 0

    cdef int find_given(self) except -1 nogil:
        cdef Piece words[<int>BATCH]
        cdef Py_ssize_t at = 0, count = 0
        cdef uint32_t size
        while at < self.text.size:
            memcpy(&size, self.text.text + at, 4)
            words[count] = Piece(self.text.text + at + 4, size)
            at += 4 + size
            count += 1
            if count == BATCH or at == self.text.size:
                self.accept(words, count)
                count = 0
        return 0

    cdef void find_characters(self) noexcept nogil:
        """Lay out every character, with one space for each run of two or more white ones."""
        cdef const uint8_t* at = self.text.text
        cdef const uint8_t* in_word = self.recipe.in_word
        cdef uint8_t* joined = <uint8_t*>self.joined.data
        cdef int32_t* starts = <int32_t*>self.starts.data
        cdef Py_ssize_t count = 0
        cdef bint white = False, was_white
        cdef int width
        while at[0] != END:
            was_white, width = white, 1
            if at[0] < 0x80:
                white = not in_word[at[0]]
            else:
                white, width = kind_at(self.folder, at) == SPACE, width_of(at[0])
            if white & was_white:
                joined[starts[count - 1]] = c" "
                starts[count] = starts[count - 1] + 1
            else:
                memcpy(joined + starts[count], at, 4)
                starts[count + 1] = starts[count] + width
                count += 1
            at += width
        self.n_units = count

    cdef int accept(self, Piece* words, Py_ssize_t count) except -1 nogil:
        """Drop the stop words, and pass the rest on, or lay them out with a space after each."""
        cdef int32_t numbers[<int>BATCH]
        cdef Py_ssize_t kept = 0, k
        if self.recipe.stop_words is not None:
            self.recipe.stop_words.look_up(words, count, numbers, False)
            for k in range(count):
                words[kept] = words[k]
                kept += numbers[k] < 0
            count = kept
        if self.recipe.max_n == 1 and self.recipe.unit != CHARACTERS_IN_WORDS:
            return self.take(words, count)
        cdef uint8_t* joined = <uint8_t*>self.joined.data
        cdef int32_t* starts = <int32_t*>self.starts.data + self.n_units
        cdef uint8_t* cursor = joined + starts[0]
        for k in range(count):
            cursor = put(cursor, words[k])
            cursor[0] = c" "
            cursor += 1
            starts[k + 1] = cursor - joined
        self.n_units += count
        return 0

    cdef int cut_words(self) except -1 nogil:
        """The n-grams of each word with a space on either side; a short word counts once."""
        cdef const uint8_t* joined = <uint8_t*>self.joined.data
        cdef const int32_t* starts = <int32_t*>self.starts.data
        cdef int32_t* letters = <int32_t*>reserve(
            &self.letters, (self.text.size + 3) * sizeof(int32_t)
        )
        cdef Py_ssize_t word, count, i
        for word in range(self.n_units):
            count = 0
            for i in range(starts[word] - 1, starts[word + 1]):
                letters[count] = i
                count += (joined[i] & 0xC0) != 0x80  # such bytes continue a character
            letters[count] = starts[word + 1]
            self.emit(letters, count, min(self.recipe.min_n, count), 0)
        return 0

    cdef int emit(
        self, const int32_t* starts, Py_ssize_t n_units, Py_ssize_t min_n, int gap
    ) except -1 nogil:
        """Every run of `min_n` to `max_n` units, without the `gap` bytes that end its last."""
        cdef const uint8_t* joined = <uint8_t*>self.joined.data
        cdef Py_ssize_t count = self.n_pieces, n, i
        for n in range(min_n, min(self.recipe.max_n, n_units) + 1):
            for i in range(n_units - n + 1):
                self.pieces[count] = Piece(joined + starts[i], starts[i + n] - starts[i] - gap)
                count += 1
                if count == BATCH:
                    self.take(self.pieces, count)
                    count = 0
        self.n_pieces = count
        return 0
