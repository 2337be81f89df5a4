"""Build the Cython modules. Everything else about the package is in pyproject.toml.

FASTSVM_CHECKED=1 turns Cython's bounds and None checks on.
"""

import os
import platform
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

ENGINE = Path("fastsvm/_engine")
CHECKED = os.environ.get("FASTSVM_CHECKED") == "1"
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
}
# Fused multiply-adds are written out, so that equal formulas give equal bits.
FLAGS = ["-O3", "-g0", "-fno-trapping-math", "-fno-math-errno", "-fno-wrapv", "-ffp-contract=off"]
# Each file in `loops` is compiled per instruction set, and in both precisions unless listed here.
PRECISIONS = {"epochs": (64,), "linear": (64,)}
INSTRUCTION_SETS = {"baseline": []}
if platform.machine() == "x86_64":
    INSTRUCTION_SETS["avx2"] = ["-mavx2", "-mfma"]
    INSTRUCTION_SETS["avx512"] = ["-mfma", "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl"]


def extension(name: str, source: Path, flags: list[str]) -> Extension:
    folder = f"build/{'checked' if CHECKED else 'cython'}/{name}"
    (module,) = cythonize(
        Extension(name, [str(source)]), build_dir=folder, compiler_directives=DIRECTIVES
    )
    # Set afterwards, because cythonize pools the settings of modules that share a source.
    module.include_dirs = [str(ENGINE)]
    module.depends = [str(header) for header in ENGINE.rglob("*.h")]
    module.define_macros = [("Py_LIMITED_API", "0x030B0000")]
    module.extra_compile_args = FLAGS + flags
    module.py_limited_api = True
    return module


modules = [
    extension(".".join(source.with_suffix("").parts), source, [])
    for source in sorted([*Path("fastsvm").glob("*.pyx"), *ENGINE.glob("*.pyx")])
]
modules += [
    extension(
        f"fastsvm._engine.{source.stem}_{name}_{bits}",
        source,
        [*flags, f"-DFASTSVM_BITS={bits}", "-Wno-psabi"],
    )
    for source in sorted(ENGINE.glob("loops/*.pyx"))
    for name, flags in INSTRUCTION_SETS.items()
    for bits in PRECISIONS.get(source.stem, (32, 64))
]

setup(
    ext_modules=modules,
    options={
        "bdist_wheel": {"py_limited_api": "cp311"},
        "build_ext": {"parallel": os.cpu_count()},
    },
)
