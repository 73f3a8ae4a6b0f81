"""Mistakes that other runtimes have published: planted symlinks, stray descriptors, text that is taken for more."""

import fcntl
import json
import os
import shutil
import socket
import struct
import termios
import tty

import pytest

from support import linux
from support.network import Inside
from support.profiles import idle_tenant
from support.waiting import TIMEOUT, wait_for

DATA = "/var/lib/ranchshim/acme"
MODES = pytest.mark.parametrize(
    "mode",
    ["", pytest.param("security.user_namespace = true\n", marks=pytest.mark.new_kernel)],
    ids=["default", "user-namespace"],
)
FATAL = 'level=fatal msg="{}"'
METRICS = "health.listen = '127.0.0.1:9465'\n"

pytestmark = pytest.mark.heavy


class Canary:
    """A file, and a folder that holds it. Reading either moves its access time off zero."""

    text = FATAL.format("canary")

    def __init__(self, node, mode=0o644):
        node.write("/srv/canary/file", self.text, mode)
        self._paths = [node.path("/srv/canary"), node.path("/srv/canary/file")]
        for path in self._paths:
            os.utime(path, (0, 0))
        self._before = self._state()

    def _state(self):
        return [(status.st_atime_ns, status.st_ctime_ns) for status in map(os.stat, self._paths)]

    @property
    def untouched(self):
        return self._state() == self._before


def plant(node, path, target):
    link = node.path(f"{DATA}/{path}")
    link.parent.mkdir(parents=True, exist_ok=True)
    if link.is_dir():
        shutil.rmtree(link)
    link.unlink(missing_ok=True)
    link.symlink_to(target)


def metrics(node):
    return node.run("curl", "-sf", "http://127.0.0.1:9465/metrics").stdout


def test_the_canary_notices_a_read_and_a_write(node):
    for script in ("cat /srv/canary/file", "ls /srv/canary", "touch /srv/canary/new", "chgrp 1 /srv/canary"):
        canary = Canary(node)
        wait_for(lambda: node.run("sh", "-c", script) and not canary.untouched, f"the canary to notice {script}", 5)


@MODES
def test_launch_and_remove_follow_no_symlink_in_the_data_directory(node, mode):
    canary = Canary(node)
    # On the node's disk: its root is an overlay, whose owners the VM's kernel cannot map into a user namespace.
    node.write("/srv/given", "")
    volume = "{ source = '/srv/given', target = '/var/lib/rancher/certs/file' }"
    log = "{ source = '/srv/given', target = '/var/log/audit/file' }"
    tenant = idle_tenant(node, "k3s", f"{mode}storage.root = 'overlay'\nstorage.mounts = [{volume}, {log}]")
    own = ["private", "private/var", "private/var/lib/kubelet", "private/etc/rancher/node", "private/var/log/audit"]
    folders = ["certs", "etcd", "k3s", "k3s/server/db/etcd", "k3s/agent/containerd", "management-state", ".ranchshim"]
    folders += [f".ranchshim/{name}" for name in (*own, "scratch", "scratch/tmp", "scratch/upper")]
    files = ["certs/file", "k3s/server/db/state.db", "k3s/server/db/reset-flag", "k3s/agent/containerd/containerd.log"]
    files += [f".ranchshim/{name}" for name in ("lock", "identity.json", "identity.json.new", "removing")]
    statuses = set()
    for path in folders + files:
        plant(node, path, "/srv/canary" if path in folders else "/srv/canary/file")
        launch = node.run("ranchshim", "run", "-c", tenant.file, "--set", "profile=k3s", "--", "false", check=False)
        statuses.add(launch.returncode)
        assert canary.untouched, f"launch followed {path}"
        node.run("ranchshim", "remove", "acme", "--yes", check=False)
        assert canary.untouched, f"remove followed {path}"
        shutil.rmtree(node.path(DATA), ignore_errors=True)
    assert statuses == {1, 125}


