"""check, list, status, stop and remove, and what bad input gets from each."""

import json
import os
import pty

import pytest

from support.waiting import wait_for

NOBODY = 65534


def ranchshim(node, *arguments, **options):
    return node.run("ranchshim", *arguments, check=False, **options)


def files(node):
    tops = [node.path(top) for top in ("/var/lib", "/run", "/srv", "/etc/rancher")]
    # A neighbour gives up its slot just after it is ready.
    found = [path for top in tops for path in top.rglob("*") if not path.match("gate/slot-*")]
    return sorted(str(path) for path in found if not path.match("ranchshim/tenants"))


@pytest.mark.heavy
def test_every_command_has_help_with_examples(node):
    top = ranchshim(node, "--help").stdout
    commands = [line.split()[0] for line in top.split("Commands:\n")[1].split("\n\n")[0].splitlines() if line[2] != " "]
    assert {"run", "check", "list", "status", "exec", "stop", "remove"} <= set(commands)
    for command in commands:
        result = ranchshim(node, command, "--help")
        assert result.returncode == 0
        assert f"ranchshim {command}" in result.stdout.split("Examples:")[1]
    assert ranchshim(node, "--version").stdout.startswith("ranchshim 0.")


@pytest.mark.heavy
def test_misuse_is_2_and_failure_is_1_but_both_are_125_for_run_and_exec(node):
    for arguments, status, message in [
        ([], 2, "no command"),
        (["statuss"], 2, 'did you mean "status"'),
        (["list", "--nope"], 2, "--nope"),
        (["list", "--", "x"], 2, "takes nothing"),
        (["check"], 2, "PATH"),
        (["status"], 1, "there is no tenant"),
        (["stop", "../etc"], 1, "not a tenant name"),
        (["run", "--nope"], 125, "--nope"),
        (["run", "sleep", "1"], 125, 'put "--" before'),
        (["exec", "acme", "--", "true"], 125, 'no tenant "acme"'),
    ]:
        result = ranchshim(node, *arguments)
        assert (result.returncode, result.stdout) == (status, ""), arguments
        assert message in result.stderr


@pytest.mark.heavy
@pytest.mark.parametrize(
    "toml, command, status, message, remedy",
    [
        ("[resources]\nmemory = 4Gi", ["true"], 125, "acme.toml:3:", 'memory = "4Gi"'),
        ("[resources]\nmemroy = '4Gi'", ["true"], 125, "acme.toml:3: resources.memroy", '"resources.memory"?'),
        ("[resources]\npids = true", ["true"], 125, "acme.toml:3: resources.pids: must be a whole", "from 2 to"),
        ("[resources]\nmemory = '4G'", ["true"], 125, "acme.toml:3:", "did you mean 4Gi?"),
        ("", None, 125, "acme.toml: there is no command", 'after "--"'),
        ("", ["no-such-program"], 127, "command not found", "PATH"),
        ("", ["/etc/passwd"], 126, "Permission denied", "chmod +x"),
        ("", ["/tmp/script"], 127, "hidden by the tenant's own /tmp", "storage.mounts"),
        ("workdir = '/tmp/work'", ["true"], 125, "acme.toml:2: workdir: /tmp/work is hidden", "storage.mounts"),
        ("storage.mounts = [{source = '/nil', target = '/x'}]", ["true"], 125, "acme.toml:2:", "create it"),
        ("storage.data_dir = '/etc'", ["true"], 125, "belongs to the system", "/srv/NAME"),
        ("network.port_range = '20050-20149'", ["true"], 125, '"globex"', "acme.toml:2"),
    ],
)
def test_bad_input_gets_one_error_with_its_remedy_and_creates_nothing(node, toml, command, status, message, remedy):
    node.write("/tmp/script", "#!/bin/sh\n", 0o755)
    node.path("/tmp/work").mkdir()
    node.tenant("globex", "network.port_range = '20000-20099'").start().wait_ready()
    before = node.snapshot(), files(node)

    tenant = node.tenant("acme", toml, command).start()
    assert tenant.wait() == status
    error, hint = tenant.output.splitlines()
    assert message in error
    assert hint.startswith("  hint: ") and remedy in hint
    assert (node.snapshot(), files(node)) == before


@pytest.mark.parametrize(
    "wrapper, message",
    [
        (["setpriv", f"--reuid={NOBODY}"], "not running as root"),
        (["setpriv", "--bounding-set=-sys_admin"], "lacks CAP_SYS_ADMIN"),
        (["setpriv", "--bounding-set=-net_admin"], "lacks CAP_NET_ADMIN"),
    ],
)
def test_missing_privilege_is_named_and_nothing_is_created(node, wrapper, message):
    before = node.snapshot(), files(node)
    result = node.run(*wrapper, "ranchshim", "run", "--name", "acme", "--", "true", check=False)
    assert result.returncode == 125
    assert message in result.stderr and "privileged" in result.stderr
    assert (node.snapshot(), files(node)) == before


