"""The stand-in's command line: `k3s server|agent [--KEY[=VALUE]]...`."""

import os
import signal
import sys
from types import FrameType

from . import agent, datastore, server
from .layout import Fatal, kubernetes_minor, kubernetes_version
from .processes import ComponentEnded, Processes
from .settings import Settings

# From this minor version on, k3s ends with 0 whatever has made it end.
EXITS_WITH_0_SINCE = 34


def leave(_signal: int, _frame: FrameType | None) -> None:
    raise Fatal("context canceled", status=0 if kubernetes_minor() >= EXITS_WITH_0_SINCE else 1)


def send_output_to(path: str) -> None:
    with open(path, "ab") as log:
        os.dup2(log.fileno(), sys.stdout.fileno())
        os.dup2(log.fileno(), sys.stderr.fileno())


def run(processes: Processes, arguments: list[str]) -> None:
    if arguments == ["--version"]:
        print(f"k3s version v{kubernetes_version()}+k3s1 (stand-in)")
        return
    if not arguments or arguments[0] not in ("server", "agent"):
        raise Fatal("usage: k3s server|agent [--KEY[=VALUE]]...")
    role = arguments[0]
    settings = Settings(role, arguments[1:])
    if settings.all("log"):
        send_output_to(settings.one("log"))

    if settings.is_on("cluster-reset"):
        datastore.reset(processes)
        return
    api = server.start(processes, settings) if role == "server" else agent.join(processes, settings)
    if not settings.is_on("disable-agent"):
        agent.start(processes, settings, api)
    processes.run_until_one_ends()


def main(arguments: list[str]) -> int:
    # Old components would ask the cloud's metadata address for credentials.
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    signal.signal(signal.SIGTERM, leave)
    processes = Processes()
    try:
        run(processes, arguments)
        return 0
    except Fatal as fatal:
        if isinstance(fatal, ComponentEnded) and kubernetes_minor() >= EXITS_WITH_0_SINCE:
            print(f'level=error msg="Shutdown request received: \\"{fatal}\\""', file=sys.stderr, flush=True)
            return 0
        print(f"stand-in: {fatal}", file=sys.stderr, flush=True)
        return fatal.status
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        processes.stop()
