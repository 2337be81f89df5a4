# Newton steps on the free variables of a pool, for problems so ill-conditioned that SMO crawls.

from fastsvm._engine.simd cimport Descent, Loops


cdef Py_ssize_t face_bytes(Py_ssize_t size, Py_ssize_t n_free) noexcept nogil
# Move the `n_free` free variables of `state`, whose numbers have the precision of `loops`.
# `scratch` starts a cache line, and holds `face_bytes`.
cdef int descend_face(
    const Loops* loops, Descent* state, Py_ssize_t n_free, char* scratch
) except -1 nogil
