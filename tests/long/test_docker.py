"""The Containerfile and the Docker examples under Debian's Docker, with a stand-in image tagged rancher/rancher."""

import json

import pytest

from support import places, shipped
from support.rancher_image import StandInImage
from support.waiting import wait_for

pytestmark = pytest.mark.vm("v2")

TAG = {"RANCHER_TAG": "stand-in"}
PATIENCE = 300
# It takes longer to close than the 10 s that Docker gives by default.
ENTRYPOINT = """#!/bin/sh
trap 'sleep 12; echo closed >>www/journal; exit 0' TERM
mkdir -p www
echo "started${1:+ $1}" >>www/journal
httpd -f -p 443 -h www &
wait
"""


class Docker:
    """An engine of the node's own."""

    def __init__(self, node):
        self.node = node
        shipped.vacate_root_cgroup(node)
        # Ahead of any other client that the machine has.
        node.run("ln", "-sf", f"{places.NODE_DEBIAN}/usr/bin/docker", "/usr/local/bin")
        node.write("/srv/daemon.json", "{}")
        node.spawn("dockerd", "--config-file=/srv/daemon.json").wait_output("API listen on", PATIENCE)
        StandInImage(ENTRYPOINT).write(node.path("/srv/image.tar"), "rancher/rancher:stand-in")
        self("load", "--input=/srv/image.tar")

    def __call__(self, *arguments, **options):
        return self.node.run("docker", *arguments, timeout=PATIENCE, **options).stdout.strip()

    def wait_for_journal(self, port, *lines):
        curl = ["curl", "--silent", "--max-time", "20", f"http://{self.node.address}:{port}/journal"]
        wait_for(lambda: self.node.outside.run(*curl, check=False).stdout.splitlines() == list(lines), str(lines))

    def address(self, container):
        return json.loads(self("exec", container, "/opt/ranchshim/ranchshim", "status", "--json"))["address"]

    def exit_status(self, container):
        return int(self("inspect", "--format={{.State.ExitCode}}", container))


@pytest.fixture
def docker(node):
    engine = Docker(node)
    yield engine
    for container in engine("ps", "--all", "--quiet").split():
        print(node.run("docker", "logs", "--tail=20", container).stderr)


def test_the_run_example_stops_its_workload_cleanly_and_starts_again_on_its_data(node, docker):
    docker("load", "--input", shipped.in_node(shipped.IMAGE))
    docker("run", "--rm", "--volume=/opt/ranchshim:/target", docker("images", "--quiet", "localhost/ranchshim"))

    node.run(shipped.in_node(shipped.EXAMPLES / "docker-run.sh"), "acme", "8443", env=TAG)

    docker.wait_for_journal(8443, "started")
    address = docker.address("acme")
    assert address in docker("exec", "acme", "/opt/ranchshim/ranchshim", "exec", "--", "ip", "address")
    docker("stop", "acme")
    assert docker.exit_status("acme") == 0
    docker("start", "acme")
    docker.wait_for_journal(8443, "started", "closed", "started")
    assert docker.address("acme") == address


def test_the_containerfile_gives_an_image_that_takes_the_stock_arguments(docker):
    containerfile = shipped.in_node(places.SOURCE / "deploy/Containerfile")
    bundle = shipped.in_node(shipped.BUNDLE)
    docker("build", "--file", containerfile, "--build-arg=RANCHER_TAG", "--tag=shimmed", bundle, env=TAG)

    docker("run", "--detach", "--name=acme", "--privileged", "--publish=8443:443", "shimmed", "--no-cacerts")

    docker.wait_for_journal(8443, "started --no-cacerts")
    assert docker.address("acme") in docker("exec", "acme", "ranchshim", "exec", "--", "ip", "address")
    docker("stop", "--time=40", "acme")
    assert docker.exit_status("acme") == 0


def test_the_compose_example_runs_two_tenants_and_stops_both_cleanly(node, docker):
    program = places.CACHE / "kubernetes/compose/bin/docker-compose"
    if not program.exists():
        pytest.skip("needs Compose: put micromamba on PATH and run scripts/install-kubernetes")
    compose = [shipped.in_node(program), "--file", shipped.in_node(shipped.EXAMPLES / "compose.yaml")]
    node.run("ranchshim", "install", "/opt/ranchshim")

    for journal in (["started"], ["started", "closed", "started"]):
        node.run(*compose, "up", "--detach", env=TAG, timeout=PATIENCE)
        docker.wait_for_journal(8443, *journal)
        docker.wait_for_journal(9443, *journal)
        node.run(*compose, "down", env=TAG, timeout=PATIENCE)
