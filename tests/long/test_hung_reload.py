"""The time-out of a reload, which is too long for CI to wait for."""

from support.hung_mount import HangingMount
from support.up import Up


def test_a_reload_that_hangs_is_refused_with_the_file_and_a_later_one_works(node):
    mount = HangingMount(node, "/srv/disk", "/srv/remote")
    up = Up(node)
    up.add("acme")
    before = up.start().wait_ready("acme")["acme"]
    up.add("globex", "storage.data_dir = '/srv/remote/globex'")

    with mount.hung():
        assert not up.reload()

    assert "globex.toml, or a path that it names: no answer in 20s" in up.process.stderr
    up.add("globex")
    assert up.reload()
    assert up.wait_ready("acme", "globex")["acme"]["pid"] == before["pid"]
