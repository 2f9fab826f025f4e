# Each target first installs what it needs, and says so.
BUILD ?= build
VENV ?= .venv
PYTHON ?= python3
python := $(abspath $(VENV))/bin/python
export PYTHONPATH := $(abspath $(BUILD))/python

.PHONY: run test bench test-avx512 lint format clean

# Builds the command alone, with no Python, and runs its built-in workloads.
run:
	@tools/setup.sh run
	cmake -B $(BUILD) -G Ninja -DTILEWRIGHT_CLI=ON
	cmake --build $(BUILD) --target tilewright_cli
	$(BUILD)/tilewright bench $(ARGS)

test: all-test
	ctest --test-dir $(BUILD) --output-on-failure -j 2
	$(python) -m pytest -q -n 2 --dist loadfile
	$(MAKE) lint

# Compares with the peers. With no ARGS it runs the README's cases and draws its chart.
bench: all-bench
	cmake --build $(BUILD) --target _interfaces
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE \
	  $(python) bench/run.py $(or $(ARGS),--headline --chart docs/speedups.svg)

# Runs the C++ tests of the AVX-512 kernels under emulation, for CPUs that lack it.
test-avx512: all-test
	for module in matmul attention conv fft bigint; do \
	  tools/emulate_avx512.sh $(BUILD)/tests/test_$$module --gtest_brief=1 \
	    --gtest_filter='*avx512*:-*Large*' || exit; done

cxx_files = $(shell git ls-files '*.cpp' '*.hpp' '*.c' '*.h')

lint:
	clang-format --dry-run -Werror $(cxx_files)
	$(python) -m ruff format --check
	$(python) -m ruff check
	$(python) -m mypy
	$(python) tools/run_clang_tidy.py $(BUILD)

format:
	clang-format -i $(cxx_files)
	$(python) -m ruff format

clean:
	rm -rf $(BUILD)

# Builds everything, with the Python packages of one dependency group.
all-%:
	@tools/setup.sh $*
	@echo "Installing the Python packages of the group '$*' (see pyproject.toml) into $(VENV)"
	test -x $(VENV)/bin/uv || { $(PYTHON) -m venv $(VENV) && $(python) -m pip install -q uv; }
	$(VENV)/bin/uv pip install -q --python $(python) --group $*
	cmake -B $(BUILD) -G Ninja -DTILEWRIGHT_CLI=ON -DTILEWRIGHT_PYTHON=ON -DTILEWRIGHT_TESTS=ON \
	  -DTILEWRIGHT_MPI=$(if $(filter test,$*),ON,OFF) -DPython_EXECUTABLE=$(python) \
	  -DCMAKE_CXX_COMPILER_LAUNCHER=$$(command -v ccache) $(CMAKE_ARGS)
	cmake --build $(BUILD)
