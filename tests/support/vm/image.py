"""The kernel, initramfs and scratch disk that a VM boots with."""

import lzma
import shutil
import subprocess
from pathlib import Path

from support import places

KERNEL_TREE = places.CACHE / "kernel"
BUSYBOX = places.CACHE / "debian/bin/busybox"
# Enough to mount the root. The kernel loads the others from there when it needs them.
_BOOT_MODULES = ("virtio_pci", "virtio_blk", "9pnet_virtio", "9p", "overlay", "crc32c_generic", "ext4")
_XZ_MAGIC = b"\xfd7zXZ\0"


def write_kernel(directory: Path) -> Path:
    """Decompresses the kernel, which takes seconds if left to an emulated CPU."""
    compressed = (KERNEL_TREE / f"boot/vmlinuz-{_release()}").read_bytes()
    kernel = directory / "vmlinux"
    kernel.write_bytes(lzma.LZMADecompressor().decompress(compressed[compressed.index(_XZ_MAGIC) :]))
    return kernel


def write_initramfs(directory: Path) -> Path:
    tree = directory / "initramfs"
    for name in ("bin", "modules"):
        (tree / name).mkdir(parents=True)
    shutil.copy(BUSYBOX, tree / "bin")
    for name in ("init", "job.service"):
        shutil.copy(Path(__file__).with_name(name), tree)
    for position, module in enumerate(_boot_modules()):
        shutil.copy(module, tree / f"modules/{position:02}-{module.name}")
    names = "\n".join(str(path.relative_to(tree)) for path in sorted(tree.rglob("*")))
    archive = directory / "initramfs.cpio"
    command = ["cpio", "--quiet", "--create", "--format=newc", "--owner=0:0", f"--file={archive}"]
    subprocess.run(command, input=names, text=True, cwd=tree, check=True)
    return archive


def write_disk(directory: Path) -> Path:
    disk = directory / "scratch.ext4"
    disk.touch()
    subprocess.run(["/sbin/mkfs.ext4", "-q", "-O", "^has_journal", disk, "8G"], check=True)
    return disk


def _release() -> str:
    if not (KERNEL_TREE / ".unpacked").exists():
        raise SystemExit(f"no kernel in {KERNEL_TREE}: run scripts/install-packages test")
    return next((KERNEL_TREE / "lib/modules").iterdir()).name


def _boot_modules() -> list[Path]:
    """In the order in which they must be loaded."""
    options = ["--dirname", str(KERNEL_TREE), "--set-version", _release(), "--show-depends", "--all"]
    listing = subprocess.check_output(["/sbin/modprobe", *options, *_BOOT_MODULES], text=True)
    paths = [line.split()[1] for line in listing.splitlines() if line.startswith("insmod")]
    # This one refuses to load on a CPU without SSE 4.2; the generic one serves.
    return [Path(path) for path in dict.fromkeys(paths) if "crc32c-intel" not in path]
