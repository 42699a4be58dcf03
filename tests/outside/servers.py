"""The built binary, and a real control plane, on loopback."""

import json
import os
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import requests

ROOT = Path(__file__).resolve().parents[2]
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
BINARY = TARGET / "debug/vpa-index"
SHOP = ROOT / "examples/shop.yaml"
# Generous, because it only matters when a test is about to fail.
PATIENCE = int(os.environ.get("VPA_INDEX_TEST_PATIENCE", 120))


def eventually(what, attempt):
    """Waits for a truthy value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := attempt()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.05)
    return value


@contextmanager
def running(command, log, **options):
    with open(log, "w") as output:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def serving(folder, *flags, token=None, wait=True):
    """Yields the URL of `vpa-index serve`, which sees no kubeconfig but one that the flags name."""
    log = folder / "vpa-index.log"
    env = {"HOME": folder, "KUBECONFIG": "/nonexistent", "TMPDIR": folder}
    command = [BINARY, "serve", "--listen=127.0.0.1:0", *flags]
    with running(command, log, env=env) as process:

        def announced():
            assert process.poll() is None, log.read_text()
            lines = [line for line in log.read_text().splitlines(keepends=True) if line.endswith("}\n")]
            return next((url for line in lines if (url := json.loads(line).get("url"))), None)

        url = eventually("the service to listen", announced)
        headers = {"authorization": f"Bearer {token}"} if token else {}
        if wait:
            eventually("the sync", lambda: requests.get(f"{url}/v1/status", headers=headers).json().get("synced"))
        yield url
        assert process.poll() is None and "panicked" not in log.read_text(), log.read_text()


def replayed(folder, *states):
    """Serves the last of several lists of objects, with the others as its history."""
    flags = lambda objects: ("--data-dir", folder / "store", "--from", dump(folder, objects))
    for objects in states[:-1]:
        with serving(folder, *flags(objects)):
            pass
    return serving(folder, *flags(states[-1]))


def printed(url, line):
    """What a command prints when it asks this server."""
    command = [BINARY, *line.split(), "--server", url]
    return subprocess.run(command, env={"KUBECONFIG": "/nonexistent"}, capture_output=True).stdout.decode()


def dump(folder, objects):
    path = folder / "objects.json"
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class ControlPlane(ExitStack):
    """etcd and kube-apiserver, with the tokens `admin-token` and, without any rights, `team-token`."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.kubeconfig = folder, folder / "kubeconfig"

    def start(self):
        etcd, port = f"http://127.0.0.1:{free_port()}", free_port()
        (self.folder / "tokens").write_text("admin-token,admin,0,system:masters\nteam-token,team,1\n")
        subprocess.run(["openssl", "genrsa", "-out", self.folder / "key", "2048"], check=True, capture_output=True)
        cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(self.folder / "certs/apiserver.crt")}
        self.kubeconfig.write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": "admin-token"}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        }))
        self._spawn(f"""etcd --data-dir=etcd --listen-client-urls={etcd} --advertise-client-urls={etcd}
            --listen-peer-urls=http://127.0.0.1:0 --unsafe-no-fsync""")
        self.apiserver = self._spawn(f"""kube-apiserver --etcd-servers={etcd} --secure-port={port}
            --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --cert-dir=certs
            --token-auth-file=tokens --authorization-mode=RBAC --service-account-key-file=key
            --service-account-signing-key-file=key --service-account-issuer=https://kubernetes.default.svc
            --service-cluster-ip-range=10.0.0.0/16""")
        eventually("the API server", lambda: self._is_ready(cluster))

    def _spawn(self, command):
        words = command.split()
        return self.enter_context(running(words, self.folder / f"{words[0]}.log", cwd=self.folder))

    def _is_ready(self, cluster):
        assert self.apiserver.poll() is None, (self.folder / "kube-apiserver.log").read_text()[-2000:]
        try:
            return requests.get(f"{cluster['server']}/readyz", verify=cluster["certificate-authority"]).ok
        except OSError:
            return False

    def kubectl(self, *words):
        command = ["kubectl", "--kubeconfig", self.kubeconfig, "--cache-dir", self.folder / "cache", *words]
        subprocess.run(command, check=True)

    def create(self, objects):
        self.kubectl("create", "--validate=false", "--filename", dump(self.folder, objects))
