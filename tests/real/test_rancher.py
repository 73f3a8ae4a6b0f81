"""One real Rancher through a stall, a restart and a crash. The tests of a version share it, in this order."""

import re
import signal
import time

import pytest

from support.node import Node
from support.real.programs import rancher_images
from support.real.rancher import PATIENCE, Rancher
from support.waiting import wait_for

AUDIT_LOG = "/var/log/auditlog/rancher-api-audit.log"
# 2.6's k3s is two processes, and the large one holds etcd.
STOP_ETCD = """
etcd=$(pidof etcd || ps -eo pid=,args= --sort=-rss | awk '/k3s[ -]server/ { print $1; exit }')
kill -STOP $etcd
"""
PAUSE_ETCD = f"{STOP_ETCD}sleep 20; kill -CONT $etcd"


def inside(rancher, script):
    return rancher.container.run("ranchshim", "exec", "--", "sh", "-ec", script, timeout=PATIENCE).stdout


def start(rancher):
    rancher.container.millicores = 1000
    rancher.start("--set", "health.period=1s", "--set", "health.failures=1000", env={"AUDIT_LEVEL": "1"}).login()
    wait_for(lambda: rancher.status()["state"] == "ready", "it to be ready", PATIENCE)


@pytest.fixture(scope="module", params=rancher_images(), ids=str)
def running(request):
    with Node() as node:
        rancher = Rancher(node, request.param)
        start(rancher)
        yield rancher


def test_go_knows_the_cpu_limit_and_tini_does_not_warn(running):
    assert "GOMAXPROCS=1\0" in inside(running, "cat /proc/$(pidof -s rancher)/environ")
    assert "Tini is not running as PID 1" not in running.process.output


def test_our_checks_add_nothing_to_the_audit_log(running):
    def ours():
        return inside(running, f"cat {AUDIT_LOG}").count("ranchshim")

    before = ours()
    time.sleep(5)
    assert ours() == before <= 1
    assert "/v3-public/localProviders" in inside(running, f"cat {AUDIT_LOG}")
    assert "health check failed" not in running.process.output


def test_a_pause_of_etcd_for_20_s_is_survived(running):
    token = running.login()
    inside(running, PAUSE_ETCD)
    time.sleep(30)
    assert running.process.running and running.accepts(token)


def test_reset_password_works_through_exec(running):
    assert "New password for default admin" in inside(running, "reset-password")


def test_after_a_crash_the_container_ends_with_the_first_cause(running):
    """The time is printed, for the README: a test asserts on none."""
    inside(running, STOP_ETCD)
    wait_for(lambda: "[FATAL]" in running.process.output, "Rancher to die", PATIENCE, longest_pause=0.05)
    died = time.monotonic()
    assert running.process.wait() != 0
    print(f"the container ended {time.monotonic() - died:.1f} s after Rancher's fatal line")
    (verdict,) = re.findall(r"ranchshim: default: exited with status.*", running.process.stderr)
    print(verdict)
    assert "lost lease" in verdict and "k3s exited with" not in verdict
    assert "killing what is left" not in running.process.stderr


def test_it_starts_again_and_a_stop_exits_0(running):
    running.start()

    def answers():
        assert running.process.running, running.process
        return running.request("GET", "/ping")[0] == 200

    wait_for(answers, "Rancher to answer", PATIENCE)
    running.process.send_signal(signal.SIGTERM)
    assert running.process.wait() == 0
    assert "killing what is left" not in running.process.stderr


def test_the_stock_image_dies_of_that_pause(node, rancher):
    stock = Rancher(node, rancher).start_stock()
    stock.login()
    stock.container.run("sh", "-c", PAUSE_ETCD, check=False)
    stock.process.wait(120)
    print(*(line for line in stock.process.output.splitlines() if "[FATAL]" in line))
    assert "[FATAL]" in stock.process.output
