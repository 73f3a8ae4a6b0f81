"""The VMs that share the node suite leave out no test between them."""

import subprocess
import sys

import pytest

from support import places

pytestmark = pytest.mark.heavy


def collect(*options):
    files = [places.SOURCE / "tests/node" / name for name in ("test_rig.py", "test_totals.py")]
    command = [sys.executable, "-m", "pytest", "--collect-only", "-q", *files, *options]
    return subprocess.run(command, capture_output=True, text=True)


def names(*options):
    return [line for line in collect(*options).stdout.splitlines() if "::" in line]


def test_the_parts_hold_each_test_once_and_are_of_one_size():
    parts = [names(f"--part={number}/3") for number in (1, 2, 3)]
    assert sorted(name for part in parts for name in part) == sorted(names())
    assert 0 < len(parts[2]) <= len(parts[0]) <= len(parts[2]) + 1


@pytest.mark.parametrize("part", ["0/3", "4/3", "3"])
def test_a_part_that_does_not_exist_is_refused(part):
    result = collect(f"--part={part}")
    assert result.returncode == pytest.ExitCode.USAGE_ERROR and "is not K/N" in result.stderr
