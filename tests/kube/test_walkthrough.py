"""The commands of docs/walkthrough.md work, and print what that page shows. `k3s` is the stand-in.

The page's `make install` is not run here: tests/long/test_source_install.py runs it.
"""

import re
import signal
import subprocess
from dataclasses import dataclass

import pytest

from support import kube, places

PAGE = places.SOURCE / "docs/walkthrough.md"
CONSOLE_BLOCK = re.compile(r"^```console\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# A prompt, a command with any here-document, and the output up to the next prompt.
STEP = re.compile(r"\$ (.*<<'EOF'\n(?:.*\n)*?EOF|.*)\n((?:(?!\$ ).*\n)*)")
OMITTED = "..."
# What differs between runs or machines, and its replacement.
VARYING = {
    r" +": " ",
    r"198\.18\.\d+\.\d+ ": "ADDRESS ",
    r" ready \d+ ": " ready PID ",
    r"\d+ ok, \d+ warn, 0 fail, \d+ not checked": "TOTALS",
}


@dataclass
class Step:
    command: str
    shown: str


def steps_of(page):
    blocks = CONSOLE_BLOCK.findall(page)
    assert all(block.startswith("$ ") for block in blocks)
    steps = [Step(*found) for block in blocks for found in STEP.findall(block)]
    assert len(steps) == page.count("\n$ "), "a command with a prompt is outside a console block"
    return steps


def normalise(text):
    for pattern, replacement in VARYING.items():
        text = re.sub(pattern, replacement, text)
    return text


def assert_prints(step, output):
    lines = normalise(step.shown).splitlines()
    pattern = "".join(r"(?:.*\n)*" if line == OMITTED else re.escape(line) + "\n" for line in lines)
    assert re.fullmatch(pattern, normalise(output)), f"$ {step.command}\nshown:\n{step.shown}printed:\n{output}"


@pytest.mark.heavy
def test_the_walkthrough_leads_from_an_empty_node_to_two_clusters(node):
    kube.require(kube.NEW)
    env = kube.environment(kube.NEW)
    env["PATH"] += f":{env['STANDIN_KUBERNETES']}/bin"
    # The test is root already, and the real sudo would drop the stand-in's environment.
    node.write("/usr/local/bin/sudo", '#!/bin/sh\nexec "$@"\n', 0o755)
    up = None

    for step in steps_of(PAGE.read_text()):
        process = node.spawn("bash", "-c", step.command, env=env, cwd="/srv", stderr=subprocess.STDOUT)
        if step.command.startswith("sudo ranchshim up "):
            up = process
            up.wait_output("ranchshim: tenants: ", kube.PATIENCE)
        else:
            assert process.wait(kube.PATIENCE) == (1 if step.shown.startswith("Error") else 0), str(process)
        assert_prints(step, process.stdout)

    assert up and up.running
    up.send_signal(signal.SIGINT)
    assert up.wait(kube.PATIENCE) == 0