def test_check_needs_no_root_repeats_itself_and_shows_null_until_the_first_start(node):
    tenant = node.tenant("acme", "env.TOKEN = 'hunter2'\n[network]\nport_range = 'auto'\npublish.https = 443")
    before = files(node)
    first, second = (node.run("ranchshim", "check", tenant.file, "--json", user=NOBODY).stdout for _ in range(2))
    assert first == second and files(node) == before
    network = json.loads(first)[0]["network"]
    assert (network["address"], network["port_range"], network["ports"][0]["host_port"]) == (None, None, None)

    status = tenant.start().wait_ready().status()
    network = json.loads(node.run("ranchshim", "check", tenant.file, "--json").stdout)[0]["network"]
    assert (network["address"], network["ports"]) == (status["address"], status["ports"])
    text = node.run("ranchshim", "check", tenant.file).stdout
    assert status["address"] in text and "TOKEN" in text
    assert "hunter2" not in text + first + json.dumps(status) + tenant.output


@pytest.mark.heavy
def test_check_reports_every_bad_file_and_every_clash_in_a_directory(node):
    node.tenant("acme", "network.port_range = '20000-20099'")
    node.tenant("globex", "network.port_range = '20099-20199'")
    node.tenant("initech", "nope = 1")
    result = ranchshim(node, "check", "/etc/tenants")
    assert result.returncode == 1
    assert 'globex.toml:2: network.port_range: 20099-20199 overlaps 20000-20099 of tenant "acme"' in result.stderr
    assert "initech.toml:2: nope: unknown key" in result.stderr


def test_list_and_status_describe_running_and_stopped_tenants(node):
    assert json.loads(ranchshim(node, "list", "--json").stdout) == []
    acme = node.tenant("acme", "network.publish.web = { port = 80, host_port = 8080 }").start().wait_ready()
    assert json.loads(ranchshim(node, "status", "--json").stdout)["name"] == "acme"
    assert node.tenant("globex", command="exit 3").start().wait() == 3

    running, stopped = json.loads(ranchshim(node, "list", "--json").stdout)
    assert node.path(f"/proc/{running['pid']}/status").read_text().count(f"PPid:\t{running['launcher_pid']}\n") == 1
    assert running["address"] in acme.sh("hostname -I")
    assert running["ports"] == [{"name": "web", "protocol": "tcp", "port": 80, "host_port": 8080, "host_ip": None}]
    assert (running["data_dir"], running["restarts"], running["last_exit"]) == ("/var/lib/ranchshim/acme", 0, None)
    assert (stopped["state"], stopped["pid"], stopped["last_exit"]["cause"]) == ("stopped", None, "exited")

    rows = [row.split() for row in ranchshim(node, "list").stdout.splitlines()]
    assert [row[:2] for row in rows] == [["NAME", "STATE"], ["acme", "ready"], ["globex", "stopped"]]
    assert "8080->80/tcp" in ranchshim(node, "status", "acme").stdout
    assert "name one of: acme, globex" in ranchshim(node, "status").stderr
    assert "use sudo" in ranchshim(node, "list", user=NOBODY).stderr


def test_a_stopped_tenant_is_still_known_after_the_node_restarts(node):
    node.tenant("acme", command="exit 3").start().wait()
    node.tenant("globex", "storage.data_dir = '/srv/globex'", "true").start().wait()
    node.sh("rm -r /run/ranchshim")
    acme, globex = json.loads(ranchshim(node, "list", "--json").stdout)
    assert (acme["name"], acme["last_exit"]["status"], globex["data_dir"]) == ("acme", 3, "/srv/globex")
    assert json.loads(ranchshim(node, "status", "--data-dir", "/srv/globex", "--json").stdout)["name"] == "globex"


def test_stop_returns_only_when_everything_is_gone(node):
    before = node.snapshot()
    tenant = node.tenant("acme", command="trap 'sleep 0.3; exit 0' TERM; echo up; sleep 1000 & wait").start()
    tenant.launcher.wait_output("up\n")
    node.run("ranchshim", "stop")
    assert node.snapshot() == before
    assert tenant.wait() == 0
    assert "not running" in node.run("ranchshim", "stop", "acme").stderr


@pytest.mark.heavy
def test_logs_can_be_json_and_quiet(node):
    tenant = node.tenant("acme", command="exit 3").start("--log-format", "json")
    tenant.wait()
    last = [json.loads(line) for line in tenant.output.splitlines()][-1]
    assert (last["level"], last["tenant"], last["message"]) == ("error", "acme", "exited with status 3")
    assert last["time"].endswith("Z")
    assert node.run("ranchshim", "--log-level", "error", "run", "--name", "acme", "--", "true").stderr == ""


