"""Fixtures, markers and reporting that all the suites share."""

import argparse
import os
import re
import resource
import signal
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from typing import Any

import pytest

from support import cgroups, lag, old_kernel, places
from support.node import Node
from support.real.programs import k3s_programs, rancher_images

_NODES = pytest.StashKey[list[Node]]()
_SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|: runtime error: ")


@pytest.fixture
def make_node(request: pytest.FixtureRequest) -> Iterator[Callable[[], Node]]:
    """Makes fresh nodes, which end with the test."""
    if os.geteuid() != 0:
        pytest.skip("needs root")
    nodes = request.node.stash.setdefault(_NODES, [])
    with ExitStack() as stack:

        def make() -> Node:
            made = stack.enter_context(Node())
            nodes.append(made)
            return made

        yield make
        # In a sanitized build. A test that expects a failure would not notice.
        for process in (process for made in nodes for process in made.processes):
            assert not _SANITIZER_REPORT.search(process.stderr), str(process)


@pytest.fixture
def node(make_node: Callable[[], Node]) -> Node:
    return make_node()


@pytest.fixture
def many_files() -> Iterator[None]:
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def _part(text: str) -> slice:
    """Dealing the tests out in turn spreads each slow file over all the parts."""
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not K/N with K from 1 to N")
    return slice(int(match[1]) - 1, None, int(match[2]))


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--old-kernel", action="store_true", help="in nodes, calls newer than Linux 4.18 get ENOSYS")
    parser.addoption("--lag", type=float, default=0.0, metavar="SECONDS", help="pause before each step of a test")
    parser.addoption("--part", type=_part, default="1/1", metavar="K/N", help="run every Nth test, from the Kth on")


def pytest_configure(config: pytest.Config) -> None:
    old_kernel.everywhere = config.getoption("--old-kernel")
    lag.seconds = config.getoption("--lag")
    # Meson ends a suite with SIGTERM; the nodes must still be removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def _can_run_here(item: pytest.Item) -> bool:
    if item.path.is_relative_to(places.SOURCE / "tests/vm") and "RANCHSHIM_TEST_VM" not in os.environ:
        return False
    if item.path.is_relative_to(places.SOURCE / "tests/long"):
        vm = item.get_closest_marker("vm")
        if os.environ.get("RANCHSHIM_TEST_VM") != (vm.args[0] if vm else None):
            return False
    if old_kernel.everywhere and item.get_closest_marker("new_kernel"):
        return False
    if item.get_closest_marker("unsanitized") and b"__asan_init" in (places.BUILD / "ranchshim").read_bytes():
        return False
    return all(cgroups.mode() in mark.args for mark in item.iter_markers("cgroups"))


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Tests that need another machine, or belong to another part, are deselected, not skipped: a VM runs them."""
    chosen = [item for item in items if _can_run_here(item)][config.getoption("--part")]
    config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
    items[:] = chosen


@pytest.hookimpl(hookwrapper=True)  # type: ignore[misc]
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    """Adds to a failure what the last processes printed, and those that still run."""
    report = (yield).get_result()
    if report.failed and report.when == "call":
        for made in item.stash.get(_NODES, []):
            for process in made.processes[1:]:
                if process.running or "run" in process.argv or process in made.processes[-5:]:
                    report.sections.append(("process", str(process)))


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """A test of tests/real that takes `k3s` or `rancher` runs once for each that the caller has named."""
    if metafunc.definition.path.is_relative_to(places.SOURCE / "tests/real"):
        for name, programs in (("k3s", k3s_programs()), ("rancher", rancher_images())):
            if name in metafunc.fixturenames:
                metafunc.parametrize(name, programs, ids=str)
