"""Reading the findings of `ranchshim doctor --json`."""

import json
import re
from subprocess import CompletedProcess
from typing import Any

Finding = dict[str, Any]


def findings(result: "CompletedProcess[str]") -> dict[str, Finding]:
    """By id. It also holds every run to the rules for exit status and remedies."""
    assert result.stdout, result.stderr
    listed = json.loads(result.stdout)
    assert result.returncode == (1 if any(each["level"] == "fail" for each in listed) else 0)
    for each in listed:
        assert each["message"] and (each["level"] == "ok" or each["remedy"] or not each["checked"]), each
    return {each["id"]: each for each in listed}


def command_in(finding: Finding) -> str:
    """The command that a remedy tells the operator to run."""
    match = re.search(r"run `([^`]+)`", finding["remedy"])
    assert match, finding
    return match[1]


def assert_finding(finding: Finding, level: str, *words: str) -> None:
    assert finding["level"] == level and finding["checked"], finding
    assert all(word in f"{finding['message']} {finding['remedy']}" for word in words), finding
