"""Following a hint as its reader would."""

import re


def printed_command(output: str) -> str:
    """The one command that a hint in `output` says to run."""
    (command,) = re.findall(r", run: (.*)", output)
    return str(command)
