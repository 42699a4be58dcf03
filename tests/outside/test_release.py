"""The workflows, and the steps of a release that need no other machine."""

import hashlib
import subprocess
import tarfile
import tomllib

import pytest
import yaml
from servers import ROOT

PLATFORMS = [(os, arch) for os in ["linux", "darwin"] for arch in ["amd64", "arm64"]]
VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["version"]


def assemble(folder, tag=f"v{VERSION}", platforms=PLATFORMS):
    for os, arch in platforms:
        (folder / "built").write_text(f"{os} {arch}")
        with tarfile.open(folder / f"vpa-index-{os}-{arch}.tar.gz", "w:gz") as archive:
            archive.add(folder / "built", "vpa-index")
    command = [ROOT / "deploy/release/assemble", folder, "Team/vpa-index", tag, "registry.test/team/vpa-index"]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    assemble(folder).check_returncode()
    return folder


def test_actionlint_accepts_the_workflows():
    subprocess.run(["actionlint", *(ROOT / ".github/workflows").iterdir()], cwd=ROOT, check=True)


def test_the_krew_manifest_has_each_platforms_archive_and_checksum(release):
    spec = yaml.safe_load((release / "vpa-index.yaml").read_text())["spec"]
    assert [tuple(it["selector"]["matchLabels"].values()) for it in spec["platforms"]] == PLATFORMS
    for platform, (os, arch) in zip(spec["platforms"], PLATFORMS):
        archive = release / platform["uri"].removeprefix(f"https://github.com/Team/vpa-index/releases/download/v{VERSION}/")
        assert hashlib.sha256(archive.read_bytes()).hexdigest() == platform["sha256"]
        assert tarfile.open(archive).extractfile(platform["bin"]).read().decode() == f"{os} {arch}"


def test_the_checksums_cover_every_file_that_is_published(release):
    checked = subprocess.run(["sha256sum", "--check", "SHA256SUMS"], cwd=release, check=True, capture_output=True, text=True)
    assert len(checked.stdout.splitlines()) == len(PLATFORMS) + 2


def test_the_chart_names_the_releases_image(release):
    rendered = subprocess.check_output(["helm", "template", release / f"vpa-index-{VERSION}.tgz"], text=True)
    assert f'image: "registry.test/team/vpa-index:{VERSION}"' in rendered


def test_a_tag_that_is_not_the_version_is_refused(tmp_path):
    ran = assemble(tmp_path, tag="v0.0.0")
    assert ran.returncode == 1 and "Cargo.toml has version" in ran.stderr


def test_a_missing_platform_is_refused(tmp_path):
    ran = assemble(tmp_path, platforms=PLATFORMS[:-1])
    assert ran.returncode != 0 and "darwin-arm64" in ran.stderr
