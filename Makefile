# Short names for the usual jobs. Meson does the building.

PREFIX ?= /usr/local

.PHONY: all dev install bundle image deb test test-long test-real test-sanitized fuzz bench bench-gate demo lint clean
.NOTPARALLEL:

all: build/build.ninja
	ninja -C build ranchshim ranchshim-backup

build/build.ninja:
	scripts/install-packages build
	meson setup build

# Unoptimised and file by file, so that an edit recompiles only what it touches.
dev: build-dev/build.ninja
	ninja -C build-dev

build-dev/build.ninja:
	scripts/install-packages build
	meson setup build-dev -Doptimization=0 -Dunity=off

install: all
	meson configure build --prefix $(PREFIX)
	ninja -C build installable
	meson install -C build --no-rebuild

bundle: build/build.ninja
	scripts/install-packages package
	ninja -C build bundle

image: bundle
	ninja -C build ranchshim-image.tar

deb: build/build.ninja
	scripts/install-packages package
	ninja -C build ranchshim.deb

test:
	scripts/install-packages test
	scripts/install-kubernetes
	$(MAKE) all
	scripts/test

test-long:
	scripts/install-packages long
	scripts/install-kubernetes
	$(MAKE) all
	scripts/test --suite long

test-real:
	$(if $(K3S)$(RANCHER_ROOT),,$(error set K3S to k3s programs, RANCHER_ROOT to unpacked Rancher images, or both; separate several with colons))
	scripts/install-packages test
	$(MAKE) all
	scripts/test --suite real

test-sanitized:
	scripts/install-packages test
	$(MAKE) build-sanitized/build.ninja
	RANCHSHIM_BUILD=build-sanitized scripts/test --suite unit --suite node

# Static runtimes, since some tests preload a library.
build-sanitized/build.ninja:
	meson setup build-sanitized -Db_sanitize=address,undefined -Doptimization=1 \
		-Dcpp_args=-fno-sanitize-recover=all -Dcpp_link_args='-static-libasan -static-libubsan'

fuzz:
	scripts/install-packages fuzz
	scripts/fuzz 300

bench:
	scripts/install-packages bench
	scripts/install-kubernetes
	$(MAKE) all
	ninja -C build tests/probe
	PYTHONPATH=tests scripts/delegated /usr/bin/python3 -B -m bench

bench-gate:
	scripts/install-packages test
	scripts/install-kubernetes
	$(MAKE) all
	PYTHONPATH=tests scripts/delegated /usr/bin/python3 -B -m bench.gate

demo:
	scripts/install-packages demo
	$(MAKE) all
	PYTHONPATH=tests scripts/delegated /usr/bin/python3 -B -m support.demo

lint:
	scripts/install-packages lint
	$(MAKE) build/build.ninja
	scripts/lint

clean:
	rm -rf build build-dev build-sanitized build-fuzz
