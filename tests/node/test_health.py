"""Health checks, restarts, and what the launcher tells orchestrators."""

import re
import signal
import socket

import pytest

from support import places
from support.network import Inside
from support.supervision import HTTP_CHECK, HTTPD, LISTEN, PORT, exchange, get, metrics, probes, wait_state
from support.waiting import wait_for

pytestmark = pytest.mark.heavy

HEALTHZ = "/var/lib/ranchshim/acme/www/healthz"
QUICK = "health.period = '50ms'\nhealth.timeout = '2s'\nhealth.failures = 2\nlifecycle.backoff_max = '50ms'\n"
SLOW_TO_STOP = "lifecycle.stop_timeout = '1h'\n"


def test_a_slow_start_outlasts_many_periods_and_a_later_hang_is_restarted_with_its_cause(node):
    toml = f"{HTTP_CHECK}{QUICK}{LISTEN}lifecycle.restart = 'on-failure'\nlifecycle.stop_timeout = '100ms'"
    count = "echo >> /var/lib/rancher/asked"
    node.write("/var/lib/ranchshim/acme/www/cgi-bin/count", f"#!/bin/sh\n{count}\nexec cat ../answer\n", 0o755)
    node.write("/var/lib/ranchshim/acme/www/answer", "HTTP/1.0 503 Starting\r\n\r\n")
    tenant = node.tenant("acme", toml.replace("healthz", "cgi-bin/count") + "\nnetwork.publish.web = 80", HTTPD).start()
    first = wait_state(tenant, "starting")
    wait_for(lambda: len(node.path("/var/lib/ranchshim/acme/asked").read_text()) > 10, "ten failed checks")
    assert probes(node) == (200, 503)

    node.write("/var/lib/ranchshim/acme/www/answer", "HTTP/1.0 200 OK\r\n\r\n")
    assert (wait_state(tenant, "ready")["pid"], probes(node)) == (first["pid"], (200, 200))
    machine_id = tenant.sh("cat /etc/machine-id; touch /run/old; kill -STOP 2")

    second = wait_state(tenant, "ready", restarts=1)
    assert second["last_exit"]["cause"] == "unhealthy"
    assert "no answer in 2s" in second["last_exit"]["detail"]
    assert second["pid"] != first["pid"]
    assert (second["address"], second["ports"]) == (first["address"], first["ports"])
    assert tenant.sh("test ! -e /run/old; cat /etc/machine-id") == machine_id
    node.outside.connect(node.address, 80)
    assert metrics(node, tenant)['restarts_total{cause="unhealthy"}'] == 1


def test_readiness_is_seen_without_waiting_for_the_period(node):
    tenant = node.tenant("acme", f"{HTTP_CHECK}health.period = '1h'", HTTPD).start("--log-level", "debug")
    tenant.launcher.wait_output("status 404")
    node.write(HEALTHZ, "")
    tenant.wait_ready()


def test_one_helper_makes_all_the_checks_of_a_start_and_ends_with_it(node):
    tenant = node.tenant("acme", f"{HTTP_CHECK}health.period = '1h'", HTTPD.replace(" -f ", " -f -v ")).start()
    status = wait_state(tenant, "starting")

    def helpers_after(checks):
        wait_for(lambda: tenant.output.count("response:404") >= checks, "failed checks")
        return set(node.sh(f"pgrep -P {status['launcher_pid']}").split()) - {str(status["pid"])}

    assert helpers_after(2) == helpers_after(5) != set()
    node.write(HEALTHZ, "")
    tenant.wait_ready()
    wait_for(lambda: not helpers_after(5), "the helper to end")


def test_a_start_goes_on_after_a_check_that_hung(node):
    tenant = node.tenant("acme", f"{HTTP_CHECK}health.timeout = '300ms'").start("--log-level", "debug")
    pid = wait_state(tenant, "starting")["pid"]
    node.spawn("nsenter", "-t", pid, "-n", "socat", "TCP-LISTEN:80,reuseaddr", "PIPE:/srv/never!!OPEN:/dev/null")
    tenant.launcher.wait_output("no answer in 300ms")
    node.write(HEALTHZ, "")
    node.spawn("ranchshim", "exec", "--", "sh", "-c", HTTPD)
    tenant.wait_ready()


def test_failures_count_only_in_a_row(node):
    # Fails at every other check, once it has passed the first.
    script = "cd /var/lib/rancher; echo >> rounds; test $(( $(wc -l < rounds) % 2 )) = 1"
    tenant = node.tenant("acme", f"{QUICK}health.check = ['sh', '-c', '{script}']").start().wait_ready()
    wait_for(lambda: tenant.output.count("health check failed (1 of 2)") >= 3, "three single failures")
    assert tenant.status()["state"] == "ready"


