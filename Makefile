# Short names for the usual jobs. Meson does the building.

PREFIX ?= /usr/local

.PHONY: all install bundle image deb test test-long bench-gate demo lint clean
.NOTPARALLEL:

all: build/build.ninja
	ninja -C build ranchshim ranchshim-backup

build/build.ninja:
	scripts/install-packages build
	meson setup build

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
	rm -rf build
