"""The tests of the compiled loops, and the contract, pass on each instruction set."""

from pathlib import Path

import pytest

from fastsvm._core import INSTRUCTION_SET, INSTRUCTION_SETS
from tests.helpers import run_python

SUBJECTS = {
    "kernels": "loops optimality prediction kernel_perceptron",
    "others": "input linear online neural_network",
    "contract": "contract contract_input",
}
# These reach no code that is compiled for each instruction set.
UNAFFECTED = "DecisionTreeClassifier or every_parameter_is_checked or column_names_are_checked"


@pytest.mark.parametrize("name", sorted(set(INSTRUCTION_SETS) - {INSTRUCTION_SET}))
@pytest.mark.parametrize("group", SUBJECTS)
def test_other_instruction_sets(name, group):
    files = [str(Path(__file__).with_name(f"test_{word}.py")) for word in SUBJECTS[group].split()]
    options = ["-qx", "-p", "no:cacheprovider", "-k", f"not ({UNAFFECTED} or published_accuracy)"]
    code = (
        f"import pytest, fastsvm._core as core; assert core.INSTRUCTION_SET == {name!r}\n"
        f"raise SystemExit(pytest.main({options + files}))"
    )
    result = run_python(code, FASTSVM_SIMD=name)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr


def test_unknown_instruction_set_is_refused():
    result = run_python("from fastsvm import SVC", FASTSVM_SIMD="mmx")
    assert "supports only baseline" in result.stderr
