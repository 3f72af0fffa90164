# Every target sets up what it needs, in a virtual environment of the project's own.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
FREE := build/free-threaded
CONDA ?= micromamba
C_SOURCES := $(shell find src tests -name '*.[ch]')

.PHONY: demo test free-threaded sanitize lint format build docs dist pillow-simd clean

demo: build
	$(BIN)/fastload demo $(if $(DATA),"$$DATA")

test: build
	$(BIN)/python -m pytest

# The thread tests on a CPython without the GIL. CFLAGS replaces that Python's own, which ask for
# slow link-time optimisation.
free-threaded: $(FREE)/installed
	CFLAGS=-DNDEBUG $(FREE)/env/bin/python setup.py --quiet build --build-base $(FREE) --build-lib $(FREE)/lib
	PYTHONPATH=$(abspath $(FREE)/lib) $(FREE)/env/bin/pytest --noconftest -p no:cacheprovider \
		tests/test_free_threading.py tests/test_reference.py 'tests/test_fuzz.py::test_a_short_round[threads]'

# It has no torch, whose wheels take gigabytes.
$(FREE)/installed:
	rm -rf $(FREE)
	$(CONDA) create --quiet --yes --prefix $(abspath $(FREE)/env) --override-channels \
		--channel conda-forge python-freethreading 'python>=3.14.7,<3.15' pip
	$(FREE)/env/bin/python -m pip install --quiet --only-binary :all: 'Cython>=3.3,<=3.3.2' \
		'setuptools>=77' 'numpy<=2.6.0' 'pillow<=13.1.0' 'pytest<=9.2.0' pytest-timeout tifffile tqdm
	touch $@

# The core under the address and undefined-behaviour sanitizers, then under the thread one.
sanitize: build
	$(BIN)/python tests/fuzz/sanitize.py address,undefined
	$(BIN)/python tests/fuzz/sanitize.py thread threads

lint: build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(C_SOURCES)

format: $(VENV)/installed
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	$(BIN)/clang-format -i $(C_SOURCES)

build: $(VENV)/installed
	@$(MAKE) --silent $(VENV)/built

$(VENV)/built: setup.py $(shell find src -type f)
	$(BIN)/python setup.py --quiet build_ext --inplace --force
	touch $@

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --editable '.[dev]'
	touch $@ $(VENV)/built

docs: build
	$(BIN)/mkdocs build --strict --quiet

# An sdist, and from it a wheel for this Linux and Python that bundles its libraries.
dist: $(VENV)/installed
	$(BIN)/pip install --quiet build auditwheel patchelf
	packaging/licences.sh
	rm -rf dist
	$(BIN)/python -m build
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/auditwheel repair --wheel-dir dist dist/*-linux_*.whl
	rm dist/*-linux_*.whl LICENSE-*

# For benchmarks/compare.py. It gets a folder of its own, since it would overwrite Pillow.
pillow-simd: $(VENV)/installed
	CC="cc -mavx2" $(BIN)/pip install --no-deps --upgrade --target build/pillow-simd pillow-simd

clean:
	rm -rf build dist out fastload/*.so $(VENV)/built
