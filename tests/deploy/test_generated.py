"""The man page, the completions and the JSON Schema, each judged by the tool that reads it."""

import json
import re
import subprocess
import tomllib

import jsonschema
import pytest

from support import places
from support.shipped import EXAMPLES

GENERATED = places.BUILD / "deploy"
RANCHSHIM = places.BUILD / "ranchshim"

BASH = r"""
    source /usr/share/bash-completion/bash_completion
    source "$1/ranchshim"
    COMP_LINE=$2 COMP_POINT=${#2}
    read -ra COMP_WORDS <<<"$2"
    [[ $2 != *' ' ]] || COMP_WORDS+=('')
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    _ranchshim
    printf '%s\n' "${COMPREPLY[@]}"
"""
# zsh completes only at a terminal. Inserting every match turns them into a command line, which prints them.
ZSH = r"""
    zmodload zsh/zpty
    zpty shell zsh -f -i
    zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -u -D; bindkey -e; PS1=READ''Y"
    zpty -r shell output '*READY*'
    zpty -w shell "zstyle ':completion:*' completer _all_matches _complete; zstyle '*:all-matches:*' insert true"
    zpty -r shell output '*insert true*READY*'
    zpty -w shell "$2"$'\t\C-a'"print -r -- B''EGIN "$'\C-e'" E''ND"
    zpty -r shell output '*BEGIN*END*'
    print -r -- ${${output##*BEGIN}%%END*}
"""


def help_text(*command):
    return subprocess.check_output([RANCHSHIM, *command, "--help"], text=True)


def commands():
    return re.findall(r"^  ([a-z]+) ", help_text().split("Commands:")[1].split("Examples:")[0], re.MULTILINE)


def long_flags(command):
    return set(re.findall(r"^  (?:-\w,)?(--[a-z-]+)", help_text(command), re.MULTILINE))


def complete(shell, line, cwd):
    """Runs in a folder whose `ranchshim list` knows two tenants."""
    (cwd / "bin").mkdir(exist_ok=True)
    (cwd / "bin/ranchshim").write_text("#!/bin/sh\nprintf 'NAME STATE\\nacme ready\\nglobex stopped\\n'")
    (cwd / "bin/ranchshim").chmod(0o755)
    (cwd / "acme.toml").touch()
    argv = [shell, "-c", {"bash": BASH, "zsh": ZSH}[shell], shell, GENERATED, line]
    result = subprocess.run(argv, cwd=cwd, env={"PATH": f"{cwd}/bin:/usr/bin"}, capture_output=True, timeout=120)
    typed = line.split(" ")[:-1] if shell == "zsh" else []
    return {word.rstrip("/") for word in result.stdout.decode().split()[len(typed) :]}


def test_the_man_page_formats_without_warning_and_has_every_command_flag_and_key():
    groff = ["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n", GENERATED / "ranchshim.8"]
    result = subprocess.run(groff, capture_output=True, text=True, check=True)

    assert result.stderr == ""
    assert {"run", "install"} <= set(commands())
    for command in commands():
        section = re.search(rf"^   {command}\n(.*?)^ {{0,3}}\S", result.stdout, re.MULTILINE | re.DOTALL)[1]
        for flag in long_flags(command) - {"--help", "--log-level", "--log-format"}:
            assert re.search(rf"^ {{7}}(-\w, )?{flag}\b", section, re.MULTILINE), (command, flag)
    for key, _ in keys(schema()):
        assert re.search(rf"^ {{7}}{key}\b", result.stdout, re.MULTILINE), key


def test_bash_offers_exactly_the_flags_of_each_commands_help(tmp_path):
    for command in commands():
        assert complete("bash", f"ranchshim {command} --", tmp_path) == long_flags(command)


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_a_shell_completes_commands_flags_tenants_files_and_keys(shell, tmp_path):
    expected = {
        "ranchshim ": set(commands()),
        "ranchshim run --": long_flags("run"),
        "ranchshim stop ": {"acme", "globex"},
        "ranchshim --log-level debug status g": {"globex"},
        "ranchshim run -c a": {"acme.toml"},
        "ranchshim install ": {"bin"},
        "ranchshim list --log-format ": {"text", "json"},
        "ranchshim run --set resources.mem": {"resources.memory=", "resources.memory_reserved="},
        "ranchshim exec acme -- hostnamec": {"hostnamectl"},
    }

    assert {line: complete(shell, line, tmp_path) for line in expected} == expected


def schema():
    return json.loads((GENERATED / "tenant.schema.json").read_text())


def keys(section, prefix=""):
    for name, member in section["properties"].items():
        if "description" in member:
            yield prefix + name, member
        else:
            yield from keys(member, f"{prefix}{name}.")


def verdicts(text, tmp_path):
    """Whether the schema and the parser each accept a tenant file."""
    (tmp_path / "tenant.toml").write_text(text)
    parsed = subprocess.run([RANCHSHIM, "check", tmp_path / "tenant.toml"], capture_output=True, text=True)
    print(text, parsed.stderr)
    return jsonschema.Draft7Validator(schema()).is_valid(tomllib.loads(text)), parsed.returncode == 0


def test_the_schema_is_valid_and_it_and_the_parser_accept_the_examples(tmp_path):
    jsonschema.Draft7Validator.check_schema(schema())
    examples = list(EXAMPLES.glob("*.toml"))

    assert examples
    for example in examples:
        assert verdicts(example.read_text(), tmp_path) == (True, True)
    subprocess.run([RANCHSHIM, "check", *examples], check=True)


def test_the_schemas_bounds_and_choices_are_the_parsers(tmp_path):
    trials = []
    for key, shape in keys(schema()):
        if "minimum" in shape:
            least, most = shape["minimum"], shape["maximum"]
            trials += [(key, least - 1, False), (key, least, True), (key, most, True), (key, most + 1, False)]
        if "enum" in shape:
            trials += [(key, choice, True) for choice in shape["enum"]] + [(key, "other", False)]

    assert {("storage.root", "overlay", True), ("resources.pids", 1, False)} <= set(trials)
    for key, value, valid in trials:
        assert verdicts(f'command = ["k3s", "server"]\n{key} = {json.dumps(value)}', tmp_path) == (valid, valid)


@pytest.mark.parametrize(
    "line, valid",
    [
        ('storage.mounts = [{ source = "/etc", target = "/mnt", read_only = true }]', True),
        ('storage.mounts = [{ source = "/etc" }]', False),
        ('storage.private = ["relative"]', False),
        ('network.publish = { a = 80, b = false, c = { port = 53, protocol = "udp", host_ip = "127.0.0.1" } }', True),
        ("network.publish.a = { port = 80, hostport = 8080 }", False),
        ("network.publish.a = 65536", False),
        ("network.allow_node_ports = [5000]", True),
        ('health.check = ["true"]', True),
        ('health.check = "tcp://127.0.0.1:80"', True),
        ('health.check = { url = "https://127.0.0.1/", ca_file = "/ca.crt" }', True),
        ('health.check = { address = "https://127.0.0.1/" }', False),
        ("resources.cpu = 1.5", True),
        ('resources.memroy = "1Gi"', False),
        ('name = "Not A Label"', False),
        ("env = { A = [] }", False),
        ("storage = 1", False),
    ],
)
def test_the_schema_and_the_parser_agree_on_nested_values(line, valid, tmp_path):
    assert verdicts(f'command = ["true"]\n{line}', tmp_path) == (valid, valid)
