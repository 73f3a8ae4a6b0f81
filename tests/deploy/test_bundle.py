"""The bundle, `ranchshim install`, and the image of the bundle."""

import json
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from support import places
from support.rancher_image import BUSYBOX
from support.shipped import BUNDLE, IMAGE, in_node
from support.waiting import wait_for

PROGRAM = "/opt/ranchshim/ranchshim"
IMAGE_ROOT = "/srv/image"


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {path.relative_to(folder): (path.stat().st_mode, path.read_bytes()) for path in files}


def ranchshim(*arguments, program=places.BUILD / "ranchshim", **options):
    return subprocess.run([program, *arguments], capture_output=True, text=True, **options)


def image_name():
    return "localhost/" + ranchshim("--version").stdout.strip().replace(" ", ":")


@pytest.fixture
def bare_root(node):
    """Holds the bundle, and a library path on which each of its libraries is rubbish."""
    root = node.path(IMAGE_ROOT)
    shutil.copytree(BUNDLE, root / "opt/ranchshim")
    for library in (BUNDLE / "lib").iterdir():
        node.write(f"{IMAGE_ROOT}/foreign/{library.name}", "not a library")
    return root


def in_bare_root(node, *argv, **variables):
    return node.run("busybox", "chroot", IMAGE_ROOT, *argv, env={"LD_LIBRARY_PATH": "/foreign", **variables})


def test_every_program_of_the_bundle_loads_in_a_bare_root_whatever_the_library_path(node, bare_root):
    built = sorted(path.name for path in places.BUILD.glob("ranchshim*") if not path.suffix)
    assert sorted(path.name for path in BUNDLE.glob("ranchshim*")) == built

    for name in built:
        # The loader lists where it found each library, and stops.
        listing = in_bare_root(node, f"/opt/ranchshim/{name}", LD_TRACE_LOADED_OBJECTS="1").stdout
        assert set(re.findall(r"(/\S+)/\S+ \(0x", listing)) == {"/opt/ranchshim/lib"}
    assert in_bare_root(node, PROGRAM, "--version").stdout == ranchshim("--version").stdout


def test_the_bundle_copies_itself_out_of_a_bare_root(node, bare_root):
    in_bare_root(node, PROGRAM, "install", "/target")

    assert contents(bare_root / "target") == contents(BUNDLE)


def as_container(*argv):
    """The command that gives a program the bare root, with what a runtime mounts in it."""
    script = f"""
        mount --bind {IMAGE_ROOT} {IMAGE_ROOT}
        cd {IMAGE_ROOT}
        mkdir -p proc sys dev old var/lib/rancher
        for folder in proc sys dev; do mount --rbind /$folder $folder; done
        mount --bind /srv/data var/lib/rancher
        ./busybox pivot_root . old
        /busybox umount -l /old
        LD_LIBRARY_PATH=/foreign exec "$@"
    """
    return ["unshare", "--mount", "sh", "-ec", script, "sh", *argv]


def test_the_bundle_runs_backs_up_and_restores_a_tenant_in_a_root_with_no_libc_etc_or_shell(node, bare_root):
    node.sysctl("net.ipv4.ip_forward", 1)
    shutil.copy(BUSYBOX, bare_root)
    node.write("/srv/data/www/index.html", "served from a bare root")
    # There is no locale or character set converter either.
    node.write("/srv/data/naïve", "kept")
    workload = ["/busybox", "httpd", "-f", "-h", "/var/lib/rancher/www"]
    settings = ["--set", "network.publish.web=80", "--set", "network.port_range=none"]
    # For that, the launcher must find the bundle's OpenSSL by itself.
    settings += ["--set", "health.check=http://127.0.0.1:80/"]

    launcher = node.spawn(*as_container(PROGRAM, "run", *settings, "--", *workload))

    def page():
        assert launcher.running, launcher
        return node.outside.run("curl", "--silent", f"http://{node.address}", check=False).stdout

    assert wait_for(page) == "served from a bare root"
    launcher.wait_output("ready after")

    node.run(*as_container(PROGRAM, "backup", "--stop", "--to", "/backup.tar.zst"))
    node.run(*as_container(PROGRAM, "stop"))
    node.run(*as_container(PROGRAM, "restore", "--data-dir", "/restored", "--from", "/backup.tar.zst"))

    assert (bare_root / "restored/naïve").read_text() == "kept"