def test_remove_deletes_a_stopped_tenant_and_what_its_killed_launcher_left(node):
    node.write("/srv/canary", "alive")
    before = node.snapshot()
    tenant = node.tenant("acme").start().wait_ready()
    tenant.sh("ln -s /srv /var/lib/rancher/link; mkdir -p /var/lib/rancher/a/b; touch /var/log/c")
    assert "it is running" in ranchshim(node, "remove", "acme", "--yes").stderr
    tenant.kill()
    assert "--yes" in ranchshim(node, "remove", "acme").stderr
    assert node.path("/var/lib/ranchshim/acme/a/b").exists()

    node.run("ranchshim", "remove", "acme", "--yes")
    assert list(node.path("/var/lib/ranchshim").iterdir()) == []
    assert json.loads(ranchshim(node, "list", "--json").stdout) == []
    assert node.path("/srv/canary").read_text() == "alive"
    assert node.snapshot() == before


@pytest.mark.heavy
@pytest.mark.parametrize("answer, is_kept", [("y", True), ("acme", False)])
def test_on_a_terminal_remove_asks_for_the_name(node, answer, is_kept):
    node.tenant("acme", command="true").start().wait()
    master, slave = pty.openpty()
    os.write(master, f"{answer}\n".encode())
    result = ranchshim(node, "remove", "acme", stdin=slave)
    os.close(master), os.close(slave)
    assert result.returncode == int(is_kept)
    assert node.path("/var/lib/ranchshim/acme").exists() == is_kept


@pytest.mark.heavy
def test_remove_crosses_no_mount_and_takes_no_stranger_for_a_tenant(node):
    node.tenant("acme", command="mkdir /var/lib/rancher/disk; touch /var/lib/rancher/data").start().wait()
    node.write("/srv/disk/canary", "alive")
    node.sh("mount --bind /srv/disk /var/lib/ranchshim/acme/disk")
    assert "is a mount point" in ranchshim(node, "remove", "acme", "--yes").stderr
    assert "holds no tenant" in ranchshim(node, "remove", "acme", "--data-dir", "/srv/disk", "--yes").stderr
    assert 'not "other"' in ranchshim(node, "remove", "other", "--data-dir", "/var/lib/ranchshim/acme", "-y").stderr
    assert node.path("/srv/disk/canary").exists() and node.path("/var/lib/ranchshim/acme/data").exists()


@pytest.mark.heavy
def test_remove_empties_an_in_place_tenant_only_when_its_directory_is_named(node):
    node.run("ranchshim", "run", "--", "touch", "/var/lib/rancher/data")
    assert "--data-dir /var/lib/rancher" in ranchshim(node, "remove", "default", "--yes").stderr
    assert node.path("/var/lib/rancher/data").exists()
    node.run("ranchshim", "remove", "default", "--yes", "--data-dir", "/var/lib/rancher")
    assert [path.name for path in node.path("/var/lib/rancher").rglob("*")] == [".ranchshim", "lock"]


@pytest.mark.heavy
def test_a_half_removed_tenant_does_not_start_and_can_be_removed_again(node):
    tenant = node.tenant("acme", command="touch /var/lib/rancher/a /var/lib/rancher/b")
    tenant.start().wait()
    node.sh("chattr +i /var/lib/ranchshim/acme/b")
    try:
        assert ranchshim(node, "remove", "acme", "--yes").returncode == 1
    finally:
        node.sh("chattr -i /var/lib/ranchshim/acme/b")
    assert tenant.start().wait() == 125
    assert "half removed" in tenant.output
    node.run("ranchshim", "remove", "acme", "--yes")
    assert not node.path("/var/lib/ranchshim/acme").exists()


@pytest.mark.heavy
def test_a_tenant_that_runs_in_another_container_is_not_reported_as_killed(node):
    node.container(volumes={"/var/lib/rancher": "/srv/volume"}).tenant("acme").start().wait_ready()
    result = ranchshim(node, "status", "--data-dir", "/srv/volume", "--json")
    assert json.loads(result.stdout)["last_exit"] is None
    assert "its data directory is in use" in result.stderr


@pytest.mark.heavy
def test_a_killed_launchers_status_does_not_come_back_to_life_while_the_next_one_starts(node):
    tenant = node.tenant("acme").start().wait_ready()
    killed = tenant.status()["launcher_pid"]
    tenant.kill()
    slowly = ["strace", "-o", "/dev/null", "-e", "inject=renameat:delay_enter=1s:when=1"]
    node.spawn(*slowly, "ranchshim", "run", "-c", tenant.file, "--", "sleep", "infinity")
    assert wait_for(lambda: tenant.status()["launcher_pid"], "the next launcher") != killed


@pytest.mark.heavy
def test_check_plans_several_files_as_up_would_run_them_even_as_pid_1(node):
    container = node.container()
    for name in ("acme", "globex"):
        container.tenant(name, "command = ['true']\nnetwork.publish.web = 80")

    check = container.boot("ranchshim", "check", "/etc/tenants")

    assert check.wait() == 0, check
