"""The last line of a CI run can be trusted."""

import json
import subprocess

import pytest

from support import places

pytestmark = pytest.mark.heavy

PASS = '<testcase classname="a" name="passes"/>'
FAIL = '<testcase classname="a" name="fails"><failure/></testcase>'
SKIP = '<testcase classname="a" name="skips"><skipped/></testcase>'
TEAR_DOWN = '<testcase classname="a" name="passes"><error/></testcase>'
SECTIONS = '<testcase classname="a.global" name="case/one"/><testcase classname="a.global" name="case/two"/>'


@pytest.mark.parametrize(
    "result, cases, ci, line",
    [
        pytest.param("OK", PASS + SECTIONS, "", "2 passed, 0 failed", id="sections"),
        pytest.param("FAIL", PASS + FAIL, "", "1 passed, 1 failed", id="failure"),
        pytest.param("FAIL", PASS + TEAR_DOWN, "", "0 passed, 1 failed", id="failed tear-down"),
        pytest.param("OK", PASS + SKIP, "", "1 passed, 0 failed, 1 skipped", id="skip"),
        pytest.param("OK", PASS + SKIP, "true", "1 passed, 1 failed", id="skip in CI"),
        pytest.param("TIMEOUT", PASS, "", "1 passed, 1 failed", id="timeout"),
        pytest.param("FAIL", "<cut off", "", "0 passed, 1 failed", id="crash"),
        pytest.param("OK", "", "", "0 passed, 1 failed", id="no cases"),
    ],
)
def test_totals_count_cases_and_hide_no_failure(tmp_path, result, cases, ci, line):
    report = tmp_path / "report.xml"
    report.write_text(f"<testsuites>{cases}</testsuites>")
    (tmp_path / "meson-logs").mkdir()
    entry = {"name": "suite", "result": result, "command": ["program", str(report)]}
    (tmp_path / "meson-logs/testlog.json").write_text(json.dumps(entry))

    totals = subprocess.run(
        [places.SOURCE / "scripts/totals", tmp_path], env={"CI": ci}, capture_output=True, text=True
    )

    assert totals.stdout.splitlines()[-1] == line
    assert totals.returncode == (0 if " 0 failed" in line else 1)
