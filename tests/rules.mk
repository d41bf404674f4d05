# The tests, the fuzzers and the benchmarks. docs/architecture.md says what each target does.

.PHONY: gpu-deps slurm-deps browser-deps install-deps fuzz-deps version-deps test test-slow \
	test-gpu test-memory test-slurm test-browser test-install test-hardware test-versions \
	test-plugins test-differential test-pytorch test-native soak fuzz fuzz-replay fuzz-corpus bench \
	bench-explain bench-known

SLURM_PACKAGES := slurmctld slurmd slurm-client munge iproute2
GPU_PACKAGES := libamdhip64-dev rocm-device-libs libhsa-runtime-dev libdrm-dev
BROWSER_PACKAGES := chromium chromium-driver python3-selenium
INSTALL_PACKAGES := patchelf python3-yaml
FUZZ_PACKAGES := clang libclang-rt-dev
HIP6 := $(BUILD)/hip6
HIP7 := $(BUILD)/hip7

pytest_on = OUTLAST=$(abspath $(1)) PROGRAMS=$(abspath $(PROGRAMS)) \
	TROUBLE=$(abspath $(TROUBLE)) $(PYTHON) -m pytest -c tests/pytest.ini
PYTEST = $(call pytest_on,$(OUTLAST))

PROGRAMS := $(BUILD)/programs
CATCH3 := $(BUILD)/catch3
# The program for Catch2 3 is built only after `make version-deps`, and its tests skip until then.
NATIVE := $(addprefix $(PROGRAMS)/,kernels_test many_test many_test_static many_test_old_abi \
	catch2_test $(if $(wildcard $(CATCH3)),catch3_test))
TROUBLE := $(BUILD)/trouble.so
MOCK := $(BUILD)/mock/driver.so
WITH_MOCK := MOCK_DRIVER=$(abspath $(MOCK)) HIP6=$(abspath $(HIP6)) HIP7=$(abspath $(HIP7))

TEST_CXX = mkdir -p $(@D) && $(CXX) -Wall -Wextra -Werror -pthread -o $@ $<
GOOGLETEST := /usr/src/googletest/googletest

$(PROGRAMS)/kernels_test: tests/data/kernels_test.cc
	$(TEST_CXX) -g -lgtest

$(PROGRAMS)/many_test.o: tests/data/many_test.cc
	$(TEST_CXX) -c

$(PROGRAMS)/many_test: $(PROGRAMS)/many_test.o
	$(TEST_CXX) -lgtest

# Nothing can be preloaded into this program. The linker warns of GoogleTest's getaddrinfo.
$(PROGRAMS)/many_test_static: $(PROGRAMS)/many_test.o
	$(TEST_CXX) -static -lgtest -Wl,--no-warnings

# Its std::string is not the one that the preloaded library knows.
$(PROGRAMS)/many_test_old_abi: tests/data/many_test.cc
	$(TEST_CXX) -D_GLIBCXX_USE_CXX11_ABI=0 -I$(GOOGLETEST) $(GOOGLETEST)/src/gtest-all.cc

$(PROGRAMS)/catch2_test: tests/data/catch_test.cc
	$(TEST_CXX)

$(PROGRAMS)/catch3_test: tests/data/catch_test.cc
	$(TEST_CXX) -DVERSION_3 -isystem $(CATCH3)/include -L$(CATCH3)/lib -lCatch2 \
	  -Wl,-rpath,$(abspath $(CATCH3))/lib

$(CATCH3):
	micromamba create -y -q -p $(abspath $@) -c conda-forge catch2=3.8

.PHONY: programs
programs: $(NATIVE)

$(TROUBLE): tests/data/trouble.c
	@mkdir -p $(@D)
	$(CC) -std=c11 -D_GNU_SOURCE $(MOCK_FLAGS) -shared -o $@ $<

SANITIZERS := -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
SANITIZED := $(BUILD)/sanitized

