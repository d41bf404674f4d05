# make          builds build/outlast
# make deps     installs what is missing for building and testing (Debian, Ubuntu)
# make demo     runs a small suite that passes, fails, aborts, hangs and flakes
# make test     runs the tests; test-slow runs the longest, and the others with --start cold
# make lint     runs the formatters, linters and type checkers (after make lint-deps)
# make format   rewrites the sources as the formatters want them
# make gpu-deps test-gpu   runs the real HIP 5 and 6 on mock GPUs (needs micromamba)
# make slurm-deps test-slurm   runs campaigns on a private Slurm of two nodes (needs root)
# make browser-deps test-browser   drives the HTML report in headless Chromium
# make fuzz-deps fuzz   fuzzes the readers of sources, each for FUZZ_SECONDS
# make gpu-deps bench   times starts, a very large run, the merge and a bundle, beside other tools
# make test-hardware   runs the checks that need an AMD GPU
# make test-versions   runs the agent's tests under other Pythons and pytests (needs micromamba)
# make test-pytorch PYTORCH=CHECKOUT PYTORCH_PYTHON=INTERPRETER   compares with plain pytest

BUILD ?= build
# Not the first python3 on PATH, which may lack the distribution's pytest.
PYTHON ?= /usr/bin/python3
ARGPARSE ?= /usr/share/lua/5.*/argparse.lua
CFLAGS ?= -O2 -g

