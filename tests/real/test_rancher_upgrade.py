"""A real Rancher's volume, through an upgrade and a kill."""

import json

import pytest

from support.hints import printed_command
from support.real.programs import rancher_images
from support.real.rancher import PATIENCE, Rancher
from support.waiting import wait_for

FIRST_THAT_RESETS = (2, 6, 3)
FLAG = "k3s/server/db/reset-flag"


def authority_of(rancher, token):
    status, body = rancher.request("GET", "/v3/settings/cacerts", token=token)
    return json.loads(body)["value"] if status == 200 else ""


def test_an_upgrade_to_2_6_3_is_refused_until_the_printed_steps_bring_the_data_along(node):
    older = [image for image in rancher_images() if image.version < FIRST_THAT_RESETS]
    newer = [image for image in rancher_images() if image.version == FIRST_THAT_RESETS]
    if not older or not newer:
        pytest.skip("needs Rancher 2.6.3 and an older one")
    old = Rancher(node, older[-1]).start()
    token = old.login()
    authority = wait_for(lambda: authority_of(old, token), "the certificate authority")
    old.process.kill()

    moved = Rancher(node, older[-1]).start("--set", "network.address=198.18.9.9")
    moved.process.wait_output("started at", PATIENCE)
    moved.process.kill()
    assert "the address changes" in moved.process.stderr and "reset" not in moved.process.stderr

    refused = Rancher(node, newer[0]).start()
    assert refused.process.wait() == 125 and "would start empty" in refused.process.output
    refused.container.boot("sh", "-ec", printed_command(refused.process.output)).wait()

    new = Rancher(node, newer[0]).start()
    new.process.wait_output("started at", PATIENCE)
    if "member update" in new.process.output:
        step = printed_command(new.process.output)
        wait_for(lambda: new.container.run("sh", "-c", step, check=False).returncode == 0, "etcd", PATIENCE)
    wait_for(lambda: not new.process.running or new.accepts(token), "the old login", PATIENCE)
    assert authority_of(new, token) == authority


def test_a_rancher_that_is_killed_in_its_reset_starts_again(node, rancher):
    if rancher.version < FIRST_THAT_RESETS:
        pytest.skip("this Rancher does not reset")
    first = Rancher(node, rancher).start()
    token = first.login()
    first.process.kill()
    killed = Rancher(node, rancher).start()
    wait_for((killed.volume / FLAG).exists, "the reset", PATIENCE)
    killed.process.kill()
    assert (killed.volume / FLAG).exists()

    again = Rancher(node, rancher).start()

    again.login()
    assert again.accepts(token)
