"""Build the Cython modules. Everything else about the package is in pyproject.toml.

FASTSVM_CHECKED=1 turns Cython's bounds and None checks on.
"""

import os
import platform
import shutil
from collections.abc import Iterator
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ENGINE = Path("fastsvm/_engine")
RUNTIME = "fastsvm._engine.runtime"  # Cython's support code, which every module would repeat
CHECKED = os.environ.get("FASTSVM_CHECKED") == "1"
C_FILES = Path("build/checked" if CHECKED else "build/cython")
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
    "show_performance_hints": not CHECKED,
}
# Fused multiply-adds are written out, so that equal formulas give equal bits.
FLAGS = ["-O3", "-g0", "-fno-trapping-math", "-fno-math-errno", "-fno-wrapv", "-ffp-contract=off"]
if platform.machine() != "x86_64":
    FLAGS.append("-fsigned-char")  # on Arm, a `char` view would refuse an int8 array
if CHECKED:
    FLAGS += ["-O1", "-g1"]  # a quicker build, and line numbers for a sanitizer's reports
# Each file in `loops` is compiled per instruction set, and in both precisions unless listed here.
PRECISIONS = {"epochs": (64,), "linear": (64,)}
INSTRUCTION_SETS = {"baseline": []}
if platform.machine() == "x86_64":
    INSTRUCTION_SETS["avx2"] = ["-mavx2", "-mfma"]
    INSTRUCTION_SETS["avx512"] = ["-mfma", "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl"]


def extension(name: str, source: Path, *flags: str) -> Extension:
    return Extension(
        name,
        [str(source)],
        include_dirs=[str(ENGINE)],
        depends=[str(header) for header in ENGINE.rglob("*.h")],
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        extra_compile_args=[*FLAGS, *flags],
        py_limited_api=True,
    )


def dotted(source: Path) -> str:
    return ".".join(source.with_suffix("").parts)


def loop_builds(source: Path) -> Iterator[Extension]:
    """Each build renames the entry point, so that one translation to C serves them all."""
    for instruction_set, flags in INSTRUCTION_SETS.items():
        for bits in PRECISIONS.get(source.stem, (32, 64)):
            name = f"{source.stem}_{instruction_set}_{bits}"
            macros = [f"-DFASTSVM_BITS={bits}", f"-DPyInit_{source.stem}=PyInit_{name}"]
            yield extension(dotted(ENGINE / name), source, *flags, *macros, "-Wno-psabi")


class BuildExtensions(build_ext):
    """Translate only when compiling, so that an sdist or the metadata needs no translation."""

    def build_extensions(self) -> None:
        sources = sorted({module.sources[0] for module in self.extensions})
        translated = cythonize(
            [Extension(dotted(Path(source)), [source]) for source in sources],
            build_dir=str(C_FILES),
            compiler_directives=DIRECTIVES,
            nthreads=self.parallel,
            shared_utility_qualified_name=RUNTIME,
        )
        c_files = {module.name: module.sources[0] for module in translated}
        for module in self.extensions:
            # Object files are named after C files, so each build needs a copy of its own.
            c_file = c_files[dotted(Path(module.sources[0]))]
            module.sources = [str(shutil.copy2(c_file, C_FILES / f"{module.name}.c"))]
        super().build_extensions()


if __name__ == "__main__":  # Cython's worker processes may import this file
    plain = sorted([*Path("fastsvm").glob("*.pyx"), *ENGINE.glob("*.pyx")])
    setup(
        ext_modules=[
            extension(RUNTIME, ENGINE / "runtime.c"),
            *(extension(dotted(source), source) for source in plain),
            *(
                each
                for source in sorted(ENGINE.glob("loops/*.pyx"))
                for each in loop_builds(source)
            ),
        ],
        cmdclass={"build_ext": BuildExtensions},
        options={
            "bdist_wheel": {"py_limited_api": "cp311"},
            "build_ext": {"parallel": os.cpu_count()},
        },
    )