def test_the_bundle_has_the_licence_of_every_library():
    patterns = [f"*/lib/*-linux-gnu/{library.name}" for library in (BUNDLE / "lib").iterdir()]
    owners = subprocess.check_output(["dpkg-query", "--search", *patterns], text=True)
    packages = {line.split(":")[0] for line in owners.splitlines()}
    sources = (BUNDLE / "licenses/SOURCES").read_text()

    assert "libc6" in packages
    for package in packages:
        assert (BUNDLE / "licenses" / package).read_bytes() == Path(f"/usr/share/doc/{package}/copyright").read_bytes()
        assert f"{package}: Debian source" in sources
    assert "LESSER GENERAL PUBLIC" in (BUNDLE / "licenses/common-licenses/LGPL-2.1").read_text()
    assert "Apache License" in (BUNDLE / "licenses/ranchshim").read_text()


def test_install_gives_the_same_files_under_any_umask_and_keeps_what_else_is_there(tmp_path):
    target = tmp_path / "new/folder"
    assert ranchshim("install", target, umask=0o077).returncode == 0
    assert {path.stat().st_mode & 0o777 for path in target.parent.rglob("*") if path.is_dir()} == {0o755}
    (target / "notes").write_text("mine")
    (target / "lib/libc.so.6").write_text("cut short")

    assert ranchshim("install", target).returncode == 0

    installed = contents(target)
    assert installed.pop(Path("notes"))[1] == b"mine"
    assert installed == contents(BUNDLE)


def test_install_over_a_running_launcher_leaves_its_tenant_working(node):
    node.sysctl("net.ipv4.ip_forward", 1)
    node.run("ranchshim", "install", "/opt/ranchshim")
    tenant = node.tenant("acme").start(env={"PATH": f"/opt/ranchshim:{places.NODE_PATH}"}).wait_ready()

    node.run(PROGRAM, "install", "/opt/ranchshim")

    assert str(Path(f"/proc/{tenant.launcher.pid}/exe").readlink()) == f"{PROGRAM} (deleted)"
    assert node.run(PROGRAM, "exec", "--", "hostname").stdout == "acme\n"
    assert tenant.stop() == 143


def test_install_says_why_it_cannot_copy(tmp_path):
    alone = shutil.copy(places.BUILD / "ranchshim", tmp_path)
    (tmp_path / "file").touch()

    no_bundle = ranchshim("install", tmp_path / "target", program=alone)
    (tmp_path / "MANIFEST").write_text("ranchshim\nlib/libc.so.6\n")
    half_a_bundle = ranchshim("install", tmp_path / "target", program=alone)
    no_folder = ranchshim("install", tmp_path / "file")

    assert (no_bundle.returncode, half_a_bundle.returncode, no_folder.returncode) == (1, 1, 1)
    assert "make bundle" in no_bundle.stderr
    assert "lacks lib/libc.so.6" in half_a_bundle.stderr
    assert f"{tmp_path}/file" in no_folder.stderr and "name a directory" in no_folder.stderr
    assert not (tmp_path / "target").exists()


def test_containerd_imports_the_image_as_oci_and_its_default_command_installs_the_bundle(node):
    with tarfile.open(IMAGE) as archive:
        assert json.load(archive.extractfile("oci-layout")) == {"imageLayoutVersion": "1.0.0"}
    node.path("/srv/target").mkdir()
    node.write("/srv/containerd.toml", 'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]')
    node.spawn("containerd", "--config=/srv/containerd.toml").wait_output("successfully booted")

    node.run("ctr", "images", "import", in_node(IMAGE))
    volume = "--mount=type=bind,src=/srv/target,dst=/target,options=rbind"
    node.run("ctr", "run", "--rm", "--read-only", "--cgroup=", volume, image_name(), "init")

    assert "application/vnd.oci.image.manifest.v1+json" in node.run("ctr", "images", "list").stdout
    assert contents(node.path("/srv/target")) == contents(BUNDLE)


def test_the_same_bundle_gives_the_same_image(tmp_path):
    copy = shutil.copytree(BUNDLE, tmp_path / "bundle", copy_function=shutil.copy)

    subprocess.run([places.SOURCE / "scripts/make-image", tmp_path / "image", copy, image_name()], check=True)

    assert (tmp_path / "image").read_bytes() == IMAGE.read_bytes()