# Each keeper starts this binary again, and a PIE would have 50,000 relocations.
$(SANITIZED)/outlast: FORCE
	$(MAKE) BUILD=$(SANITIZED) CFLAGS="-O1 -g $(SANITIZERS)" \
	  LDFLAGS="-no-pie -static-libasan -static-libubsan"

# SANITIZE=1 puts the binary under ASan and UBSan.
TESTED := $(if $(SANITIZE),$(SANITIZED)/outlast,$(OUTLAST))
REPORTS = $(abspath $(SANITIZED))/report-$(@F)

# Runs pytest on that binary, with the arguments $(1) and the variables $(2). A sanitizer's report
# goes to a file, so it is found even where a test expects its process to fail. Keepers and probes
# leave by _exit, and LeakSanitizer cannot work under strace. ASan only warns, of the stacks of HIP's
# threads. It must leave the core limit alone, since that decides how a fault ends on HIP 7.
define run_tests
rm -f $(REPORTS).*; \
$(if $(SANITIZE),export ASAN_OPTIONS=log_path=$(REPORTS):detect_leaks=0:quarantine_size_mb=32:disable_coredump=0 \
  UBSAN_OPTIONS=log_path=$(REPORTS):print_stacktrace=1;) \
$(WITH_MOCK) $(2) $(call pytest_on,$(TESTED)) $(1) $(ARGS); status=$$?; \
! grep -hs -A 60 -e ERROR: -e 'runtime error' $(REPORTS).* && exit $$status
endef

# MARKS chooses among the tests, and GPU=1 adds those on mock GPUs.
MARKS ?= not slow

test: $(TESTED) $(NATIVE) $(TROUBLE) $(if $(GPU),$(MOCK))
	$(call run_tests,tests $(if $(GPU),tests/gpu) -n 3 -m "$(MARKS)")

test-slow: $(OUTLAST) $(NATIVE) $(TROUBLE)
	$(PYTEST) tests -n 3 -m slow

# The limits that these set are too low for the sanitizers.
test-memory: $(OUTLAST)
	$(PYTEST) tests -m "memory and not cold"

gpu-deps: deps
	$(call install_missing,$(GPU_PACKAGES))
	@[ -e $(HIP6)/lib/libamdhip64.so.6 ] || \
	  micromamba create -y -q -p $(abspath $(HIP6)) -c conda-forge hip-runtime-amd=6.3
	@[ -d $(HIP7)/usr ] || tests/gpu/unpack-hip7.sh $(abspath $(HIP7)) || \
	  echo "Debian experimental has no HIP 7 to be had now, so the tests that need it will skip"

