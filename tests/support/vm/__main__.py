"""Runs a command as root in a throwaway VM that has no network, and exits with its status."""

import argparse
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from support import places
from support.vm import image

_PYTEST = ["/usr/bin/python3", "-m", "pytest"]
_KVM_BOOT_SECONDS = 30


@dataclass(frozen=True)
class Accelerator:
    options: tuple[str, ...]
    slowdown: int


_KVM = Accelerator(("-accel", "kvm", "-cpu", "host"), slowdown=1)
_EMULATION = Accelerator(("-accel", "tcg,thread=multi", "-cpu", "qemu64,+rdrand"), slowdown=4)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/in-vm", description=__doc__, epilog="example: scripts/in-vm v2 pytest tests/node -k limit"
    )
    parser.add_argument("--cpus", type=int, default=1)
    parser.add_argument("--heavy", action="store_true", help="pytest also runs the tests marked heavy")
    parser.add_argument("--report", type=Path, help="where to put pytest's JUnit report")
    parser.add_argument("mode", choices=("v1", "v2", "systemd"), help="cgroup v1, cgroup v2, or v2 under systemd")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="'pytest ARGUMENT...' or any other command")
    arguments = parser.parse_args()
    if not arguments.command:
        parser.error("give a command")
    return arguments


def prepare_pytest(arguments: list[str], heavy: bool) -> list[str]:
    # Collecting here leaves compiled test modules for the VM, where compiling is slow.
    subprocess.run([*_PYTEST, "--collect-only", *arguments], stdout=subprocess.DEVNULL)
    selection = [] if heavy else ["-m", "not heavy"]
    return [*_PYTEST, "--color=no", "--junitxml=/vm/share/report.xml", *selection, *arguments]


def job_script(command: list[str], mode: str, accelerator: Accelerator) -> str:
    environment = {
        "PATH": f"{places.BUILD}:/usr/bin:/usr/sbin:{image.BUSYBOX.parent}",
        "HOME": "/root",
        "CI": os.environ.get("CI", ""),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "RANCHSHIM_BUILD": places.BUILD,
        "RANCHSHIM_CACHE": places.CACHE,
        "RANCHSHIM_SCRATCH": "/vm/scratch",
        "RANCHSHIM_BASE_ROOT": "/vm/base",
        "RANCHSHIM_TEST_VM": mode,
        "RANCHSHIM_TEST_SLOWDOWN": accelerator.slowdown,
    }
    settings = [f"{name}={value}" for name, value in environment.items()]
    lines = [
        shlex.join(["env", "-i", "-C", os.getcwd(), *settings, *command]) + " </dev/null",
        "echo $? >/vm/share/status",
        # Setting the terminal waits for its output to drain.
        "stty -F /dev/console sane",
        "echo 0 >/proc/sys/kernel/printk",
        shlex.join([str(image.BUSYBOX), "poweroff", "-f"]),
    ]
    return "\n".join(lines) + "\n"


def qemu_command(directory: Path, mode: str, cpus: int) -> list[str]:
    kernel_options = (
        "console=ttyS0 loglevel=1 panic=-1 mitigations=off init_on_alloc=0 no_timer_check cryptomgr.notests"
    )
    init_options = f'mode={mode} modules="{image.KERNEL_TREE}/lib/modules"'
    options = [
        ("-m", "3G"),
        ("-smp", str(cpus)),
        ("-nic", "none"),
        ("-display", "none"),
        ("-serial", "stdio"),
        ("-kernel", str(image.write_kernel(directory))),
        ("-initrd", str(image.write_initramfs(directory))),
        ("-append", f"{kernel_options} {init_options}"),
        ("-drive", f"file={image.write_disk(directory)},if=virtio,format=raw,cache=unsafe"),
        ("-virtfs", "local,path=/,mount_tag=base,readonly=on,security_model=none,multidevs=remap"),
        ("-virtfs", f"local,path={directory}/share,mount_tag=share,security_model=none"),
    ]
    return ["qemu-system-x86_64", "-nodefaults", "-no-reboot", *(word for option in options for word in option)]


def accelerators() -> list[Accelerator]:
    """/dev/kvm can exist and not work, so emulation always stands behind it."""
    has_extensions = re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text())
    return [_KVM, _EMULATION] if has_extensions and os.access("/dev/kvm", os.R_OK | os.W_OK) else [_EMULATION]


def boot(qemu: list[str], accelerator: Accelerator, share: Path) -> bool:
    """Runs the VM to its end. False means that it never reached the job."""
    booted = share / "booted"
    with subprocess.Popen([*qemu, *accelerator.options], stdin=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + _KVM_BOOT_SECONDS
            while accelerator is _KVM and process.poll() is None and not booted.exists():
                if time.monotonic() > deadline:
                    return False
                time.sleep(0.1)
            process.wait()
        finally:
            process.kill()
    return booted.exists()


def main() -> int:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    command = arguments.command
    if command[0] == "pytest":
        command = prepare_pytest(command[1:], arguments.heavy)
    with tempfile.TemporaryDirectory(prefix="ranchshim-vm-", dir=places.SCRATCH) as directory:
        share = Path(directory, "share")
        share.mkdir()
        qemu = qemu_command(Path(directory), arguments.mode, arguments.cpus)
        for accelerator in accelerators():
            (share / "job").write_text(job_script(command, arguments.mode, accelerator))
            if boot(qemu, accelerator, share):
                break
        if not (share / "status").exists():
            raise SystemExit("the VM ended before its command did")
        if arguments.report and (share / "report.xml").exists():
            arguments.report.parent.mkdir(exist_ok=True)
            shutil.copy(share / "report.xml", arguments.report)
        return int((share / "status").read_text())


if __name__ == "__main__":
    sys.exit(main())
