"""The kernel's initial network namespace, which only a VM can lend."""

import json
import socket
import subprocess
from pathlib import Path

from support import places
from support.waiting import SLOWDOWN, TIMEOUT, wait_for

RANCHSHIM = str(places.BUILD / "ranchshim")
FORWARDING = Path("/proc/sys/net/ipv4/ip_forward")


def run_command(name, *command):
    settings = [f"--name={name}", f"--data-dir=/vm/scratch/{name}", "--set=workdir=/", "--set=network.publish.web=80"]
    return [RANCHSHIM, "run", *settings, "--", *command]


def ipv4_settings():
    return subprocess.check_output(["sysctl", "--all", "--pattern", r"^net\.ipv4\.(ip_|conf\.(all|default))"])


def ports_of(name):
    result = subprocess.run([RANCHSHIM, "status", name, "--json"], capture_output=True)
    status = json.loads(result.stdout) if result.returncode == 0 else {}
    return status.get("state") == "ready" and status["ports"]


def test_forwarding_is_asked_for_on_the_host_network_and_turned_on_elsewhere():
    FORWARDING.write_text("0")

    refused = subprocess.run(run_command("acme", "true"), capture_output=True, text=True)
    elsewhere = subprocess.run(["unshare", "--net", *run_command("acme", "true")], capture_output=True, text=True)

    assert refused.returncode == 125
    assert "sysctl -w net.ipv4.ip_forward=1" in refused.stderr
    assert elsewhere.returncode == 0, elsewhere.stderr
    assert FORWARDING.read_text() == "0\n"


def test_on_the_host_network_a_tenant_gets_a_range_and_no_setting_changes():
    FORWARDING.write_text("1")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    before = ipv4_settings()
    launcher = subprocess.Popen(run_command("globex", "socat", "TCP-LISTEN:80,fork", "SYSTEM:echo hello"))
    try:
        (port,) = wait_for(lambda: ports_of("globex"), "globex to be ready")
        assert 20000 <= port["host_port"] <= 29999

        def greeting():
            with socket.create_connection(("127.0.0.1", port["host_port"]), TIMEOUT * SLOWDOWN) as connection:
                return connection.recv(100)

        assert wait_for(greeting, "the server to listen") == b"hello\n"
        assert ipv4_settings() == before
    finally:
        launcher.terminate()
        launcher.wait(TIMEOUT * SLOWDOWN)
