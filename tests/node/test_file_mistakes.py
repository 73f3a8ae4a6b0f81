"""What `check` and `run` say of likely mistakes in a tenant file, and what they keep to themselves."""

import json

import pytest

from support.supervision import LISTEN, PORT, probes

pytestmark = pytest.mark.heavy

FILE = "/etc/tenants/acme.toml"


def check(node, toml, *flags):
    node.write(FILE, f'name = "acme"\n{toml}\n')
    return node.run("ranchshim", "check", FILE, *flags, check=False)


def run(node):
    return node.run("ranchshim", "run", "-c", FILE, "--", "true", check=False)


@pytest.mark.parametrize(
    "ports",
    [
        f"network.publish.web = {PORT}",
        f"network.publish.web = {{ port = 80, host_port = {PORT}, host_ip = '127.0.0.1' }}",
        f"network.port_range = '{PORT - 20}-{PORT + 9}'",
    ],
)
def test_health_listen_on_a_port_of_the_tenants_own_is_refused_with_its_line(node, ports):
    checked, ran = check(node, LISTEN + ports), run(node)

    assert (checked.returncode, ran.returncode) == (1, 125)
    assert all(f"acme.toml:2: health.listen: port {PORT} is " in each.stderr for each in (checked, ran))


@pytest.mark.parametrize(
    "ports",
    [
        f"network.publish.dns = {{ port = {PORT}, protocol = 'udp' }}",
        f"network.publish.web = {{ port = {PORT}, host_ip = '192.0.2.10' }}",
        f"network.port_range = '{PORT}-{PORT + 29}'\nnetwork.publish.web = {{ port = 80, host_ip = '192.0.2.10' }}",
        f"network.port_range = 'auto'\nnetwork.publish.web = {PORT}",
    ],
)
def test_health_listen_may_share_a_number_that_is_bound_otherwise(node, ports):
    node.tenant("acme", LISTEN + ports).start().wait_ready()

    assert probes(node) == (200, 200)


def test_many_files_with_one_range_give_one_error_each(node):
    for number in range(300):
        node.write(f"/etc/tenants/t{number:03}.toml", f"name = 't{number}'\nnetwork.port_range = '20000-20029'")

    errors = [
        line
        for line in node.run("ranchshim", "check", "/etc/tenants", check=False).stderr.splitlines()
        if ".toml" in line
    ]

    assert len(errors) == 299
    assert all("t000.toml" in error for error in errors)


def test_a_number_that_lacks_its_unit_gets_a_warning_and_keeps_its_meaning(node):
    checked = check(node, "[resources]\ncpu = 1500\nswap = 512\nmemory_reserved = '2'\nmemory = '64Mi'", "--json")
    ran = run(node)

    # Not every kernel can reserve memory.
    assert checked.returncode == 0 and (ran.returncode == 0 or "cannot apply resources.memory_reserved" in ran.stderr)
    for text in (checked.stdout, ran.stderr):
        assert all(f"did you mean {meant}?" in text for meant in ("1500m", "512Mi", "2Gi"))
        assert "acme.toml:3: resources.cpu" in text
    assert json.loads(checked.stdout)[0]["resources"]["cpu"] == "1500"
    assert "did you mean" not in check(node, "[resources]\ncpu = 8\nswap = 0\nmemory_reserved = '512Ki'").stdout


def test_check_hides_the_secrets_in_a_command_and_shows_the_rest(node):
    scripts = [
        "k3s server --token=S3CRET --shown",
        "k3s server --token 'S3CRET S3CRET' --shown",
        "k3s server -t \\\n  S3CRET; echo --shown",
        'k3s server "--agent-token=S3CRET S3CRET" --shown',
        'k3s server "--token" "S3CRET\\" S3CRET" --shown',
        "K3S_TOKEN=S3CRET k3s server --shown",
        "echo 'token: S3CRET' > config.yaml; k3s --shown",
        "curl https://bob:S3CRET@example.org/ --shown",
    ]
    commands = [
        ["k3s", "server", "--token=S3CRET S3CRET", "--shown"],
        ["k3s", "server", "--token", "S3CRET S3CRET", "-t", "S3CRET", "-t=S3CRET", "--shown"],
        ["k3s", "server", "--etcd-s3-secret-key", "S3CRET", "--datastore-endpoint=S3CRET", "--shown"],
        ["env", "CATTLE_BOOTSTRAP_PASSWORD=S3CRET S3CRET", "proxy=mysql://bob:S3CRET/@S3CRET@tcp(db)/", "--shown"],
        ["k3s server --token S3CRET --shown"],
        *(["sh", "-c", script] for script in scripts),
    ]
    for command in commands:
        for flags in ([], ["--json"]):
            result = check(node, f"command = {json.dumps(command)}", *flags)
            assert "--shown" in result.stdout and "S3CRET" not in result.stdout + result.stderr


@pytest.mark.parametrize(
    "toml",
    [
        "health.check = 'http://bob:73737373@127.0.0.1/'",
        "health.check = { url = 'https://bob:73737373/x@127.0.0.1/' }",
        "health.check = 'htp://127.0.0.1/?auth=73737373'",
        "kubernetes.config.token = 737373737373737373737373",
        "kubernetes.config.token = t73737373",
        '"--token=73737373" = 1',
        "profile = 'k3s'\ncommand = ['k3s', 'server']\nkubernetes.config.etcd-s3-proxy = 'http://bob:73737373@proxy'",
    ],
)
def test_no_error_or_setting_repeats_a_secret(node, toml):
    result = check(node, toml)

    output = result.stdout + result.stderr
    assert "acme.toml" in output and "7373" not in output and "t7" not in output


def test_a_launch_that_fails_repeats_no_secret(node):
    node.write("/dev/termination-log", "")
    for words in (["--", "k3s --token=S3CRET"], ["--log-format=json", "--", "k3s -t S3CRET"], ["--token", "S3CRET"]):
        result = node.run("ranchshim", "run", "--name=acme", *words, check=False)

        assert "(hidden)" in result.stderr
        assert "S3CRET" not in result.stderr + node.path("/dev/termination-log").read_text()
