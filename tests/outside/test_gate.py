"""The GitHub Action and the pre-commit hook, as far as they run without GitHub."""

import functools
import hashlib
import http.server
import os
import platform
import re
import subprocess
import sys
import tarfile
import threading

import pytest
import yaml
from servers import BINARY, ROOT

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
CHANGE = ROOT / "tests/inputs/gate/retarget"
WITH_BINARY = {**os.environ, "PATH": f"{BINARY.parent}:{os.environ['PATH']}", "KUBECONFIG": "/nonexistent"}


def git(folder, *arguments):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


def shown_in_the_manual(start):
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/gate.md").read_text(), re.S)
    return next(block for block in blocks if block.startswith(start))


@pytest.fixture
def origin(tmp_path):
    """A repository whose work tree breaks a VPA."""
    folder = tmp_path / "origin"
    folder.mkdir()
    git(folder, "init", "--initial-branch=main")
    (folder / "app.yaml").write_text((CHANGE / "base.yaml").read_text())
    git(folder, "add", "--all")
    git(folder, "commit", "--message=base")
    (folder / "app.yaml").write_text((CHANGE / "head.yaml").read_text())
    return folder


@pytest.fixture
def checkout(origin):
    """That change as GitHub checks out a pull request: its merge, and no other commit."""
    git(origin, "switch", "--create", "change")
    git(origin, "commit", "--all", "--message=change")
    git(origin, "switch", "--create", "merge", "main")
    git(origin, "merge", "--no-ff", "--message=merge", "change")
    git(origin.parent, "clone", "--depth=1", f"file://{origin}", "checkout")
    return origin.parent / "checkout"


def run_step(number, folder, environment, context):
    """Runs a step of the action. `context` has the values of its expressions, by their first term."""
    step = ACTION["runs"]["steps"][number]
    values = {f"inputs.{name}": it["default"] for name, it in ACTION["inputs"].items()} | context
    own = {name: values.get(expression.split()[1], "") for name, expression in step["env"].items()}
    runner = {
        "GITHUB_ACTION_PATH": ROOT,
        "RUNNER_TEMP": folder.parent,
        "GITHUB_PATH": folder.parent / "path",
        "GITHUB_STEP_SUMMARY": folder.parent / "summary",
    }
    return subprocess.run(["bash", "-c", step["run"]], cwd=folder, env=environment | runner | own, capture_output=True, text=True)


def check(checkout, ref="refs/pull/1/merge", **context):
    return run_step(1, checkout, WITH_BINARY | {"GITHUB_REF": ref, "GITHUB_SHA": git(checkout, "rev-parse", "HEAD")}, context)


def test_actionlint_accepts_the_action_with_the_manuals_workflow(origin):
    (origin / "action.yml").write_text((ROOT / "action.yml").read_text())
    (origin / ".github/workflows").mkdir(parents=True)
    workflow = shown_in_the_manual("name:")
    assert "OWNER/REPO@vVERSION" in workflow
    (origin / ".github/workflows/vpa.yaml").write_text(workflow.replace("OWNER/REPO@vVERSION", "./"))
    subprocess.run(["actionlint"], cwd=origin, check=True)


def test_a_pull_request_is_annotated_and_fails(checkout):
    ran = check(checkout)
    assert ran.returncode == 1 and ran.stdout.startswith("::error file=app.yaml,line=13,title=TargetMissing::"), ran
    assert "**error: TargetMissing**" in (checkout.parent / "summary").read_text()


def test_a_base_that_is_named_is_fetched(checkout):
    assert [check(checkout, **{"inputs.base-ref": base}).returncode for base in ["origin/main", "change"]] == [1, 0]


def test_flags_are_passed_on_and_a_refusal_is_an_annotation(checkout):
    assert check(checkout, **{"inputs.args": "--accept TargetMissing"}).returncode == 0
    ran = check(checkout, **{"inputs.args": "--accept Nothing"})
    assert ran.returncode == 2 and ran.stdout.startswith("::error title=vpa-index::invalid value"), ran


def test_without_a_change_all_vpas_are_judged(checkout):
    context = {"github.event.pull_request.base.sha": "0" * 40, "inputs.fail-on": "unknown"}
    ran = check(checkout, "refs/heads/main", **context)
    assert ran.returncode == 1 and ran.stdout.endswith("1 VPA: 0 checked, 1 unknown\n"), ran


@pytest.mark.parametrize("is_intact", [True, False])
def test_a_release_is_installed_only_with_its_checksum(origin, is_intact):
    release = origin.parent / "site/team/vpa-index/releases/download/v1.0.0"
    release.mkdir(parents=True)
    machine = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
    archive = release / f"vpa-index-linux-{machine}.tar.gz"
    with tarfile.open(archive, "w:gz") as packed:
        packed.add(origin / "app.yaml", "vpa-index")
    digest = hashlib.sha256(archive.read_bytes() if is_intact else b"").hexdigest()
    (release / "SHA256SUMS").write_text(f"{digest}  {archive.name}\n")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=origin.parent / "site")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = {"PATH": "/usr/bin:/bin", "GITHUB_SERVER_URL": f"http://127.0.0.1:{server.server_port}"}
        ran = run_step(0, origin, environment, {"github.action_repository": "team/vpa-index", "github.action_ref": "v1.0.0"})
        server.shutdown()
    assert [ran.returncode == 0, (origin.parent / "vpa-index/bin/vpa-index").exists()] == [is_intact] * 2, ran


def test_the_hook_stops_a_commit_that_breaks_a_vpa(origin):
    hooks = origin.parent / "hooks"
    hooks.mkdir()
    (hooks / ".pre-commit-hooks.yaml").write_text((ROOT / ".pre-commit-hooks.yaml").read_text())
    for arguments in [["init"], ["add", "--all"], ["commit", "--message=hooks"]]:
        git(hooks, *arguments)
    config = yaml.safe_load(shown_in_the_manual("repos:"))
    config["repos"][0] |= {"repo": str(hooks), "rev": git(hooks, "rev-parse", "HEAD")}
    # The built binary, as the manual allows, in place of a build of several minutes.
    config["repos"][0]["hooks"][0]["language"] = "system"
    (origin / ".pre-commit-config.yaml").write_text(yaml.safe_dump(config))
    git(origin, "add", "--all")
    environment = WITH_BINARY | {"PRE_COMMIT_HOME": str(origin.parent / "cache")}
    ran = subprocess.run([sys.executable, "-m", "pre_commit", "run"], cwd=origin, env=environment, capture_output=True, text=True)
    assert ran.returncode == 1 and "TargetMissing" in ran.stdout, ran
