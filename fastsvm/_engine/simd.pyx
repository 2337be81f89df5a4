"""Choose the build of the hot loops that this processor runs best."""

from cpython.pycapsule cimport PyCapsule_GetPointer

from fastsvm._engine.platform cimport cpu_has_avx2, cpu_has_avx512

cdef extern from "platform.h":
    """
    #define cpu_has_vnni() cpu_has("avx512vnni")
    """
    bint cpu_has_vnni()

import os
from importlib import import_module

SUPPORTED = ("baseline",) + ("avx2",) * cpu_has_avx2() + ("avx512",) * cpu_has_avx512()
CHOSEN = os.environ.get("FASTSVM_SIMD") or SUPPORTED[len(SUPPORTED) - 1]
if CHOSEN not in SUPPORTED:
    raise ImportError(
        f"FASTSVM_SIMD is {CHOSEN!r}, but this processor supports only {', '.join(SUPPORTED)}."
    )
BYTE_PRODUCTS = CHOSEN == "avx512" and cpu_has_vnni()


cdef const void* import_table(str family, int bits) except NULL:
    module = import_module(f"fastsvm._engine.{family}_{CHOSEN}_{bits}")
    return PyCapsule_GetPointer(module.TABLE, "Loops")


cdef const Loops* single_loops = <const Loops*>import_table("loops", 32)
cdef const Loops* double_loops = <const Loops*>import_table("loops", 64)


cdef const Loops* loops_for(Precision precision) noexcept nogil:
    return single_loops if precision == SINGLE else double_loops
