"""The README's first command keeps working."""

import re
import subprocess
import sys

import pytest

from support import places


@pytest.mark.heavy
@pytest.mark.usefixtures("make_node")
def test_the_demo_reads_each_key_back_and_lists_three_ready_tenants():
    demo = subprocess.run(
        [sys.executable, "-m", "support.demo"], cwd=places.SOURCE / "tests", capture_output=True, text=True
    )

    assert demo.returncode == 0, demo.stdout + demo.stderr
    for name in ("acme", "globex", "initech"):
        assert f"\n/{name}\nhello from {name}\n" in demo.stdout
        assert re.search(rf"^{name}\s.*\bready\b", demo.stdout, re.MULTILINE)
