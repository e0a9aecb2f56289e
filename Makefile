# Each target installs what it needs, and says so. Results go to build/.

# Debian's own programs come before any others in PATH, such as another python3.
export PATH := $(CURDIR)/.venv/bin:/usr/sbin:/usr/bin:/sbin:/bin:$(PATH)
SUITES = bookworm trixie sid
FUZZ_SECONDS = 600
LLVM = 22

.PHONY: help demo test lint docs deb test-delivery test-suites qa dbcsr cp2k migrate gloo rocthrust rocfft load-archive real-trees bench llvm-tables fuzz

help:
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 14

demo: ## Package a small HIP library for three GPUs
	@.ci/setup demo
	rm -rf build/demo && mkdir -p build/demo && cp -a examples/blocksum build/demo
	eval "$$(dh-rocm env)" && cd build/demo/blocksum && dpkg-buildpackage -b -us -uc
	@echo && ls build/demo/*.deb && echo
	dh_rocm_check build/demo/*.changes
	@echo
	dh-rocm inspect build/demo/*.changes

test: ## Run the tests
	@.ci/setup test
	pytest -n auto --dist loadgroup

lint: ## Run ruff, mypy, perlcritic and shellcheck
	@.ci/setup lint
	ruff check
	ruff format --check
	mypy
	perlcritic --quiet dh_rocm/_debhelper/front.pl rocm-select/helper.pl rocm-select/rocm-select tests/perl
	shellcheck -x examples/*/prove examples/*/unpack examples/dbcsr/steps.sh
	shellcheck .ci/* debian/*.postinst rocm-select/completion.bash \
		debian/tests/examples tests/system/team-package $$(grep -ls '^#!/bin/sh' tests/system/* tests/bench/*)

docs: ## Write docs/tags.md again
	@.ci/setup demo
	python -m dh_rocm._cli.manual build/manual
	cp build/manual/tags.md docs

deb: ## Build dh-rocm's own package, in build/deb
	@.ci/setup deb
	rm -rf build/source build/deb && mkdir -p build/source build/deb
	tar -c --exclude=__pycache__ .ci LICENSE Makefile README.md pyproject.toml debian debian-templates dh_rocm docs \
		examples rocm-select salsa-ci tests | tar -x -C build/source
	cp -a build/source build/deb/dh-rocm
	cd build/deb/dh-rocm && PATH=/usr/sbin:/usr/bin:/sbin:/bin dpkg-buildpackage -us -uc > ../build.log 2>&1 \
		|| { cat ../build.log; exit 1; }
	rm -rf build/deb/dh-rocm
	@ls build/deb/*.deb

test-delivery: deb ## Try the .deb under sbuild in Debian 13, and the wheel under pip
	@.ci/setup test chroot
	pytest -m delivery

test-suites: deb ## Run the tests on Debian 12, 13 and unstable
	@.ci/setup test chroot
	set -e; for suite in $(SUITES); do .ci/in-chroot $$suite "$$(.ci/setup --list demo test)" tests/system/run-suite; done

qa: deb ## Run lintian, piuparts and autopkgtest on dh-rocm and the examples
	@.ci/setup chroot qa
	tests/system/qa

dbcsr: deb ## Package DBCSR in Debian 13, and link against it
	@.ci/setup test chroot
	.ci/in-chroot trixie '' examples/dbcsr/prove

cp2k: deb ## Package DBCSR and CP2K in Debian 13, for two GPUs, OpenCL and the CPU, and run CP2K
	@.ci/setup test chroot
	.ci/in-chroot trixie '' examples/cp2k/prove

migrate: deb ## Move Debian 13's hipfft, hipcub, rocrand and rocsparse to the add-on, and build the first two
	@.ci/setup test chroot
	.ci/in-chroot trixie '' tests/system/migrate

gloo: deb ## Move Debian's gloo-rocm to the add-on, and build it in unstable
	@.ci/setup test chroot
	.ci/in-chroot sid '' tests/system/gloo

rocthrust: deb ## The same for Debian 13's rocthrust, without its tests
	@.ci/setup test chroot
	.ci/in-chroot trixie '' tests/system/rocthrust

rocfft: deb ## The same for unstable's rocfft, as far as one kernel
	@.ci/setup test chroot
	.ci/in-chroot sid '' tests/system/rocfft

load-archive: deb ## Have unstable's runtime load rocBLAS, hipBLASLt, rocRAND and ggml
	@.ci/setup test chroot
	.ci/in-chroot sid '' tests/system/load-archive

real-trees: ## Check, thin and split Debian's rocBLAS, and check and thin two wheels from PyPI
	@.ci/setup test bench
	cd tests && python -m system.real_trees

bench: deb ## Print the ratios in docs/performance.md; PARTS='read split' picks some
	@.ci/setup bench chroot
	cd tests && python -m bench $(PARTS)

llvm-tables: ## Hold the table of processors against LLVM's; LLVM=23 or HEADER=path/to/ELF.h picks which
	@.ci/setup demo
	[ -n "$(HEADER)" ] || { rm -rf build/llvm && mkdir -p build/llvm && cd build/llvm && apt-get download llvm-$(LLVM)-dev \
		&& dpkg-deb --fsys-tarfile *.deb | tar -x -O --wildcards '*/BinaryFormat/ELF.h' > ELF.h; }
	python tests/system/llvm_tables.py $(or $(HEADER),build/llvm/ELF.h)

fuzz: ## Fuzz each binary parser, FUZZ_SECONDS in all
	@.ci/setup test
	pip install --quiet --editable '.[fuzz]'
	python tests/fuzz/run.py $(FUZZ_SECONDS)