@MODES
def test_no_descriptor_or_working_directory_leads_outside(node, mode):
    node.write("/var/lib/ranchshim/globex/canary", "")
    tenant = node.tenant("acme", mode + "workdir = '/'")
    wrapper = f"cd /var/lib/ranchshim/globex; exec 7<. 8<canary; exec ranchshim run -c {tenant.file} -- sleep 1000"
    node.spawn("sh", "-c", wrapper)
    wait_for(lambda: tenant.exec("true", check=False).returncode == 0, "the tenant")
    proc = node.path(f"/proc/{tenant.status()['pid']}/root/proc")
    assert sorted(os.listdir(proc / "2/fd")) == ["0", "1", "2"]
    for process in (proc / "1", proc / "2"):
        assert os.path.samefile(process / "cwd", process / "root")
    kinds = [os.readlink(fd).split(":")[0] for fd in (proc / "1/fd").iterdir() if int(fd.name) > 2]
    assert set(kinds) == {"socket", "anon_inode", "/proc/1/mountinfo"}
    assert node.sh("exec 7</srv; ranchshim exec acme -- sh -c 'ls /proc/$$/fd'").split() == ["0", "1", "2"]

    for command in ("exec acme", "run --name other"):
        result = node.run("sh", "-c", f"ranchshim {command} -- ls /dev/stdin/ </var/lib/ranchshim/globex", check=False)
        assert (result.returncode, result.stdout) == (125, "")
        assert "a directory as its stdin" in result.stderr


@MODES
def test_exec_and_a_command_check_are_confined_as_the_workload_is(node, mode):
    describe = (
        "readlink /proc/$$/ns/*; cat /proc/$$/cgroup; grep -E '^(Cap|Seccomp|NoNewPrivs|Uid|Gid)' /proc/$$/status"
    )
    check = json.dumps(["sh", "-c", f"test -e /run/check || ({describe}) > /run/check"])
    toml = f"{mode}security.drop_capabilities = ['NET_RAW']\nhealth.check = {check}"
    tenant = node.tenant("acme", toml, f"{describe}; echo up; sleep 1000").start().wait_ready()
    tenant.launcher.wait_output("up\n")
    workload = tenant.launcher.stdout.removesuffix("up\n")
    assert "Seccomp:\t2" in workload and workload != node.sh(describe)
    assert tenant.sh(describe) == workload
    assert tenant.sh("cat /run/check") == workload


def test_neither_exec_nor_the_workload_can_type_into_the_callers_terminal(node):
    typist = ["python3", "-c", "import fcntl, termios; fcntl.ioctl(2, termios.TIOCSTI, b'x')"]
    node.tenant("acme", "security.seccomp = false").start().wait_ready()

    def typed_by(*command):
        master, slave = os.openpty()
        with open(master), open(slave):
            tty.setraw(slave)
            status = node.spawn(*command, *typist, stderr=slave).wait()
            return status, struct.unpack("i", fcntl.ioctl(slave, termios.FIONREAD, bytes(4)))[0]

    assert typed_by() == (0, 1)
    # Even with no filter: the command types into a terminal of its own.
    assert typed_by("ranchshim", "exec", "acme", "--") == (0, 0)
    assert typed_by("ranchshim", "run", "--name", "globex", "--") == (1, 0)


@MODES
@pytest.mark.parametrize("runtime_dir", ["/run/ranchshim", "/srv/state"])
def test_no_control_socket_is_in_a_tenants_reach(node, mode, runtime_dir):
    environment = {"RANCHSHIM_RUNTIME_DIR": runtime_dir}
    for name in ("globex", "acme"):
        node.tenant(name, mode, "echo up; sleep 1000").start(env=environment).launcher.wait_output("up\n")
    search = "find /run /srv /proc/1/root/run /proc/1/root/srv -type s 2>/dev/null; grep ranchshim /proc/net/unix; true"
    assert f"{runtime_dir}/tenants/globex/" in node.sh(search)
    assert node.run("ranchshim", "exec", "acme", "--", "sh", "-c", search, env=environment).stdout == ""


