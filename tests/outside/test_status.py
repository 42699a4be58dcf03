"""The page's status view, and the header's badge."""

import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
import requests
from objects import deployment, vpa
from playwright.sync_api import expect
from reading import amend, part, visit
from servers import SHOP, dump, eventually, serving


class Refusing(BaseHTTPRequestHandler):
    def do_POST(self):
        self.send_error(403)


@pytest.fixture
def refusing():
    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server:
        Thread(target=server.serve_forever, args=[0.05]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_refused_export_turns_the_status_red(page, tmp_path, refusing):
    with serving(tmp_path, "--from", SHOP, "--cluster-name=east", f"--export={refusing}/vpa_index") as url:
        eventually("the refusal", lambda: requests.get(f"{url}/v1/status").json()["export"]["error"])
        visit(page, f"{url}/#/status")
        expect(page.get_by_role("alert")).to_contain_text("The export is stuck.")
        expect(page.get_by_role("status").locator(".badge.error")).to_have_text("1 problem")
        expect(part(page, "Export").locator(".badge.error")).to_be_visible()


def test_the_gaps_are_listed(page, week):
    visit(page, f"{week}/#/status")
    expect(part(page, "Gaps").locator("tbody tr").last).to_contain_text(re.compile("UTC6h.*no longer had the events"))


def test_a_dump_is_not_called_synced(page, shop):
    visit(page, f"{shop}/#/status")
    expect(page.get_by_role("status")).to_contain_text("From files")
    expect(page.locator("main")).to_contain_text("No cluster is watched.")


def test_what_is_not_watched_is_summed_up(page, tmp_path):
    with serving(tmp_path, "--from", dump(tmp_path, [vpa("shop", "web", "web")]), "--namespace=shop") as url:
        visit(page, f"{url}/#/status")
        lines = part(page, "Not watched").locator("p")
        expect(lines).to_have_text(["All other namespaces. It watches only shop.", re.compile("The files hold none:.*Pod")])


def test_a_component_that_is_down_is_shown(page, tmp_path):
    updater = deployment("kube-system", "vpa-updater")
    updater["metadata"]["uid"] = "1"
    with serving(tmp_path, "--from", dump(tmp_path, [updater, vpa("shop", "web", "web")])) as url:
        visit(page, f"{url}/#/status")
        states = part(page, "VPA's components").locator("[data-heading=State]")
        expect(states).to_have_text(["Not found", "Down", "Not found"])
        expect(page.get_by_role("alert")).to_contain_text("VPA's updater is down.")


def test_the_peers_are_shown(page, shop):
    peer = {"url": "https://other:8080", "state": "Refused", "error": "its clock is wrong", "lastContact": None,
            "seeded": False, "events": 3, "claims": 1}
    described = requests.get(f"{shop}/openapi.json").json()["components"]["schemas"]["PeerStatus"]["properties"]
    assert peer.keys() <= described.keys()
    amend(page, "**/v1/status", lambda status: status.update(peers=[peer]))
    visit(page, f"{shop}/#/status")
    expect(part(page, "Peers")).to_contain_text("https://other:8080Refused–3 events and 1 reported write")
    expect(page.get_by_role("note").filter(has_text="The peer")).to_contain_text("Its clock is wrong.")


def test_the_status_reloads_by_itself(page, shop):
    page.clock.install()
    visit(page, f"{shop}/#/status")
    amend(page, "**/v1/status", lambda status: status["store"].update(error="the disk is full"))
    page.clock.fast_forward(15_000)
    expect(page.get_by_role("alert")).to_contain_text("The disk is full.")


def test_the_status_ages_while_the_server_is_out_of_reach(page, shop):
    page.clock.install()
    visit(page, f"{shop}/#/status")
    page.route("**/v1/**", lambda route: route.abort())
    page.clock.fast_forward("10:30")
    expect(page.locator("main")).to_contain_text("Read 10m ago.")
    expect(page.get_by_role("status")).to_be_empty()


def test_an_old_view_is_no_longer_called_synced(page, shop):
    page.clock.install()
    amend(page, "**/v1/findings?*", lambda findings: findings["asOf"].pop("fromFiles"))
    visit(page, shop)
    expect(page.get_by_role("status")).to_contain_text("Synced")
    page.clock.fast_forward("05:30")
    expect(page.get_by_role("status")).to_contain_text("5m old")