MOCK_SOURCES := $(wildcard tests/gpu/mock/*.c)
MOCK_LANGUAGE := -std=c11 -D_GNU_SOURCE -isystem $(BUILD)/mock
MOCK_FLAGS := -Wall -Wextra -Werror -O2 -g -fPIC -U_FORTIFY_SOURCE

# linux/kfd_ioctl.h looks for libdrm's headers under another name.
$(BUILD)/mock/drm:
	@mkdir -p $(@D)
	ln -sfn /usr/include/libdrm $@

$(MOCK): $(wildcard tests/gpu/mock/*) kernels/probe.hip | $(BUILD)/mock/drm
	$(CXX) -Ikernels $(MOCK_FLAGS) -fno-exceptions -c -o $(@D)/kernels.o \
	  tests/gpu/mock/kernels.cc
	$(CC) $(MOCK_LANGUAGE) $(MOCK_FLAGS) -shared -pthread -o $@ $(MOCK_SOURCES) $(@D)/kernels.o

test-gpu: $(OUTLAST) $(MOCK) $(NATIVE)
	$(WITH_MOCK) $(PYTEST) tests/gpu -n 3

# The run folder is on a small disk of its own, which fills. SEED repeats an earlier soak's suite.
soak: $(OUTLAST) $(MOCK)
	unshare --map-root-user --mount env $(WITH_MOCK) \
	  $(PYTEST) tests/gpu/soak/soak.py -s $(ARGS)

slurm-deps: gpu-deps
	$(call install_missing,$(SLURM_PACKAGES))

# In a network namespace of its own, so that the cluster is out of everybody else's reach.
test-slurm: $(OUTLAST) $(MOCK) $(TROUBLE) $(PROGRAMS)/catch2_test
	unshare --net env MOCK_DRIVER=$(abspath $(MOCK)) $(PYTEST) tests/slurm $(ARGS)

browser-deps: deps
	$(call install_missing,$(BROWSER_PACKAGES))

test-browser: $(OUTLAST)
	$(PYTEST) tests/browser

OLD_GLIBC := $(BUILD)/glibc-2.34

install-deps: lint-deps
	$(call install_missing,$(INSTALL_PACKAGES))
	@[ -d $(OLD_GLIBC) ] || \
	  micromamba create -y -q -p $(abspath $(OLD_GLIBC)) -c conda-forge sysroot_linux-64=2.34

test-install: dist
	DIST=$(abspath $(DIST)) OLD_GLIBC=$(abspath $(OLD_GLIBC)) LINT_TOOLS=$(abspath $(LINT_TOOLS)) \
	  $(PYTEST) tests/install $(ARGS)

test-hardware: $(OUTLAST)
	$(PYTEST) tests/real/hardware.py -s

# PYTHON-PYTEST: the oldest that are supported, and two later pairs.
VERSIONS := 3.9-7.0 3.12-8.4 3.13-9.2

VERSION_PYTHON = $(abspath $(BUILD))/versions/$(1)/bin/python
PIP_INSTALL := install -q --root-user-action=ignore

$(BUILD)/versions/%/installed: tests/rules.mk
	[ -x $(call VERSION_PYTHON,$*) ] || micromamba create -y -q -p $(abspath $(@D)) -c conda-forge \
	  pip python=$(firstword $(subst -, ,$*))
	$(call VERSION_PYTHON,$*) -m pip $(PIP_INSTALL) pytest-xdist pytest-rerunfailures \
	  'pytest==$(lastword $(subst -, ,$*)).*'
	touch $@

# Nearly all of the tests' time goes into starting pytest. That is a fifth faster with pytest 7.4 and
# few packages than with the distribution's, so CI gives `lean` as TESTED_PYTHON.
PIP_lean := 'pytest==7.4.*'
# pytest-forked needs pytest 8. Three of these plugins claim the marker `flaky`, so they stay apart
# from the tests that load whatever is installed.
PIP_plugins := 'pytest==8.4.*' pytest-cov pytest-split pytest-order pytest-dependency pytest-randomly \
	pytest-forked pytest-retry flaky pytest-timeout pytest-reportlog unittest-xml-reporting \
	pytest-json-report
VENVS := $(BUILD)/versions/lean/installed $(BUILD)/versions/plugins/installed

$(VENVS): $(BUILD)/versions/%/installed: $(BUILD)/versions/3.12-8.4/installed
	$(PYTHON) -m venv --without-pip $(@D)
	$(call VERSION_PYTHON,3.12-8.4) -m pip --python $(call VERSION_PYTHON,$*) $(PIP_INSTALL) \
	  pytest-xdist pytest-rerunfailures $(PIP_$*)
	touch $@

version-deps: $(VERSIONS:%=$(BUILD)/versions/%/installed) $(VENVS) $(CATCH3)

# The middle pair starts its workers cold, so that each test meets every version and both ways.
WAY := not cold
test-version/3.12-8.4: WAY := (cold or not both_ways)

test-versions: $(VERSIONS:%=test-version/%)

test-version/%: $(TESTED) $(BUILD)/versions/%/installed
	$(call run_tests,tests -n 3 -m "agent and $(WAY)",TESTED_PYTHON=$(call VERSION_PYTHON,$*))

test-plugins: $(OUTLAST) $(BUILD)/versions/plugins/installed
	TESTED_PYTHON=$(call VERSION_PYTHON,plugins) $(PYTEST) tests/plugins -n 2

# SUITES generated suites from the seed FIRST on, each beside plain pytest 7 and 9.
FIRST ?= 0
SUITES ?= 12

test-differential: $(OUTLAST) version-deps
	PYTHONS="$(call VERSION_PYTHON,3.9-7.0) $(call VERSION_PYTHON,3.13-9.2)" FIRST=$(FIRST) \
	  SUITES=$(SUITES) $(PYTEST) tests/differential -n 2 $(ARGS)

test-pytorch: $(OUTLAST)
	@[ -d "$(PYTORCH)/test/inductor" ] && [ -x "$(PYTORCH_PYTHON)" ] || \
	  { echo "usage: make test-pytorch PYTORCH=CHECKOUT PYTORCH_PYTHON=INTERPRETER" >&2; exit 2; }
	PYTORCH=$(abspath $(PYTORCH)) PYTORCH_PYTHON=$(abspath $(PYTORCH_PYTHON)) \
	  REFERENCES=$(abspath $(BUILD))/pytorch $(PYTEST) tests/real/pytorch.py -s $(ARGS)

GOOGLETEST_BUILD ?= $(BUILD)/googletest
ROCM_TESTS ?= $(BUILD)/rocm-tests

$(GOOGLETEST_BUILD):
	cmake -S $(GOOGLETEST)/.. -B $@ -Dgtest_build_tests=ON -DBUILD_GMOCK=OFF
	cmake --build $@ -j "$$(nproc)"

$(ROCM_TESTS):
	tests/gpu/unpack-hip7.sh $(abspath $@) librocfft0-tests librocblas5-tests

test-native: $(OUTLAST) $(MOCK) | $(GOOGLETEST_BUILD) $(ROCM_TESTS)
	$(call install_missing,libtorch-test)
	GOOGLETEST_BUILD=$(abspath $(GOOGLETEST_BUILD)) ROCM_TESTS=$(abspath $(ROCM_TESTS)) $(WITH_MOCK) \
	  $(PYTEST) tests/real/native.py -s $(ARGS)

FUZZ_SECONDS ?= 10
FUZZERS := $(wildcard tests/fuzz/*.c)
FUZZ_FLAGS := -O1 -g $(SANITIZERS)
FUZZED := $(patsubst %.c,$(BUILD)/fuzz/%.o,$(filter-out src/main.c,$(SOURCES)))
FUZZ_LUA := $(shell sed -n 's/^targets\.\([a-z]*\) = {$$/\1/p' tests/fuzz/targets.lua)
FUZZ ?= scanner sources kernel reports causes $(FUZZ_LUA)

fuzz-deps: deps
	$(call install_missing,$(FUZZ_PACKAGES))

# stb_ds indexes past the declared end of a block of strings, by design.
$(BUILD)/fuzz/src/base/memory.o: FUZZ_FLAGS += -fno-sanitize=array-bounds
$(BUILD)/fuzz/src/base/embedded.o: $(BUILD)/embedded.inc $(EMBEDDED) $(PRELOAD)
$(BUILD)/fuzz/kernel-fuzzer: LIBRARIES += -Wl,--wrap=file_read,--wrap=procfs_entries

$(FUZZED): $(BUILD)/fuzz/%.o: %.c $(wildcard src/*/*.h)
	@mkdir -p $(@D)
	clang $(LANGUAGE) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -c -o $@ $<