def test_a_start_that_never_gets_ready_is_ended_as_a_failure_and_livez_says_so(node):
    toml = f"health.check = 'tcp://localhost:80'\nhealth.start_timeout = '1500ms'\n{LISTEN}{SLOW_TO_STOP}"
    tenant = node.tenant("acme", toml, "trap '' TERM; trap 'exit 0' USR1; while :; do sleep 0.1; done").start()
    wait_state(tenant, "unhealthy")
    assert probes(node) == (503, 503)
    tenant.launcher.send_signal(signal.SIGUSR1)
    assert tenant.wait() == 124
    last = tenant.status()["last_exit"]
    assert last["cause"] == "start-timeout" and "Connection refused" in last["detail"]
    assert "health.start_timeout" in last["remedy"] and "acme.toml:3" in tenant.output


def test_checks_are_made_inside_the_tenant(node):
    node.listen("127.0.0.1", 80)
    tenant = node.tenant("acme", "health.check = 'tcp://127.0.0.1:80'").start("--log-level", "debug")
    tenant.launcher.wait_output("Connection refused")
    node.spawn("ranchshim", "exec", "--", "sh", "-c", HTTPD)
    tenant.wait_ready()


def test_a_command_check_that_hangs_is_killed_with_its_children(node):
    toml = "health.check = ['sh', '-c', 'echo >> /var/lib/rancher/n; sleep 999; true']\nhealth.timeout = '100ms'"
    node.tenant("acme", toml).start()
    wait_for(lambda: len(node.path("/var/lib/ranchshim/acme/n").read_text()) > 4, "five checks")
    assert len([line for line in node.snapshot()["processes"] if line.endswith(" sleep 999")]) <= 2


def make_certificates(node):
    node.sh(
        """mkdir -p /var/lib/ranchshim/acme; cd /var/lib/ranchshim/acme
        new() { name=$1; shift; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
            -subj /CN=$name -keyout $name.key -out $name.crt "$@" 2>/dev/null; }
        new ca; new stranger; new client -CA ca.crt -CAkey ca.key
        new server -CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1"""
    )


@pytest.mark.parametrize(
    "host, files, outcome",
    [
        ("127.0.0.1", {"ca_file": "ca.crt", "cert_file": "client.crt", "key_file": "client.key"}, "ready after"),
        ("127.0.0.2", {"cert_file": "client.crt", "key_file": "client.key"}, "ready after"),
        ("127.0.0.2", {"ca_file": "ca.crt"}, "IP address mismatch"),
        ("127.0.0.1", {"ca_file": "stranger.crt"}, "certificate is refused"),
        ("127.0.0.1", {"ca_file": "ca.crt"}, "certificate required"),
        ("127.0.0.1", {"ca_file": "absent.crt"}, "absent.crt: No such file"),
    ],
)
def test_an_https_check_verifies_the_server_and_shows_the_tenants_certificate(node, host, files, outcome):
    make_certificates(node)
    server = "cd /var/lib/rancher; exec openssl s_server -www -cert server.crt -key server.key -CAfile ca.crt -Verify 1"
    members = "".join(f", {key} = '/var/lib/rancher/{name}'" for key, name in files.items())
    tenant = node.tenant("acme", f"health.check = {{ url = 'https://{host}:4433/'{members} }}", server)
    tenant.start("--log-level", "debug").launcher.wait_output(outcome)


@pytest.mark.parametrize("policy, status, runs", [("never", 1, 1), ("on-failure", 0, 3), ("always", 143, 4)])
def test_the_restart_policy_decides_which_exits_are_final(node, policy, status, runs):
    script = "cd /var/lib/rancher; echo >> runs; case $(wc -l < runs) in 1|2) exit 1;; 3) exit 0;; esac; echo fourth"
    tenant = node.tenant("acme", f"{QUICK}lifecycle.restart = '{policy}'", f"{script}; exec sleep 1000").start()
    if policy == "always":
        tenant.launcher.wait_output("fourth")
        tenant.launcher.send_signal(signal.SIGTERM)
    assert tenant.wait() == status
    assert len(node.path("/var/lib/ranchshim/acme/runs").read_text()) == runs


def test_a_tenant_that_could_never_be_launched_is_not_retried(node):
    node.write("/srv/broken", "#!/nowhere\n", 0o755)
    assert node.tenant("acme", "lifecycle.restart = 'always'", ["/srv/broken"]).start().wait() == 127


def test_livez_is_never_green_over_a_crash_loop_even_while_a_run_is_ready(node):
    before = node.snapshot()
    script = "cd /var/lib/rancher; echo >> runs; [ $(wc -l < runs) -gt 2 ] && exec sleep 1000"
    tenant = node.tenant("acme", f"{LISTEN}lifecycle.restart = 'on-failure'", script).start()
    wait_state(tenant, "ready", restarts=2)
    assert get(node, "/livez") == (503, "ready, in a crash loop\n")
    first, second = map(float, re.findall(r"restarting in ([\d.]+)s", tenant.output))
    assert 0.5 <= first <= 1 <= second <= 2

    tenant.exec("kill", "2", check=False)
    assert wait_state(tenant, "backoff")["pid"] is None
    assert probes(node) == (503, 503)
    assert tenant.stop() == 143
    assert node.snapshot() == before


