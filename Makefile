# Every target sets up what it needs in .venv, and recompiles whatever has changed.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SOURCES := $(shell find fastsvm -name '*.pyx' -o -name '*.pxd' -o -name '*.pxi' -o -name '*.h')

# Prints the package's own requirements, and those of the extras named after it.
REQUIREMENTS := $(PYTHON) -c 'import sys, tomllib; \
    project = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
    extras = [project["optional-dependencies"][name] for name in sys.argv[1:]]; \
    print(*sum(extras, project["dependencies"]), sep="\n")'
INSTALL := -m pip install --quiet --disable-pip-version-check
PYTEST := -m pytest --numprocesses auto --dist worksteal
TREE := bench docs examples fastsvm tests LICENSE README.md pyproject.toml setup.py

.PHONY: demo test test-oldest sanitize lint bench bench-loops build wheel clean

demo: build
	$(BIN)/python -m fastsvm demo

test: build $(VENV)/with-test
	$(BIN)/python $(PYTEST) $(ARGS)

# scikit-learn 1.6 makes calls that pytest now deprecates.
test-oldest: build build/oldest/ready
	build/oldest/bin/python $(PYTEST) -W ignore::pytest.PytestDeprecationWarning $(ARGS)

# AddressSanitizer and bounds checks, in a copy of the tree. This needs GCC. Python frees little
# at exit, so leaks are left to tests/test_memory.py. C++ libraries need libstdc++ loaded early.
sanitize: $(VENV)/with-build $(VENV)/with-test
	mkdir -p build/sanitize
	cd build/sanitize && rm -rf $(TREE)
	tar -c --exclude='*.so' --exclude=__pycache__ $(TREE) | tar -x -C build/sanitize
	cd build/sanitize && FASTSVM_CHECKED=1 CFLAGS='-fsanitize=address -fno-omit-frame-pointer' \
	    $(abspath $(BIN))/python setup.py --quiet build_ext --inplace
	cd build/sanitize && PYTHONMALLOC=malloc \
	    LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) libstdc++.so.6" \
	    ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:verify_asan_link_order=0 \
	    $(abspath $(BIN))/python $(PYTEST) --capture=sys $(ARGS)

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

wheel: $(VENV)/with-wheel
	rm -rf dist *.egg-info
	$(BIN)/python -m build
	PATH="$(abspath $(BIN)):$$PATH" auditwheel repair --strip --wheel-dir dist dist/*-linux_*.whl
	rm dist/*-linux_*.whl

clean:
	rm -rf build dist *.egg-info
	find fastsvm -name '*.so' -delete

build/in-place: $(SOURCES) setup.py $(VENV)/with-build
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

.PRECIOUS: $(VENV)/with-%
$(VENV)/with-%: pyproject.toml | $(BIN)/python
	$(REQUIREMENTS) $* > $@.txt
	$(BIN)/python $(INSTALL) -r $@.txt
	touch $@

# Every lower bound becomes a pin. Not all of those releases have wheels after Python 3.11.
# Later releases of pyparsing warn under matplotlib 3.8.
build/oldest/ready: pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	$(REQUIREMENTS) dask plot tables test | sed 's/>=/==/' > $@.txt
	$(@D)/bin/python $(INSTALL) -r $@.txt 'pyparsing<3.3'
	touch $@