$(BUILD)/fuzz/%-fuzzer: tests/fuzz/%.c $(FUZZED)
	clang $(LANGUAGE) $(FUZZ_FLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBRARIES)

FUZZER_BINARIES := $(FUZZERS:tests/fuzz/%.c=$(BUILD)/fuzz/%-fuzzer)
FUZZER = FUZZ_TARGET=$* $(BUILD)/fuzz/$(if $(filter $*,$(FUZZ_LUA)),lua-fuzzer -detect_leaks=0,$*-fuzzer) \
	-verbosity=0 -max_len=$(if $(filter journal,$*),16000,1500) -timeout=60 -close_fd_mask=3 \
	-artifact_prefix=$(BUILD)/fuzz/$*.
CORPUS := $(PYTHON) tests/fuzz/corpus.py

# At random. What is found is left in the build folder, beside a corpus that grows from run to run.
fuzz: $(FUZZ:%=fuzz/%)

fuzz/%: $(FUZZER_BINARIES)
	$(CORPUS) unpack $* $(BUILD)/$@.corpus
	$(FUZZER) -max_total_time=$(FUZZ_SECONDS) -print_final_stats=1 $(BUILD)/$@.corpus

# The same inputs every time: the saved corpus, and seeded changes to it.
fuzz-replay: $(FUZZ:%=fuzz-replay/%)