OUTLAST := $(BUILD)/outlast
SOURCES := $(wildcard src/*.c src/*/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
EMBEDDED := $(sort $(shell find lua/outlast policies -name '*.lua') \
	$(wildcard src/pytest/*.py policies/*/*.py kernels/*.hip lua/outlast/report/page/* \
	lua/outlast/bundle/*.sh lua/outlast/bundle/*.py))

LANGUAGE := -std=c11 -D_GNU_SOURCE -Isrc -I$(BUILD) -isystem /usr/include/lua5.4
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Werror
# Everything but glibc is linked in. A fully static binary could not load HIP.
LIBRARIES := -Wl,--gc-sections -Wl,-Bstatic -llua5.4 -lyajl_s -lpcre2-8 -lcsv -lutf8proc -lnettle \
	-lexpat -larchive -lzstd -lz -llzma -lbz2 -Wl,-Bdynamic -lm -Wl,--wrap=arc4random_buf

PACKAGES := build-essential liblua5.4-dev lua-argparse libyajl-dev libpcre2-dev libcsv-dev \
	libutf8proc-dev nettle-dev libstb-dev libxxhash-dev libexpat1-dev libarchive-dev libzstd-dev \
	zlib1g-dev liblzma-dev libbz2-dev python3-pytest python3-pytest-xdist \
	python3-pytest-rerunfailures python3-numpy python3-hypothesis strace libgtest-dev cmark-gfm zstd time \
	python3-scipy gh git gdb groff-base zsh fish
SLURM_PACKAGES := slurmctld slurmd slurm-client munge iproute2
GPU_PACKAGES := libamdhip64-dev rocm-device-libs libhsa-runtime-dev libdrm-dev
BROWSER_PACKAGES := chromium chromium-driver python3-selenium
FUZZ_PACKAGES := clang libclang-rt-dev
HIP6 := $(BUILD)/hip6
LINT_PACKAGES := clang-format clang-tidy lua-check flake8 mypy black
LINT_TOOLS := $(BUILD)/lint-tools

# `make deps demo` must finish installing before it starts to compile, even under -j.
ifneq ($(filter deps gpu-deps slurm-deps browser-deps fuzz-deps lint-deps,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif
.DELETE_ON_ERROR:
.PHONY: all deps gpu-deps slurm-deps browser-deps fuzz-deps lint-deps demo test test-gpu \
	test-slurm test-browser test-slow test-hardware test-versions test-pytorch bench fuzz lint \
	format clean FORCE

all: $(OUTLAST)

$(OUTLAST): $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $^ $(LIBRARIES)

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/src/base/embedded.o: $(BUILD)/embedded.inc $(EMBEDDED)

# Rewritten only when the list changes. The shell finds ARGPARSE: `deps` may just have put it there.
$(BUILD)/embedded.inc: FORCE
	@mkdir -p $(@D)
	@n=0; { for file in $(EMBEDDED); do echo "EMBED(file_$$((n += 1)), \"$$file\", \"$$file\")"; done; \
	  echo "EMBED(argparse, \"lua/argparse.lua\", \"$$(ls $(ARGPARSE) | tail -n 1)\")"; } > $@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

-include $(OBJECTS:.o=.d)

define install_missing
@missing=$$(for package in $(1); do \
  dpkg-query -W -f '$${Status}' $$package 2>/dev/null | grep -q 'ok installed' || echo $$package; done); \
if [ -n "$$missing" ]; then \
  apt="env DEBIAN_FRONTEND=noninteractive apt-get"; [ "$$(id -u)" = 0 ] || apt="sudo $$apt"; \
  $$apt update && $$apt install -y --no-install-recommends $$missing; \
fi
endef

deps:
	$(call install_missing,$(PACKAGES))

gpu-deps: deps
	$(call install_missing,$(GPU_PACKAGES))
	@[ -e $(HIP6)/lib/libamdhip64.so.6 ] || \
	  micromamba create -y -q -p $(abspath $(HIP6)) -c conda-forge hip-runtime-amd=6.3

lint-deps: gpu-deps
	$(call install_missing,$(LINT_PACKAGES))
	@[ -x $(LINT_TOOLS)/bin/lua-language-server ] || \
	  micromamba create -y -q -p $(abspath $(LINT_TOOLS)) -c conda-forge lua-language-server

# The demo's tests are meant to go wrong, so exit status 1 is its success.
demo: $(OUTLAST)
	@rm -rf $(BUILD)/demo
	$(OUTLAST) run examples/demo --out $(BUILD)/demo --python $(PYTHON) --jobs 2 --no-gpu \
	  --per-test-timeout 2 --retry-attempts 1; [ $$? = 1 ]
	$(OUTLAST) report $(BUILD)/demo

PYTEST := OUTLAST=$(abspath $(OUTLAST)) $(PYTHON) -m pytest -c tests/pytest.ini

GTEST := $(BUILD)/kernels_test

$(GTEST): tests/data/kernels_test.cc
	@mkdir -p $(@D)
	$(CXX) -g -Wall -Wextra -Werror -o $@ $< -lgtest -pthread

test: $(OUTLAST) $(GTEST)
	$(PYTEST) tests -n 3 -m "not slow"

test-slow: $(OUTLAST) $(GTEST)
	$(PYTEST) tests -n 3 -m slow

MOCK := $(BUILD)/mock/driver.so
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

test-gpu: $(OUTLAST) $(MOCK)
	MOCK_DRIVER=$(abspath $(MOCK)) HIP6=$(abspath $(HIP6)) $(PYTEST) tests/gpu -n 3

# The run folder is on a small disk of its own, which fills. SEED repeats an earlier soak's suite.
soak: $(OUTLAST) $(MOCK)
	unshare --map-root-user --mount env MOCK_DRIVER=$(abspath $(MOCK)) HIP6=$(abspath $(HIP6)) \
	  $(PYTEST) tests/gpu/soak/soak.py -s $(ARGS)

slurm-deps: gpu-deps
	$(call install_missing,$(SLURM_PACKAGES))

# In a network namespace of its own, so that the cluster is out of everybody else's reach.
test-slurm: $(OUTLAST) $(MOCK)
	unshare --net env MOCK_DRIVER=$(abspath $(MOCK)) $(PYTEST) tests/slurm $(ARGS)

browser-deps: deps
	$(call install_missing,$(BROWSER_PACKAGES))

test-browser: $(OUTLAST)
	$(PYTEST) tests/browser

test-hardware: $(OUTLAST)
	$(PYTEST) tests/real/hardware.py -s

# PYTHON-PYTEST: the oldest that are supported, and two later pairs.
VERSIONS := 3.9-7.0 3.12-8.4 3.13-9.2

$(BUILD)/versions/%/bin/pytest:
	micromamba create -y -q -p $(abspath $(BUILD))/versions/$* -c conda-forge pip \
	  python=$(firstword $(subst -, ,$*))
	$(@D)/python -m pip install -q --root-user-action=ignore pytest-xdist pytest-rerunfailures \
	  'pytest==$(lastword $(subst -, ,$*)).*'

test-versions: $(OUTLAST) $(VERSIONS:%=$(BUILD)/versions/%/bin/pytest)
	for pair in $(VERSIONS); do \
	  TESTED_PYTHON=$(abspath $(BUILD))/versions/$$pair/bin/python $(PYTEST) tests -n 3 -m "agent and not slow" || exit; \
	done

test-pytorch: $(OUTLAST)
	@[ -d "$(PYTORCH)/test/inductor" ] && [ -x "$(PYTORCH_PYTHON)" ] || \
	  { echo "usage: make test-pytorch PYTORCH=CHECKOUT PYTORCH_PYTHON=INTERPRETER" >&2; exit 2; }
	PYTORCH=$(abspath $(PYTORCH)) PYTORCH_PYTHON=$(abspath $(PYTORCH_PYTHON)) \
	  $(PYTEST) tests/real/pytorch.py -s

SANITIZERS := -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all

FUZZ_SECONDS ?= 10
FUZZERS := $(wildcard tests/fuzz/*.c)
FUZZ_FLAGS := -O1 -g $(SANITIZERS)
FUZZED := $(patsubst %.c,$(BUILD)/fuzz/%.o,$(filter-out src/main.c,$(SOURCES)))
FUZZ_LUA := $(shell sed -n 's/^targets\.\([a-z]*\) = {$$/\1/p' tests/fuzz/targets.lua)
FUZZ ?= scanner sources kernel $(FUZZ_LUA)

fuzz-deps: deps
	$(call install_missing,$(FUZZ_PACKAGES))

# stb_ds indexes past the declared end of a block of strings, by design.
$(BUILD)/fuzz/src/base/memory.o: FUZZ_FLAGS += -fno-sanitize=array-bounds
$(BUILD)/fuzz/src/base/embedded.o: $(BUILD)/embedded.inc $(EMBEDDED)
$(BUILD)/fuzz/kernel-fuzzer: LIBRARIES += -Wl,--wrap=file_read,--wrap=facts_entries

$(FUZZED): $(BUILD)/fuzz/%.o: %.c $(wildcard src/*/*.h)
	@mkdir -p $(@D)
	clang $(LANGUAGE) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -c -o $@ $<

$(BUILD)/fuzz/%-fuzzer: tests/fuzz/%.c $(FUZZED)
	clang $(LANGUAGE) $(FUZZ_FLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBRARIES)

# What is found is left in the build folder, beside a corpus that grows from run to run.
fuzz: $(FUZZ:%=fuzz/%)

fuzz/%: $(FUZZERS:tests/fuzz/%.c=$(BUILD)/fuzz/%-fuzzer)
	@mkdir -p $(BUILD)/$@.corpus
	FUZZ_TARGET=$* $(BUILD)/fuzz/$(if $(filter $*,$(FUZZ_LUA)),lua,$*)-fuzzer -verbosity=0 \
	  -max_total_time=$(FUZZ_SECONDS) -max_len=$(if $(filter journal,$*),16000,1500) -timeout=60 \
	  -close_fd_mask=3 -print_final_stats=1 -artifact_prefix=$(BUILD)/$@. $(BUILD)/$@.corpus \
	  $(if $(filter $*,$(FUZZ_LUA)),-detect_leaks=0,tests/data/sources tests/data/kernel)

.SECONDARY: $(FUZZERS:tests/fuzz/%.c=$(BUILD)/fuzz/%-fuzzer)

BENCH_PYTHON := $(abspath $(BUILD))/bench/bin/python
BENCH_PACKAGES := duckdb pytest pytest-xdist pytest-timeout pytest-rerunfailures expecttest

$(BUILD)/bench/bin/pytest: | deps
	$(call install_missing,python3-venv)
	$(PYTHON) -m venv $(BUILD)/bench
	$(BENCH_PYTHON) -m pip install -q $(BENCH_PACKAGES)

# ONLY names some of the benchmarks. A missed target fails it, once all have run.
bench: $(OUTLAST) $(MOCK) $(BUILD)/bench/bin/pytest
	@status=0; for script in starts scale merge bundle; do \
	  OUTLAST=$(abspath $(OUTLAST)) MOCK_DRIVER=$(abspath $(MOCK)) PYTHONPATH=tests:tests/gpu \
	  PYTORCH=$(abspath $(PYTORCH)) PYTORCH_PYTHON=$(abspath $(PYTORCH_PYTHON)) \
	  RUN_TESTS=$(abspath $(RUN_TESTS)) $(BENCH_PYTHON) tests/bench/$$script.py $(ONLY) || status=1; \
	done; exit $$status

C_FILES := $(SOURCES) $(wildcard src/*/*.h tests/gpu/mock/* kernels/*) $(FUZZERS) \
	tests/data/kernels_test.cc lua/outlast/report/page/report.js
LUA_FOLDERS := lua policies examples tests
PYTHON_FOLDERS := src/pytest policies lua/outlast/bundle tests examples

lint: $(BUILD)/embedded.inc $(BUILD)/mock/drm
	clang-format --dry-run -Werror $(C_FILES)
	printf '%s\n' $(SOURCES) $(FUZZERS) | xargs -P "$$(nproc)" -I {} clang-tidy --quiet {} -- $(LANGUAGE)
	printf '%s\n' $(MOCK_SOURCES) | xargs -I {} clang-tidy --quiet {} -- $(MOCK_LANGUAGE)
	clang-tidy --quiet tests/gpu/mock/kernels.cc tests/data/kernels_test.cc -- -Ikernels
	luacheck -q $(LUA_FOLDERS) --exclude-files 'tests/samples/**'
	$(LINT_TOOLS)/bin/lua-language-server --check=. --checklevel=Warning --logpath=$(BUILD)/luals
	$(PYTHON) -m black -q --check --diff -l 100 $(PYTHON_FOLDERS)
	$(PYTHON) -m flake8 $(PYTHON_FOLDERS)
	$(PYTHON) -m mypy --strict --allow-untyped-decorators --python-version 3.9 --cache-dir $(BUILD)/mypy \
	  src/pytest policies lua/outlast/bundle

format:
	clang-format -i $(C_FILES)
	$(PYTHON) -m black -q -l 100 $(PYTHON_FOLDERS)

clean:
	rm -rf $(BUILD)
