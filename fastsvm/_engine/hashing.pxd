# Mixers that turn a counter or a key into bits that look random.

from libc.stdint cimport uint32_t, uint64_t


cdef inline uint32_t avalanche(uint32_t x) noexcept nogil:
    """The finaliser of MurmurHash3."""
    x = (x ^ x >> 16) * <uint32_t>0x85EBCA6BU
    x = (x ^ x >> 13) * <uint32_t>0xC2B2AE35U
    return x ^ x >> 16


cdef inline uint64_t spread(uint64_t key) noexcept nogil:
    """Fibonacci hashing: the top bits depend on all of the key's."""
    return key * 0x9E3779B97F4A7C15ULL


cdef inline uint64_t scramble(uint64_t seed, uint64_t number) noexcept nogil:
    """A random number for each pair, by SplitMix64's mixer."""
    seed += spread(number + 1)
    seed = (seed ^ (seed >> 30)) * 0xBF58476D1CE4E5B9ULL
    seed = (seed ^ (seed >> 27)) * 0x94D049BB133111EBULL
    return seed ^ (seed >> 31)


cdef inline double uniform(uint64_t seed, uint64_t number) noexcept nogil:
    """The same in [0, 1)."""
    return <long long>(scramble(seed, number) >> 11) / 9007199254740992.0
