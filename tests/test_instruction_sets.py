"""The tests of the compiled loops, and the contract, pass on each instruction set."""

from pathlib import Path

import pytest

from fastsvm._core import INSTRUCTION_SET, INSTRUCTION_SETS
from tests.helpers import run_python

SUBJECTS = ("loops", "optimality", "prediction", "linear", "input", "contract", "contract_input")


@pytest.mark.parametrize("name", sorted(set(INSTRUCTION_SETS) - {INSTRUCTION_SET}))
def test_other_instruction_sets(name):
    files = [str(Path(__file__).with_name(f"test_{subject}.py")) for subject in SUBJECTS]
    code = (
        f"import pytest, fastsvm._core as core; assert core.INSTRUCTION_SET == {name!r}\n"
        f"raise SystemExit(pytest.main({['-qx', '-p', 'no:cacheprovider', *files]}))"
    )
    result = run_python(code, FASTSVM_SIMD=name)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr


def test_unknown_instruction_set_is_refused():
    result = run_python("from fastsvm import SVC", FASTSVM_SIMD="mmx")
    assert "supports only baseline" in result.stderr
