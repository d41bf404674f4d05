# make          builds build/outlast
# make deps     installs what is missing for building and testing (Debian, Ubuntu)
# make demo     runs a small suite that passes, fails, aborts, hangs and flakes
# make install  puts it below PREFIX (/usr/local), within DESTDIR; make uninstall removes it
# make dist     makes a tarball and a .deb in build/dist
# make test     runs the tests; docs/architecture.md has the longer ones
# make lint     runs the layer checks, formatters, linters and type checkers (after make lint-deps)
# make format   rewrites the sources as the formatters want them

BUILD ?= build
# Not the first python3 on PATH, which may lack the distribution's pytest.
PYTHON ?= /usr/bin/python3
ARGPARSE ?= /usr/share/lua/5.*/argparse.lua
CFLAGS ?= -O2 -g

OUTLAST := $(BUILD)/outlast
SOURCES := $(wildcard src/*.c src/*/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
PRELOAD := $(BUILD)/preload.so
PRELOAD_SOURCES := $(wildcard src/native/preload/*.c)
EMBEDDED := $(sort $(shell find lua/outlast policies -name '*.lua') \
	$(wildcard src/pytest/*.py policies/*/*.py kernels/*.hip lua/outlast/report/page/* \
	lua/outlast/features/*/*.sh lua/outlast/features/*/*.py))

LANGUAGE := -std=c11 -D_GNU_SOURCE -Isrc -I$(BUILD) -isystem /usr/include/lua5.4
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Werror
# Everything but glibc is linked in. A fully static binary could not load HIP.
LIBRARIES := -Wl,--gc-sections -Wl,-Bstatic -llua5.4 -lyajl_s -lpcre2-8 -lcsv -lutf8proc -lnettle \
	-lexpat -larchive -lzstd -lz -llzma -lbz2 -Wl,-Bdynamic -lm -Wl,--wrap=arc4random_buf

EMBEDDED_PACKAGES := liblua5.4-dev lua-argparse libyajl-dev libpcre2-dev libcsv-dev libutf8proc-dev \
	nettle-dev libstb-dev libxxhash-dev libexpat1-dev libarchive-dev libzstd-dev zlib1g-dev \
	liblzma-dev libbz2-dev
PACKAGES := build-essential $(EMBEDDED_PACKAGES) python3-pytest python3-pytest-xdist \
	python3-pytest-rerunfailures python3-numpy python3-scipy python3-hypothesis libgtest-dev \
	catch2 cmake cmark-gfm fish gdb gh git groff-base strace time zsh zstd
LINT_PACKAGES := clang-format clang-tidy lua-check flake8 mypy black
LINT_TOOLS := $(BUILD)/lint-tools

# `make deps demo` must finish installing before it starts to compile, even under -j.
ifneq ($(filter %deps,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif
.DELETE_ON_ERROR:
.PHONY: all deps lint-deps demo lint format clean FORCE

all: $(OUTLAST)

$(OUTLAST): $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $^ $(LIBRARIES)

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) $(CFLAGS) -MMD -MP -c -o $@ $<

# It is loaded into users' programs, so it never gets CFLAGS, which may ask for a sanitizer.
$(PRELOAD): $(PRELOAD_SOURCES) $(wildcard src/native/preload/*.h) src/native/link.h src/proc/mark.h
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -O2 -U_FORTIFY_SOURCE -s -shared -fPIC -fvisibility=hidden -o $@ \
	  $(PRELOAD_SOURCES)

$(BUILD)/src/base/embedded.o: $(BUILD)/embedded.inc $(EMBEDDED) $(PRELOAD)

# Rewritten only when the list changes. The shell finds ARGPARSE: `deps` may just have put it there.
$(BUILD)/embedded.inc: FORCE
	@mkdir -p $(@D)
	@n=0; { for file in $(EMBEDDED); do echo "EMBED(file_$$((n += 1)), \"$$file\", \"$$file\")"; done; \
	  echo "EMBED(preload, \"native/preload.so\", \"$(PRELOAD)\")"; \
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

lint-deps: gpu-deps
	$(call install_missing,$(LINT_PACKAGES))
	@[ -x $(LINT_TOOLS)/bin/actionlint ] || \
	  micromamba create -y -q -p $(abspath $(LINT_TOOLS)) -c conda-forge lua-language-server actionlint

# The demo's tests are meant to go wrong, so exit status 1 is its success.
demo: $(OUTLAST)
	@rm -rf $(BUILD)/demo
	$(OUTLAST) run examples/demo --out $(BUILD)/demo --python $(PYTHON) --jobs 2 --no-gpu \
	  --per-test-timeout 2 --retry-attempts 1; [ $$? = 1 ]
	$(OUTLAST) report $(BUILD)/demo

include src/package/rules.mk tests/rules.mk

C_FILES := $(SOURCES) $(wildcard src/*/*.h src/native/preload/* tests/gpu/mock/* kernels/*) $(FUZZERS) \
	$(wildcard tests/data/*.c tests/data/*.cc) lua/outlast/report/page/report.js
LUA_FOLDERS := lua policies examples tests
PYTHON_FOLDERS := src/pytest policies lua/outlast/features tests examples

lint: $(OBJECTS) $(BUILD)/mock/drm
	$(PYTHON) tests/check_lua_layers.py lua/outlast
	@$(PYTHON) tests/check_c_cycles.py $(OBJECTS)
	clang-format --dry-run -Werror $(C_FILES)
	printf '%s\n' $(SOURCES) $(PRELOAD_SOURCES) $(FUZZERS) | \
	  xargs -P "$$(nproc)" -I {} clang-tidy --quiet {} -- $(LANGUAGE)
	printf '%s\n' $(MOCK_SOURCES) | xargs -I {} clang-tidy --quiet {} -- $(MOCK_LANGUAGE)
	clang-tidy --quiet tests/gpu/mock/kernels.cc tests/data/kernels_test.cc -- -Ikernels
	luacheck -q $(LUA_FOLDERS) --exclude-files 'tests/samples/**'
	$(LINT_TOOLS)/bin/lua-language-server --check=. --checklevel=Warning --logpath=$(BUILD)/luals
	$(LINT_TOOLS)/bin/actionlint -ignore 'label "amd-gpu" is unknown' examples/github/*.yml
	$(PYTHON) -m black -q --check --diff -l 100 $(PYTHON_FOLDERS)
	$(PYTHON) -m flake8 $(PYTHON_FOLDERS)
	$(PYTHON) -m mypy --strict --allow-untyped-decorators --python-version 3.9 --cache-dir $(BUILD)/mypy \
	  src/pytest policies lua/outlast/features

format:
	clang-format -i $(C_FILES)
	$(PYTHON) -m black -q -l 100 $(PYTHON_FOLDERS)

clean:
	rm -rf $(BUILD)
