"""Two real Rancher servers on one node: the reported crash, and its absence behind ranchshim."""

import os
import time
from pathlib import Path

import pytest

from support.real.rancher import PATIENCE, Rancher, host_wide_settings
from support.waiting import wait_for

RUNS = 5
SHORTAGE = 1.85
AMPLE = 16 << 30
# Longer than any lease, so that one which was lost earlier has had its effect.
AFTERMATH = 60


@pytest.fixture(autouse=True)
def host_is_left_alone():
    before = host_wide_settings()
    yield
    assert host_wide_settings() == before


def evict(image):
    """Pages that are cached already are charged to whoever read them, out of reach of the node's limit."""
    for program in (image.path / "usr/bin").iterdir():
        if not program.is_symlink():
            with program.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def make_memory_short(node):
    stat = node.cgroup_top.memory_stat()
    limit = int(SHORTAGE * (stat["anon"] + stat["shmem"]))
    node.cgroup_top.limit(memory=limit)
    print(f"limit: {limit >> 20} MiB")


def launchers_lines(rancher):
    return "\n".join(line for line in rancher.process.stderr.splitlines() if line.startswith(("ranchshim:", "  hint:")))


def test_short_of_memory_the_stock_image_kills_its_neighbour(node, rancher):
    evict(rancher)
    first = Rancher(node, rancher, "first").start_stock()
    first.login()
    make_memory_short(node)
    second = Rancher(node, rancher, "second").start_stock()

    first.process.wait(PATIENCE)
    print(f"second: {second.process.returncode}", node.cgroup_top.file("memory.stat").read_text())
    print(*(line for line in first.process.output.splitlines() if "[FATAL]" in line), sep="\n")
    assert "[FATAL]" in first.process.output


@pytest.mark.parametrize("run", range(RUNS))
def test_short_of_memory_the_newcomer_waits_and_the_first_keeps_its_login(node, rancher, run):
    evict(rancher)
    first = Rancher(node, rancher, "first").start()
    token = first.login()
    make_memory_short(node)
    second = Rancher(node, rancher, "second").start()

    second.process.wait_output("waiting for memory", PATIENCE)
    status = second.status()
    assert status["state"] == "queued"
    assert "above the launcher's container" in status["waiting"]["detail"]
    assert "raise that limit" in status["waiting"]["remedy"]
    until = time.monotonic() + AFTERMATH
    while time.monotonic() < until:
        assert first.accepts(token)
        time.sleep(1)

    node.cgroup_top.limit(memory=AMPLE)
    assert second.accepts(second.login())
    print(launchers_lines(first), launchers_lines(second), sep="\n\n")
    assert first.accepts(token) and first.login()
    assert first.process.running and first.status()["last_exit"] is None


def fill_page_cache(node, size):
    """Within a limit, as filling the machine's own would disturb whatever else runs on it."""
    node.cgroup_top.limit(memory=size)
    node.write("/srv/filler", "")
    os.truncate(node.path("/srv/filler"), 2 * size)
    node.sh("cat /srv/filler /srv/filler >/dev/null", timeout=PATIENCE)
    assert node.cgroup_top.memory_stat()["file"] > 0.5 * size


@pytest.mark.parametrize("condition", ["idle", "500m", "full page cache"])
def test_with_memory_to_spare_nobody_waits_or_backs_out(node, rancher, condition):
    evict(rancher)
    pair = []
    for name in ("first", "second"):
        if condition == "full page cache":
            fill_page_cache(node, 5 << 30)
        pair.append(Rancher(node, rancher, name))
        pair[-1].container.millicores = 500 if condition == "500m" else None
        pair[-1].start().login()
        wait_for(lambda: pair[-1].status()["state"] == "ready", "it to be ready", PATIENCE)
    for each in pair:
        print(launchers_lines(each), (each.volume / ".ranchshim/working-set").read_text())
        assert each.login()
        assert "waiting" not in launchers_lines(each)
        assert each.status()["last_exit"] is None