@pytest.mark.new_kernel
def test_root_in_a_user_namespace_cannot_reach_a_sibling_or_the_node(node):
    node.sysctl("net.ipv4.ip_forward", 1)
    acme, globex = (Inside(node.tenant(name, "security.user_namespace = true").start()) for name in ("acme", "globex"))
    for host, address in [(globex, globex.address), (node, node.address), (node.outside, node.outside.address)]:
        host.listen(address, 7000)
        client = acme.socket()
        client.settimeout(0.3 if host is not node.outside else None)
        assert (client.connect_ex((address, 7000)) == 0) == (host is node.outside)


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_a_tenants_log_line_stays_text_wherever_it_is_repeated(node, log_format):
    line = FATAL.format('start\\033[2J\\033]0;title\\007\\302\\233\\377\\033Eranchshim: forged \\\\"} 1 end')
    script = f"printf '{line}\\n' >> /var/lib/rancher/k3s.log; exit 1"
    toml = f"profile = 'rancher'\nlifecycle.restart = 'always'\n{METRICS}"
    tenant = node.tenant("acme", toml, script).start("--log-format", log_format)
    tenant.launcher.wait_output("forged")
    assert "forged" in wait_for(lambda: tenant.status()["last_exit"], "the exit")["detail"]
    reports = [node.run("ranchshim", *command).stdout for command in (["status"], ["list"], ["list", "--json"])]
    samples = metrics(node)
    tenant.stop()
    assert "forged" in reports[0] and "forged" not in samples
    for text in (*reports, tenant.output):
        assert text.replace("\n", "").isprintable()
    if log_format == "json":
        assert all(json.loads(entry)["message"] for entry in tenant.output.splitlines())


def test_values_from_env_appear_in_no_log_metric_status_or_plan(node):
    secret = "s3cr3t-t0ken"
    toml = f"profile = 'rancher'\nenv.TOKEN = '{secret}'\n{METRICS}lifecycle.restart = 'always'\n"
    toml += "health.check = ['sh', '-c', 'echo refused $TOKEN; false']\nhealth.start_timeout = '500ms'"
    script = "echo level=fatal bad token $TOKEN $OTHER >> /var/lib/rancher/k3s.log; sleep 1000"
    tenant = node.tenant("acme", toml, script).start("--log-level", "debug", "--set", f"env.OTHER={secret}-and-more")
    tenant.launcher.wait_output("bad token")
    commands = [["status"], ["status", "--json"], ["list"], ["check", tenant.file], ["check", tenant.file, "--json"]]
    texts = [metrics(node), *(node.run("ranchshim", *command).stdout for command in commands)]
    assert secret in node.path(f"{DATA}/k3s.log").read_text()
    tenant.stop()
    stored = node.sh(f"cat /run/ranchshim/tenants/acme/*.json {DATA}/.ranchshim/*.json")
    assert [text for text in (*texts, stored, tenant.output) if secret in text or "and-more" in text] == []

    for mistake in (f"env.TOKEN = ['{secret}']", f"env = 'TOKEN={secret}'", f"env.TOKEN = '{secret}"):
        tenant.configure(mistake)
        assert tenant.start().wait() == 125 and secret not in tenant.output


@pytest.mark.new_kernel
def test_a_symlink_from_a_user_namespace_does_not_borrow_roots_right_to_read(node):
    canary = Canary(node, mode=0o600)
    check = "{ url = 'https://127.0.0.1:6443/', ca_file = '/run/ca.crt' }"
    toml = f"security.user_namespace = true\nprofile = 'k3s'\nhealth.check = {check}"
    script = "for at in /run/ca.crt /etc/rancher/k3s/k3s.yaml; do ln -s /srv/canary/file $at; done; echo up; sleep 1000"
    tenant = node.tenant("acme", toml, script).start()
    tenant.launcher.wait_output("up\n")
    result = node.run("ranchshim", "kubeconfig", check=False)
    assert result.returncode == 1 and "Permission denied" in result.stderr

    # Once a second check connects, the first is over.
    network = os.open(node.path(f"/proc/{tenant.status()['pid']}/ns/net"), os.O_RDONLY)
    with open(network), linux.entered("net", network), socket.create_server(("127.0.0.1", 6443)) as server:
        server.settimeout(TIMEOUT)
        for _ in range(2):
            server.accept()[0].close()
    assert canary.untouched

    tenant.sh("cd /etc/rancher/k3s; rm k3s.yaml; umask 077; echo 'kind: Config' > k3s.yaml")
    assert "cannot use /etc/rancher/k3s/k3s.yaml" in node.run("ranchshim", "kubeconfig", check=False).stderr
