"""Real datastores under constant writes, where k3s keeps them. Each write is acknowledged in a file."""

import sqlite3
from contextlib import closing

from support.machine import Machine
from support.waiting import wait_for

ACKNOWLEDGED = "/srv/shared/acknowledged"
MOUNT = "storage.mounts = [{ source = '/srv/shared', target = '/srv/shared' }]\n"

# Frequent checkpoints move pages from the log into the database, which tears a plain copy of the two.
_SQLITE = f"""
import os, sqlite3, time
os.makedirs("/var/lib/rancher/k3s/server/db", exist_ok=True)
database = sqlite3.connect("/var/lib/rancher/k3s/server/db/state.db", isolation_level=None)
database.executescript("pragma journal_mode=wal; pragma wal_autocheckpoint=20; pragma synchronous=off;"
                       "create table if not exists kine(id integer primary key, value blob);"
                       "insert into kine values (0, randomblob(8000000))")
acknowledged = open("{ACKNOWLEDGED}", "a", buffering=1)
for number in range(1, 1000000):
    database.execute("insert into kine values (?, randomblob(500))", [number])
    print(number, file=acknowledged)
    time.sleep(0 if number % 50 else 0.01)
"""

_ETCD = f"""
import base64, http.client, json, subprocess, time
subprocess.Popen(["etcd", "--data-dir=/var/lib/rancher/k3s/server/db/etcd", "--snapshot-count=200"], stderr=subprocess.DEVNULL)
acknowledged = open("{ACKNOWLEDGED}", "a", buffering=1)
connection, number = http.client.HTTPConnection("127.0.0.1", 2379), 1
for _ in range(1000000):
    put = {{"key": base64.b64encode(b"%d" % number).decode(), "value": "AAAA" * 200}}
    try:
        connection.request("POST", "/v3/kv/put", json.dumps(put))
        if b"revision" in connection.getresponse().read():
            print(number, file=acknowledged)
            number += 1
    except OSError:
        connection.close()
        time.sleep(0.1)
"""

SCRIPTS = {"sqlite": _SQLITE, "etcd": _ETCD}


def acknowledged(machine: Machine) -> int:
    """How many writes have been, counting from 1."""
    return machine.path(ACKNOWLEDGED).read_text().count("\n")


def stored_writes(machine: Machine, datastore: str, data_dir: str) -> set[int]:
    """What the datastore's own program finds there."""
    if datastore == "sqlite":
        # SQLite resolves symlinks, and so would leave the machine's root.
        with closing(sqlite3.connect(f"{machine.disk}{data_dir}/k3s/server/db/state.db")) as database:
            assert database.execute("pragma integrity_check").fetchall() == [("ok",)]
            return {number for (number,) in database.execute("select id from kine")}
    etcd = machine.spawn(
        "etcd", f"--data-dir={data_dir}/k3s/server/db/etcd", "--election-timeout=100", "--heartbeat-interval=10"
    )

    def keys() -> str:
        assert etcd.running, str(etcd)
        return machine.run("etcdctl", "get", "--from-key", "0", "--keys-only", check=False).stdout

    found = set(map(int, wait_for(keys, "etcd to answer").split()))
    etcd.kill()
    return found
