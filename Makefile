# `make demo` and `make test` set up all that they need. docs/internals/building.md has the rest.

VENV ?= .venv
BASE_PYTHON ?= python3
# The fuzzer's options; `python -m fuzz --help` explains them.
SEED ?= 0
MINUTES ?= 1
FEATURES ?= all
ORACLE ?= reference
FAILURES ?= 1
PASSES ?= 50000
# The versions that `make test-llvm` builds with.
LLVMS ?= 14 19
# The processors that `make wheel` builds for.
MACHINES ?= x86_64 aarch64

BIN = $(VENV)/bin
PYTHON = $(BIN)/python
TIDY = PATH="$(abspath $(BIN)):$$PATH" $(PYTHON) setup.py -q tidy
C_FILES = $(shell find csrc pyext tests fuzz tools -name '*.[ch]')

.PHONY: demo test test-full test-llvm test-install test-sanitizers test-faults test-load coverage
.PHONY: test-sanitizers-short fuzz fuzz-long fuzz-decoders plant-faults
.PHONY: bench docs lint format build wheel dev clean packages cross-packages
.NOTPARALLEL:

demo: packages $(VENV)/has-demo build
	$(PYTHON) -m examples.sharpen $(if $(IMAGE),-- "$$IMAGE")

test: cross-packages lint build
	$(PYTHON) -m mypy.stubtest --allowlist tools/stubtest_allowlist.txt halide_c._native halide_c._lang.math
	$(PYTHON) -m pytest -q -n auto --dist worksteal

test-full: test
	@tools/install_packages.sh $(BASE_PYTHON) bochs bochs-term clang
	$(TIDY) --analyze
	$(PYTHON) -m pytest -q -n auto --dist worksteal -m slow
	$(PYTHON) -m fuzz --seed $(SEED) --minutes 2 --mixed
	$(PYTHON) -m fuzz --seed $(SEED) --minutes 1 --oracle halide
	$(PYTHON) -m fuzz --seed $(SEED) --minutes 1 --oracle mistakes
	$(PYTHON) -m fuzz --seed $(SEED) --minutes 1 --oracle growth
	$(PYTHON) -m fuzz --seed $(SEED) --cases 50 --targets host-simulator,neon
	$(PYTHON) -m fuzz --seed $(SEED) --cases 50 --targets host-simulator,avx512 --features all,no-float
	$(PYTHON) -m fuzz --seed $(SEED) --cases 50 --targets host-simulator,c
	$(PYTHON) -m fuzz --seed $(SEED) --cases 40 --gpu --sanitize
	$(MAKE) test-llvm
	$(MAKE) test-install FRAMEWORKS=1

test-llvm: $(VENV)/has-test
	@tools/install_packages.sh $(BASE_PYTHON) $(LLVMS:%=llvm-%-dev)
	for version in $(LLVMS); do tools/check_llvm.sh $(PYTHON) $$version || exit; done

test-sanitizers: cross-packages $(VENV)/has-test
	tools/check_instrumented.sh $(PYTHON) address $(TESTS)
	tools/check_instrumented.sh $(PYTHON) thread

test-sanitizers-short: $(VENV)/has-test
	tools/check_instrumented.sh $(PYTHON) address tests/lower tests/autosched tests/driver tests/run tests/data

coverage: cross-packages $(VENV)/has-test
	tools/check_instrumented.sh $(PYTHON) coverage

test-faults: $(VENV)/has-test build
	$(PYTHON) -m pytest -q -n auto -m "slow or not slow" tests/faults

test-load: $(VENV)/has-test build
	cache=$$(mktemp -d) && trap 'rm -rf "$$cache"' EXIT && \
	    HALIDE_C_CACHE=$$cache PYTHONPATH=. $(PYTHON) tests/faults/load.py 600 10000 1000000

test-install: wheel $(VENV)/is-ready
	tools/check_install.sh $(PYTHON) dist $(CHECKS)

bench: $(VENV)/has-bench build
	$(PYTHON) -m benchmarks $(ARGS)

docs: $(VENV)/has-docs
	$(PYTHON) -m mkdocs build

fuzz: $(VENV)/has-test build
	$(PYTHON) -m fuzz --seed $(SEED) --minutes $(MINUTES) \
	    --features $(FEATURES) --oracle $(ORACLE) --failures $(FAILURES)

fuzz-long: $(VENV)/has-test build
	$(PYTHON) -m fuzz --mixed --seed $(SEED) --passes $(PASSES) --minutes inf

fuzz-decoders: $(VENV)/has-test build
	@tools/install_packages.sh $(BASE_PYTHON) clang libclang-rt-dev
	tools/fuzz_decoders.sh $(PYTHON) $(MINUTES)

plant-faults: $(VENV)/has-test
	$(PYTHON) tools/plant_faults.py

lint: $(VENV)/has-test
	@echo $(BIN)/clang-format --dry-run --Werror ...
	@$(BIN)/clang-format --dry-run --Werror $(C_FILES)
	$(BIN)/ruff format --check --quiet
	$(BIN)/ruff check --quiet
	$(BIN)/mypy
	$(TIDY)

format: $(VENV)/has-test
	@$(BIN)/clang-format -i $(C_FILES)
	$(BIN)/ruff format --quiet

build: $(VENV)/has-build
	$(PYTHON) setup.py -q build_ext --inplace

wheel:
	@tools/install_packages.sh $(BASE_PYTHON) mmdebstrap debian-archive-keyring qemu-user
	rm -rf dist
	for machine in $(MACHINES); do tools/build_wheel.sh $$machine || exit; done

# For the edit loop, once another target has set things up.
dev:
	$(PYTHON) setup.py -q build_ext --inplace --quick $(if $(SANITIZE),--sanitize)

clean:
	rm -rf build dist halide_c/*.so *.egg-info

packages:
	@tools/install_packages.sh $(BASE_PYTHON)

cross-packages:
	@tools/install_packages.sh $(BASE_PYTHON) --cross

$(VENV)/is-ready:
	@tools/install_packages.sh $(BASE_PYTHON)
	test -x $(BIN)/pip || $(BASE_PYTHON) -m venv $(VENV)
	$(PYTHON) -m pip install --quiet 'pip>=25.1'
	@touch $@

# One for each of pyproject.toml's dependency groups.
$(VENV)/has-%: pyproject.toml $(VENV)/is-ready
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --group $*
	@touch $@
