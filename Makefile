# The entry point. CMake builds, through tools/build.sh; docs/install.md lists the variables.
BUILD ?= build
PREFIX ?= /usr/local
ZSH_COMPLETIONS ?= $(PREFIX)/share/zsh/site-functions
MAINTAINER ?= The gsig authors <gsig@localhost>
FUZZ_SECONDS ?= 600
VENV := .venv
VERSION := $(shell sed -n 's/.* GSIG_VERSION "\(.*\)"/\1/p' core/base/version.h)
BUNDLED_PROGRAMS := gsig gsig-test gsig-bench gsig-library-test
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all

# A build that is passed on serves every CPU and GPU. Any other takes this machine's.
ifneq ($(filter deb bundle test-install,$(MAKECMDGOALS)),)
export CUDA_ARCHS ?= all
export SIMD_LEVELS ?= all
endif
COMPILE := tools/build.sh $(if $(filter install deb,$(MAKECMDGOALS)),--reuse) $(BUILD)
quote = '$(subst ','\'',$(1))'
INSTALL_PATHS = $(call quote,$(DESTDIR)) $(call quote,$(PREFIX)) $(call quote,$(ZSH_COMPLETIONS))

# Goals run in order, so `make setup demo` works. Ninja compiles in parallel.
.NOTPARALLEL:
.DELETE_ON_ERROR:
.SILENT:
.PHONY: all setup demo install uninstall dist deb test-install test test-conda bench lint sanitize \
	sanitize-threads fuzz fuzzer bundle man clean help

all: ## build gsig and libgsig in build/, with CUDA if nvcc is found
	$(COMPILE) all

setup: ## install the system packages (more in `make setup deb`, `bundle`, `test`, `test-install`, `lint`, `fuzz`)
	tools/setup.sh $(MAKECMDGOALS)

demo: all ## draw the scalogram of a test signal, in build/demo
	mkdir -p $(BUILD)/demo
	python3 tools/two_tone.py $(BUILD)/demo/two-tone.wav
	$(BUILD)/gsig cwt $(BUILD)/demo/two-tone.wav --wavelet morse --fs 1000 -o $(BUILD)/demo/scalogram.png
	echo "Wrote $(BUILD)/demo/scalogram.png"

install: all ## install gsig and libgsig as last built, with the manual and completions, in DESTDIR and PREFIX
	packaging/install.sh install $(INSTALL_PATHS) $(BUILD)

uninstall: ## remove what `make install` put there
	packaging/install.sh uninstall $(INSTALL_PATHS)

dist: ## pack the last commit as build/gsig-VERSION.tar.gz
	mkdir -p $(BUILD)
	git archive --prefix=gsig-$(VERSION)/ -o $(BUILD)/gsig-$(VERSION).tar.gz HEAD

deb: all ## make a Debian package in build/, with the last flags and for every CPU and GPU
	packaging/deb.sh $(BUILD) $(VERSION) $(call quote,$(MAINTAINER))

test-install: deb dist demo $(VENV)/installed/tests/requirements.txt ## try the package, the tarball and a clone; needs root or sudo
	tests/install.sh $(BUILD) $(VERSION)

test: $(VENV)/installed/tests/requirements.txt ## run the C tests, and those of the command line and the library
	$(COMPILE) all gsig-test
	$(BUILD)/gsig-test
	GSIG=$(BUILD)/gsig $(VENV)/bin/pytest -q -n auto $(PYTEST_FLAGS)

test-conda: $(VENV)/installed/tests/requirements.txt ## build and test with conda-forge's libraries, GCC 13 and CUDA 12; needs micromamba
	tests/conda.sh $(BUILD)/conda

bench: $(VENV)/installed/tests/bench/requirements.txt ## time gsig beside its peers
	$(COMPILE) gsig gsig-bench
	GSIG=$(BUILD)/gsig $(VENV)/bin/python tests/bench/run.py $(BENCH_FLAGS)

lint: $(VENV)/installed/tools/requirements.txt ## check the format, and run the static analysers
	$(COMPILE)
	tools/lint.sh $(BUILD)

sanitize: ## run the tests under ASan and UBSan, without CUDA
	ASAN_OPTIONS=allocator_may_return_null=1:exitcode=99 UBSAN_OPTIONS=exitcode=99 \
	$(MAKE) test BUILD=$(BUILD)/sanitize NVCC= CFLAGS='-O1 -g $(SANITIZERS)' \
		PYTEST_FLAGS='-m "not resources"'

# libgomp is not instrumented, so each call has one thread. Without TZ, every mktime reallocates a
# string under a lock of glibc's that TSan cannot see.
sanitize-threads: ## run the library's test under TSan, without CUDA
	NVCC= CFLAGS='-O1 -g1 -fsanitize=thread' tools/build.sh $(BUILD)/sanitize-threads gsig-library-test
	cd $(BUILD)/sanitize-threads && OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 TZ=UTC \
		TSAN_OPTIONS=halt_on_error=1 ./gsig-library-test

fuzz: fuzzer ## fuzz each parser for FUZZ_SECONDS, or for FUZZ_RUNS inputs from a fixed seed
	$(BUILD)/fuzzer/run.sh $(BUILD)/fuzz/found \
		$(if $(FUZZ_RUNS),-runs=$(FUZZ_RUNS) -seed=1,-max_total_time=$(FUZZ_SECONDS))

fuzzer: all $(VENV)/installed/tests/requirements.txt ## make build/fuzzer, which fuzzes on a bare machine
	CC=clang-22 NVCC= SIMD_LEVELS=baseline CFLAGS='-O1 -gline-tables-only $(SANITIZERS) -fsanitize=fuzzer-no-link' \
		tools/build.sh $(BUILD)/fuzz gsig-fuzz
	tools/bundle.sh $(BUILD)/fuzzer $(BUILD)/fuzz/gsig-fuzz
	cp tests/fuzz/run.sh $(BUILD)/fuzzer
	$(VENV)/bin/python tests/fuzz/seeds.py $(BUILD)/gsig $(BUILD)/fuzzer/seeds

bundle: ## make build/bundle, a directory that runs on a bare machine; LEAN=1 leaves out the larger libraries
	$(COMPILE) $(BUNDLED_PROGRAMS)
	tools/bundle.sh $(BUILD)/bundle $(addprefix $(BUILD)/,$(BUNDLED_PROGRAMS))

man: all ## make the pages in man/ from the option tables
	$(BUILD)/gsig help --man > man/gsig.1
	for name in $$(printf '\0' | $(BUILD)/gsig help --complete | cut -f 1); do \
		$(BUILD)/gsig help $$name --man > man/gsig-$$name.1 || exit; done

clean: ## remove build/
	rm -rf $(BUILD)

help: ## list these targets
	awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-16s %s\n", $$1, $$2 }' Makefile

# A copy of each requirements file that is installed.
$(VENV)/installed/%: %
	test -x $(VENV)/bin/pip || python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	install -D -m 644 $< $@