def test_metrics_pass_promtool_and_follow_the_tenant_across_a_restart(node):
    limits = "[resources]\nmemory = '64Mi'\ncpu = '200m'\npids = 32\n[network.publish]\nweb = 80"
    tenant = node.tenant("acme", f"{LISTEN}{QUICK}lifecycle.restart = 'always'\n{limits}").start().wait_ready()
    inside = Inside(tenant)
    listener = inside.listen("0.0.0.0", 80)
    node.outside.connect(node.address, 80).sendall(bytes(50_000))
    assert len(listener.accept()[0].recv(50_000, socket.MSG_WAITALL)) > 0
    tenant.exec("timeout", "0.5", "sh", "-c", "while :; do :; done", check=False)
    wait_for(lambda: metrics(node, tenant)["network_receive_bytes_total"] > 50_000, "the bytes to be counted")

    seen = metrics(node, tenant)
    assert (seen['state{state="ready"}'], seen['state{state="queued"}'], seen["pids"]) == (1, 0, 2)
    assert (seen["memory_limit_bytes"], seen["cpu_limit_cores"], seen["pids_limit"]) == (64 << 20, 0.2, 32)
    assert min(seen[name] for name in ("cpu_seconds_total", "memory_bytes", "time_to_ready_seconds")) > 0
    assert seen["network_transmit_bytes_total"] < seen["network_receive_bytes_total"]
    node.run("promtool", "check", "metrics", input=get(node, "/metrics")[1])

    inside.close()
    tenant.exec("kill", "2", check=False)
    wait_state(tenant, "ready", restarts=1)
    later = metrics(node, tenant)
    assert later['restarts_total{cause="signal"}'] == 1
    assert all(later[name] >= seen[name] for name in seen if "_total" in name)


def test_the_alert_rules_pass_promtool_and_name_only_metrics_that_exist(node):
    rules = f"{places.NODE_SOURCE}/deploy/alerts.yaml"
    node.run("promtool", "check", "rules", rules)
    node.run("promtool", "test", "rules", f"{places.NODE_SOURCE}/tests/deploy/alerts-test.yaml")
    node.tenant("acme", f"{LISTEN}[resources]\nmemory = '64Mi'\npids = 32").start().wait_ready()
    node.run("ranchshim", "backup", "acme", "--stop", "--to", "/srv")
    wait_for(lambda: probes(node) == (200, 200), "the tenant to run again")
    offered = set(re.findall(r"ranchshim_\w+", get(node, "/metrics")[1]))
    # It appears once a tenant has a certificate.
    offered.add("ranchshim_certificate_expiry_timestamp_seconds")
    assert set(re.findall(r"ranchshim_\w+", node.path(rules).read_text())) <= offered


def test_slow_oversized_and_many_requests_stall_nothing_and_hold_nothing(node):
    tenant = node.tenant("acme", LISTEN).start().wait_ready()

    def connections():
        return node.sh(f"ss -Htnp sport = :{PORT}").count("ranchshim")

    for _ in range(300):
        node.connect("127.0.0.1", PORT).send(b"GET /liv")
    assert probes(node) == (200, 200)
    assert 0 < connections() <= 64
    assert exchange(node, b"GET /livez HTTP/1.1\r\nX: " + b"x" * 9000)[0] == 431
    assert exchange(node, b"\0\1 not http\r\n\r\n")[0] == 400
    assert exchange(node, b"DELETE /livez HTTP/1.1\r\n\r\n")[0] == 405
    assert exchange(node, b"HEAD /livez?x HTTP/1.0\r\n\r\n") == (200, "")
    assert get(node, "/nope")[0] == 404
    wait_for(lambda: connections() == 0, "slow clients to be dropped")
    assert tenant.stop() == 143


def test_a_taken_health_port_refuses_the_launch_before_anything_is_made(node):
    node.listen("127.0.0.1", PORT)
    tenant = node.tenant("acme", LISTEN).start()
    assert tenant.wait() == 125
    assert "health.listen (/etc/tenants/acme.toml:2)" in tenant.output
    assert not node.path("/var/lib/ranchshim").exists()


def test_systemd_hears_ready_only_after_the_check_passes_and_then_stopping(node):
    systemd = node.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    systemd.bind("\0notify")
    tenant = node.tenant("acme", HTTP_CHECK, HTTPD).start(env={"NOTIFY_SOCKET": "@notify"})
    assert [systemd.recv(100), systemd.recv(100)] == [b"STATUS=queued", b"STATUS=starting"]
    assert tenant.sh('echo "[$NOTIFY_SOCKET]"') == "[]\n"
    node.write(HEALTHZ, "")
    assert systemd.recv(100) == b"READY=1\nSTATUS=ready"
    tenant.stop()
    assert systemd.recv(100) == b"STOPPING=1"


def test_an_unhealthy_workload_that_dies_of_the_term_is_not_taken_for_a_clean_stop(node):
    assert node.tenant("acme", "health.check = ['false']\nhealth.start_timeout = '500ms'").start().wait() == 124
