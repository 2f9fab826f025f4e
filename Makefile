# Each target first installs what it needs, and says so. docs/building.md describes them.
BUILD ?= build
VENV ?= .venv
PYTHON ?= python3
SANITIZE_ISA ?= portable
python := $(abspath $(VENV))/bin/python
export PYTHONPATH := $(abspath $(BUILD))/python
# Lets the builds beside $(BUILD) take from the compiler cache what they have in common with it.
export CCACHE_BASEDIR := $(CURDIR)

configure = cmake -G Ninja -DCMAKE_UNITY_BUILD=ON --log-level=WARNING \
  -DCMAKE_CXX_COMPILER_LAUNCHER=$$(command -v ccache) $(CMAKE_ARGS)
ctest = ctest --output-on-failure --no-tests=error -j $$(nproc) --test-dir

.PHONY: run test test-cpp test-python bench package lint format clean command
.PHONY: test-asan test-tsan test-clang test-old-cpus test-aarch64 test-avx512 test-install

# Builds the command alone, with no Python, and runs its built-in workloads.
run: command
	$(BUILD)/tilewright bench $(ARGS)

# Two stages at a time, since each leaves a core idle now and then.
test: all-test
	$(MAKE) -j 2 --output-sync --no-print-directory test-python lint test-cpp test-asan test-tsan

test-cpp:
	$(ctest) $(BUILD)

test-python:
	MAKEFLAGS= $(python) -m pytest -q -n 2 --dist loadfile

# Compares with the peers. With no ARGS it runs the README's cases and draws its chart.
bench: all-bench
	cmake --build $(BUILD) --target _interfaces
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE \
	  $(python) bench/run.py $(or $(ARGS),--headline --chart docs/speedups.svg)

package: command
	cmake --build $(BUILD)
	cd $(BUILD) && cpack -G 'TGZ;DEB'

# $(call test_variant,NAME,CMAKE OPTIONS,TESTS TO SKIP) runs the C++ tests in a build of their own.
define test_variant
	$(configure) -B $(BUILD)-$(1) -DTILEWRIGHT_TESTS=ON $(2)
	cmake --build $(BUILD)-$(1)
	GTEST_FILTER='-$(3)' $(ctest) $(BUILD)-$(1)
endef

sanitize = -DTILEWRIGHT_SANITIZE_ISA=$(SANITIZE_ISA) -DTILEWRIGHT_SANITIZE
asan = $(sanitize)=address,undefined
export ASAN_OPTIONS := allocator_may_return_null=1
export UBSAN_OPTIONS := print_stacktrace=1
export TSAN_OPTIONS := allocator_may_return_null=1:halt_on_error=1

# ASan itself cannot live under the limit that one MPI test sets.
test-asan: setup-test
	$(call test_variant,asan,$(asan),*Large*:*CannotAllocate*)

# TSan cannot start threads in the child of a fork. The other tests that it skips use one thread.
test-tsan: setup-test
	$(call test_variant,tsan,$(sanitize)=thread,*Large*:*Fork*:BadCalls*:WildPlans*:Allocation*:Memory*:Npu*)

test-clang: setup-ports
	$(call test_variant,clang,-DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++)

modules = matmul attention conv fft bigint

# The ordinary build, on a CPU with only SSE2 and on one with no more than AVX2.
test-old-cpus: setup-ports all-test
	for cpu in qemu64 Haswell; do for module in $(modules) hosts; do \
	  TILEWRIGHT_TEST_READABLE_GUARDS=1 qemu-x86_64 -cpu $$cpu,check=off \
	    $(BUILD)/tests/test_$$module --gtest_brief=1 --gtest_filter='-*Large*:*Fork*' || exit; done; done

aarch64 = --toolchain $(CURDIR)/cmake/aarch64-linux-gnu.cmake
googletest = $(abspath $(BUILD))-aarch64/googletest

test-aarch64: setup-ports
	$(configure) $(aarch64) -S /usr/src/googletest -B $(googletest) -DBUILD_GMOCK=OFF \
	  -DCMAKE_INSTALL_PREFIX=$(googletest)/installed -DCMAKE_INSTALL_MESSAGE=NEVER
	cmake --build $(googletest) --target install
	$(call test_variant,aarch64,$(aarch64) -DGTest_ROOT=$(googletest)/installed,*Large*:*Fork*)

# Runs the C++ tests of the AVX-512 kernels under emulation, for CPUs that lack it.
test-avx512: all-test
	for module in $(modules); do \
	  tools/emulate_avx512.sh $(BUILD)/tests/test_$$module --gtest_brief=1 \
	    --gtest_filter='*avx512*:-*Large*' || exit; done

# Every way to install, with those that `make test` leaves out.
test-install: all-test
	$(python) -m pytest -q -m '' tests/python/test_install.py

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
	rm -rf $(BUILD) $(addprefix $(BUILD)-,asan tsan clang aarch64)

setup-%:
	@tools/setup.sh $*

command: setup-run
	$(configure) -B $(BUILD) -DTILEWRIGHT_CLI=ON
	cmake --build $(BUILD) --target tilewright_cli

# Builds everything, with the Python packages of one dependency group.
all-%:
	@tools/setup.sh $*
	@echo "Installing the Python packages of the group '$*' (see pyproject.toml) into $(VENV)"
	test -x $(VENV)/bin/uv || { $(PYTHON) -m venv $(VENV) && $(python) -m pip install -q uv; }
	$(VENV)/bin/uv pip install -q --python $(python) --group $*
	$(configure) -B $(BUILD) -DTILEWRIGHT_CLI=ON -DTILEWRIGHT_PYTHON=ON -DTILEWRIGHT_TESTS=ON \
	  -DTILEWRIGHT_MPI=$(if $(filter test,$*),ON,OFF) -DPython_EXECUTABLE=$(python)
	cmake --build $(BUILD)
