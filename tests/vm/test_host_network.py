"""The kernel's initial network namespace, which only a VM can lend."""

import http.client
import json
import socket
import subprocess
from contextlib import closing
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


def test_while_the_hosts_forwarding_is_off_a_tenant_is_not_ready_and_nothing_is_set_or_restarted():
    FORWARDING.write_text("1")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    command = run_command("initech", "sleep", "infinity")
    launcher = subprocess.Popen([*command[:2], "--set=health.listen=127.0.0.1:9465", *command[2:]])

    def ask(path):
        with closing(http.client.HTTPConnection("127.0.0.1", 9465, timeout=TIMEOUT * SLOWDOWN)) as connection:
            connection.request("GET", path)
            answer = connection.getresponse()
            return answer.status, answer.read().decode()

    try:
        wait_for(lambda: ask("/readyz")[0] == 200, "initech to be ready")

        FORWARDING.write_text("0")
        wait_for(lambda: ask("/readyz")[0] == 503, "the outage", 10)
        assert "IPv4 forwarding is off on the host network" in ask("/readyz")[1]
        assert ask("/livez")[0] == 200
        assert FORWARDING.read_text() == "0\n"

        FORWARDING.write_text("1")
        wait_for(lambda: ask("/readyz")[0] == 200, "the outage to end", 10)
        assert json.loads(subprocess.check_output([RANCHSHIM, "status", "initech", "--json"]))["restarts"] == 0
    finally:
        launcher.terminate()
        launcher.wait(TIMEOUT * SLOWDOWN)
