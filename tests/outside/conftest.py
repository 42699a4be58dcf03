"""The servers and the browser that the tests share."""

import os
import shutil

import pytest
from objects import checkpoint, deployment, vpa
from playwright.sync_api import expect, sync_playwright
from servers import PATIENCE, SHOP, TARGET, dump, serving

QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    (folder / "keys").write_text("webhook-key\n")
    learned = dump(folder, [checkpoint("shop", "web", 8 * 24, container="web")])
    with serving(folder, "--from", SHOP, "--from", learned, "--vpa-metrics", "--webhook-key-file", folder / "keys") as url:
        yield url


@pytest.fixture(scope="session")
def week(tmp_path_factory):
    """What tests/suite/monitoring/week.rs leaves."""
    folder = shutil.copytree(TARGET / "tmp/week", tmp_path_factory.mktemp("week"), dirs_exist_ok=True)
    with serving(folder, "--data-dir", folder / "store", "--from", folder / "cluster.json", "--retain-pods=3d") as url:
        yield url


@pytest.fixture(scope="session")
def turns(tmp_path_factory):
    """What tests/suite/monitoring/turns.rs leaves."""
    folder = shutil.copytree(TARGET / "tmp/turns", tmp_path_factory.mktemp("turns"), dirs_exist_ok=True)
    with serving(folder, "--data-dir", folder / "store", "--from", folder / "cluster.json") as url:
        yield url


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("example"), "--example") as url:
        yield url


@pytest.fixture(scope="session")
def large(tmp_path_factory):
    """More of everything than a view's first page holds: 1,200 workloads, each with an Off VPA that has a finding."""
    folder, names = tmp_path_factory.mktemp("large"), [(f"team-{it % 100}", f"app-{it}") for it in range(1_200)]
    vpas = [vpa(namespace, name, name, policy="gone", mode="Off") for namespace, name in names]
    with serving(folder, "--from", dump(folder, [*vpas, *(deployment(*name) for name in names)])) as url:
        yield url


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=os.environ["CHROMIUM"], args=QUIET.split())


@pytest.fixture
def page(browser, request):
    """A fresh tab. Any test fails if the page throws, breaks its policy or asks another host."""
    # Not UTC, which the page must show anyway.
    context = browser.new_context(viewport={"width": 1200, "height": 860}, timezone_id="Asia/Kathmandu")
    context.set_default_timeout(PATIENCE * 1000)
    expect.set_options(timeout=PATIENCE * 1000)
    tab, faults = context.new_page(), []
    tab.on("pageerror", lambda error: faults.append(error.stack))
    tab.on("dialog", lambda dialog: (faults.append("a dialog"), dialog.dismiss()))
    tab.on("request", lambda it: it.url.startswith("http://127.0.0.1:") or faults.append(it.url))
    tab.on("console", lambda it: it.text.startswith("Failed to load resource") or it.type != "error" or faults.append(it.text))
    yield tab
    tab.screenshot(path=TARGET / f"tmp/screenshots/{request.node.name}.png")
    faults += tab.get_by_text("The page failed.").locator("..").all_inner_texts()
    context.close()
    assert faults == []