fuzz-replay/%: $(FUZZER_BINARIES)
	@rm -rf $(BUILD)/$@ && $(CORPUS) mutate $* $(BUILD)/$@
	@$(FUZZER) -runs=0 -seed=1 $(BUILD)/$@ 2> $(BUILD)/$@.log || { cat $(BUILD)/$@.log; exit 1; }

# Saves the least of what `make fuzz` has found that reaches the same code.
fuzz-corpus: $(FUZZ:%=fuzz-corpus/%)

fuzz-corpus/%: $(FUZZER_BINARIES)
	@rm -rf $(BUILD)/$@ && mkdir -p $(BUILD)/$@
	$(FUZZER) -merge=1 $(BUILD)/$@ $(BUILD)/fuzz/$*.corpus 2> $(BUILD)/$@.log
	$(CORPUS) save $* $(BUILD)/$@

.SECONDARY: $(FUZZER_BINARIES)

BENCH_PYTHON := $(abspath $(BUILD))/bench/bin/python
BENCH_PACKAGES := duckdb pytest pytest-xdist pytest-timeout pytest-rerunfailures expecttest

$(BUILD)/bench/bin/pytest: | deps
	$(call install_missing,python3-venv)
	$(PYTHON) -m venv $(BUILD)/bench
	$(BENCH_PYTHON) -m pip install -q $(BENCH_PACKAGES)

# ONLY names some of the benchmarks. A missed target fails it, once all have run.
bench: $(OUTLAST) $(NATIVE) $(MOCK) $(TROUBLE) $(BUILD)/bench/bin/pytest
	@status=0; for script in starts cases scale gpus disk merge history builds causes reports bundle; do \
	  OUTLAST=$(abspath $(OUTLAST)) MOCK_DRIVER=$(abspath $(MOCK)) PYTHONPATH=tests:tests/gpu \
	  TROUBLE=$(abspath $(TROUBLE)) PROGRAMS=$(abspath $(PROGRAMS)) \
	  GTEST_PARALLEL=$(abspath $(GTEST_PARALLEL)) PYTORCH=$(abspath $(PYTORCH)) \
	  PYTORCH_PYTHON=$(abspath $(PYTORCH_PYTHON)) \
	  RUN_TESTS=$(abspath $(RUN_TESTS)) $(BENCH_PYTHON) tests/bench/$$script.py $(ONLY) || status=1; \
	done; exit $$status

$(PROGRAMS)/planted_test: tests/data/planted_test.cc
	$(TEST_CXX) -g -rdynamic -lgtest -ldl

# SEED changes the suites and the random draws. ONLY names some of the faults, kinds or runs.
bench-explain: $(OUTLAST) $(MOCK) $(PROGRAMS)/planted_test
	$(WITH_MOCK) PYTORCH=$(abspath $(PYTORCH)) PYTORCH_PYTHON=$(abspath $(PYTORCH_PYTHON)) \
	  SEED=$(SEED) ONLY="$(ONLY)" $(PYTEST) tests/planted/explain.py -s $(ARGS)

bench-known: $(OUTLAST)
	$(WITH_MOCK) SEED=$(SEED) $(PYTEST) tests/planted/known.py -s $(ARGS)

# In one call, since each asks the mirrors for their lists.
.PHONY: all-deps
all-deps:
	$(call install_missing,$(PACKAGES) $(GPU_PACKAGES) $(SLURM_PACKAGES) $(BROWSER_PACKAGES) \
	  $(FUZZ_PACKAGES) $(INSTALL_PACKAGES) $(LINT_PACKAGES))
