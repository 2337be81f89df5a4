# Every target sets up what it needs in .venv, and recompiles whatever has changed.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SOURCES := $(shell find fastsvm -name '*.pyx' -o -name '*.pxd' -o -name '*.pxi' -o -name '*.h')

.PHONY: demo test lint bench bench-loops build wheel clean

demo: build
	$(BIN)/python -m fastsvm demo

test: build $(VENV)/with-test
	$(BIN)/python -m pytest $(ARGS)

lint: $(VENV)/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(abspath $(BIN)):$$PATH" cython-lint $(filter-out %.h,$(SOURCES))
	$(BIN)/mypy

bench: build $(VENV)/with-bench
	$(BIN)/python -m bench.race $(ARGS)

bench-loops: build $(VENV)/with-test
	$(BIN)/python -m pytest bench $(ARGS)

build: build/in-place

wheel: $(VENV)/with-build
	rm -rf dist
	$(BIN)/python -m build

clean:
	rm -rf build dist *.egg-info
	find fastsvm -name '*.so' -delete

build/in-place: $(SOURCES) setup.py $(VENV)/with-build
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# The package's own requirements with one extra, all read from pyproject.toml.
.PRECIOUS: $(VENV)/with-%
$(VENV)/with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -c 'import tomllib; p = tomllib.load(open("$<", "rb"))["project"]; \
	    print(*p["dependencies"], *p["optional-dependencies"]["$*"], sep="\n")' > $@.txt
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -r $@.txt
	touch $@
