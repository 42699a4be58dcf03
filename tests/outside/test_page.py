"""The page, in headless Chromium."""

import re
import shlex
from datetime import datetime

import pytest
import requests
from objects import MARKUP, VPA_CRD, deployment, pod_of, vpa
from playwright.sync_api import Error, expect
from reading import enter, note, part, settle, visit
from servers import SHOP, ControlPlane, dump, eventually, replayed, serving


def test_findings_come_worst_first_and_lead_to_their_vpa(page, shop):
    visit(page, shop)
    findings = requests.get(f"{shop}/v1/findings").json()["items"]
    findings.sort(key=lambda it: ["error", "warning", "info"].index(it["severity"]))
    expect(page.locator(".finding")).to_contain_text([it["message"] for it in findings])

    page.get_by_role("link", name="shop/web-autoscaler").click()
    expect(page).to_have_title("shop/web-autoscaler · vpa-index")
    expect(page.locator(".finding")).to_contain_text(["Overlap"])
    expect(part(page, "Pods")).to_contain_text("It controls no pods.")
    expect(part(page, "Owner chain")).to_contain_text("Shares its target with web. web sizes new pods.")
    part(page, "Owner chain").get_by_role("link", name="web").click()
    expect(part(page, "Pods").locator("tbody tr")).to_contain_text(["web-6d4b9-m9qzt", "web-6d4b9-x7k2p"])
    expect(page.locator("figcaption").first).to_contain_text("target 410mrequest 250m+64%")


def test_the_findings_say_how_many_vpas_could_not_be_checked(page, tmp_path):
    odd = vpa("shop", "odd", "odd")
    odd["spec"]["targetRef"].update(apiVersion="example.com/v1", kind="Unseen")
    with serving(tmp_path, "--from", dump(tmp_path, [deployment("shop", "web"), vpa("shop", "web", "web"), odd])) as url:
        visit(page, url)
        expect(page.locator("#count")).to_have_text("1 of 2 VPAs checked")


def test_filters_are_in_the_link(page, shop):
    visit(page, shop)
    page.get_by_label("Namespace").fill("shop")
    page.keyboard.press("Enter")
    expect(page.locator(".finding", has_text="postgres")).to_have_count(0)
    page.get_by_role("button", name="error").click()
    expect(page.get_by_role("button", name="error", pressed=True)).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("CHECKOUT")
    expect(page.locator(".finding")).to_contain_text(["TargetMissing"])
    assert page.url == f"{shop}/#/findings?namespace=shop&severity=error&q=CHECKOUT"
    page.reload()
    expect(page.locator(".finding")).to_have_count(1)
    expect(page.get_by_role("searchbox")).to_have_value("CHECKOUT")


def test_a_search_puts_names_first(page, tmp_path):
    vpas = [vpa("shop", "api", "web"), vpa("shop", "old-web", "a"), vpa("shop", "web-2", "b"), vpa("team", "web", "c")]
    with serving(tmp_path, "--from", dump(tmp_path, vpas)) as url:
        visit(page, f"{url}/#/vpas?q=web")
        expect(page.locator("tbody td:first-child")).to_have_text(["web", "web-2", "old-web", "api"])


def test_a_search_covers_the_fix(page, shop):
    visit(page, f"{shop}/#/findings?q=controlledResources")
    expect(page.locator(".finding")).to_contain_text(["HpaConflict"])


def test_the_timeline_has_units_and_says_what_changed(page, tmp_path):
    def capped(memory, **metadata):
        manifest = vpa("shop", "web", "web", **metadata)
        manifest["spec"]["resourcePolicy"]["containerPolicies"][0]["maxAllowed"]["memory"] = memory
        return [manifest]

    with replayed(tmp_path, capped("2147483648"), capped("268435456"), capped("268435456", labels={"team": "a"})) as url:
        visit(page, f"{url}/#/vpas/shop/web?show=edits")
        expect(part(page, "Timeline").get_by_role("listitem")).to_contain_text([
            re.compile("Labels changed.*team"), re.compile("Spec changed.*maxAllowed.memory 2Gi → 256Mi"),
        ])


def test_the_chart_puts_changes_and_gaps_at_their_times(page, week):
    visit(page, f"{week}/#/vpas/shop/checkout")
    history = requests.get(f"{week}/v1/namespaces/shop/vpas/checkout/history").json()
    points = requests.get(f"{week}/v1/namespaces/shop/vpas/checkout/recommendations").json()["containers"][0]["points"]
    cpu = page.get_by_role("img", name="main cpu")
    plot = cpu.locator(".grid").first.bounding_box()

    def x(time):
        moment, start, end = (datetime.fromisoformat(it[:-1]) for it in (time, points[0]["time"], history["asOf"]["time"]))
        return pytest.approx(plot["x"] + plot["width"] * ((moment - start) / (end - start)), abs=2)

    marks = [it.bounding_box() for it in cpu.locator(".mark.SpecChanged").all()]
    edits = [it for it in history["items"] if any(change["path"].startswith("/spec") for change in it["changes"])]
    assert len(edits) == 2 and [it["x"] + it["width"] / 2 for it in marks] == [x(it["time"]) for it in edits]
    [gap], hatch = [it for it in history["items"] if it["type"] == "Gap"], cpu.locator(".gap").bounding_box()
    assert [hatch["x"], hatch["x"] + hatch["width"]] == [x(gap["gap"]["since"]), x(gap["time"])]

    levels = sorted({float(it.split(",")[1]) for it in cpu.locator(".request").get_attribute("points").split()})
    zero = float(re.search(r",([\d.]+)H", cpu.locator(".grid").first.get_attribute("d"))[1])
    assert len(levels) == 2 and (zero - levels[0]) / (zero - levels[1]) == pytest.approx(400 / 250, abs=0.01)

    expect(page.locator("figcaption").first).to_contain_text(f"target {points[-1]['target']['cpu']}request 400m")
    page.get_by_role("button", name="edits").click()
    expect(part(page, "Timeline").get_by_role("listitem")).to_contain_text([
        re.compile(r"Spec changed.*UTCprobably by system:serviceaccount:shop:<b>tunerwith kubectl-edit.*containerPolicies\[main\]\.maxAllowed\.cpu 500m → 900m"),
        re.compile("Audited write.*UTCprobably by system:serviceaccount:shop:<b>tuner.*written inside the gap: update"),
        re.compile("Gap.*may have been missed for 6h"),
        re.compile("Spec changed.*UTCwith argocd-controller.*updateMode Off → Recreate"),
        re.compile("Created.*UTCwith helm"),
    ])
    expect(part(page, "Owner chain")).to_contain_text("targetsDeployment checkouttop controller")


def test_the_chart_can_be_read_and_zoomed_and_the_zoom_shared(page, week):
    visit(page, f"{week}/#/vpas/shop/checkout")
    page.get_by_role("img", name="main cpu").scroll_into_view_if_needed()
    box = page.get_by_role("img", name="main cpu").bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.35, box["y"] + 90)
    expect(page.locator("figcaption").first).to_contain_text(re.compile("target ≈.*request 250m"))
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.55, box["y"] + 90)
    page.mouse.up()
    expect(page).to_have_url(re.compile("from=.*&to="))
    page.reload()
    expect(page.locator("svg .gap")).to_have_count(2)
    expect(page.locator("svg .mark")).to_have_count(0)
    page.get_by_role("button", name="24h").click()
    expect(page).to_have_url(f"{week}/#/vpas/shop/checkout?range=24h")
    expect(page.locator("svg .gap")).to_have_count(0)


def test_the_timeline_leads_into_the_past(page, week):
    visit(page, f"{week}/#/vpas/shop/checkout")
    part(page, "Timeline").get_by_role("link").last.click()
    expect(page.get_by_role("note").first).to_contain_text("This is the past")
    expect(page.locator("h1 + .badge")).to_have_text("Off")
    expect(part(page, "Pods")).to_contain_text("No longer retained.")
    page.get_by_role("link", name="Back to the present").click()
    expect(page.locator("h1 + .badge")).to_have_text("Recreate")


def test_a_deleted_vpa_is_shown_as_it_was(page, week):
    visit(page, f"{week}/#/vpas/shop/retired")
    expect(page.get_by_role("note").first).to_contain_text(re.compile(r"Deleted at \d{4}-.* UTC"))
    expect(part(page, "Owner chain")).to_contain_text("Deployment cart")
    expect(part(page, "Timeline").get_by_role("listitem")).to_contain_text(["Deleted", "Created"])
    line, mark = (page.locator(it).first.bounding_box() for it in ("svg .target", "svg .mark.Deleted"))
    assert line["x"] + line["width"] == pytest.approx(mark["x"] + mark["width"] / 2, abs=5)


@pytest.mark.parametrize("link, words", [
    ("vpas/shop/never", "Not found. There is no VerticalPodAutoscaler shop/never"),
    ("vpas/shop/%E0%A4%A", "Not found."),
    ("findings?at=soon", "is not a while such as 2h"),
    ("nowhere", "This link names no view."),
], ids=["unknown", "garbled", "bad-moment", "no-view"])
def test_a_bad_link_says_what_is_wrong(page, shop, link, words):
    visit(page, f"{shop}/#/{link}")
    expect(page.get_by_role("alert").first).to_contain_text(words)


def test_the_theme_follows_the_system_until_one_is_chosen(page, week):
    light, dark = "rgb(245, 246, 248)", "rgb(15, 18, 23)"
    visit(page, f"{week}/#/vpas/shop/checkout")
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.emulate_media(color_scheme="light")
    page.get_by_role("button", name="light and dark").click()
    page.reload()
    settle(page)
    expect(page.locator("body")).to_have_css("background-color", dark)


@pytest.mark.parametrize("view", ["vpas", "sizing"])
def test_a_long_name_pushes_no_column_out(page, tmp_path, view):
    target = deployment("shop", "x" * 253)
    with serving(tmp_path, "--from", dump(tmp_path, [target, pod_of(target), vpa("shop", "y" * 253, "x" * 253)])) as url:
        visit(page, f"{url}/#/{view}")
        expect(page.get_by_role("columnheader").last).to_be_attached()
        assert page.locator(".scrolls").evaluate("it => it.scrollWidth <= it.clientWidth")
        page.set_viewport_size({"width": 320, "height": 800})
        assert page.locator(".scrolls").evaluate("it => it.scrollWidth <= it.clientWidth")


def test_text_from_the_cluster_stays_text(page, tmp_path):
    name = f"{MARKUP} #?%+\u202e"
    target = deployment("shop", MARKUP, MARKUP)
    before = vpa("shop", name, MARKUP, MARKUP, cpu=MARKUP)
    after = vpa("shop", name, MARKUP, MARKUP, f"{MARKUP}$(id)", annotations={MARKUP: MARKUP})
    with replayed(tmp_path, [before], [after, target, pod_of(target)]) as url:
        for view in ["findings", "sizing", "plans?mode=current", "vpas"]:
            visit(page, f"{url}/#/{view}")
            expect(page.locator("h1")).to_have_text(view.split("?")[0], ignore_case=True)
            expect(page.locator("main")).to_contain_text(MARKUP)
        page.get_by_role("link", name=MARKUP).click()
        shown = name.replace("\u202e", "\\u202e")
        expect(page.locator("h1")).to_have_text(f"shop / {shown}")
        for title in ["Recommendation", "Timeline", "Owner chain"]:
            expect(part(page, title)).to_contain_text(MARKUP)
        expect(page.locator("main img, main script")).to_have_count(0)
        words = shlex.split(page.locator(".command").text_content())
        assert words[:4] == ["kubectl", "patch", f"verticalpodautoscaler.autoscaling.k8s.io/{shown}", "--namespace=shop"]
        assert len(words) == 7


def test_the_policy_stops_markup_even_from_a_script(browser, shop):
    with browser.new_page() as page:
        visit(page, shop)
        with pytest.raises(Error, match="TrustedHTML"):
            page.evaluate("document.body.innerHTML = '<b>markup</b>'")


def test_what_cannot_be_seen_is_not_called_empty(page, tmp_path):
    with serving(tmp_path, "--from", dump(tmp_path, [vpa("shop", "web", "web")])) as url:
        visit(page, url)
        expect(page.get_by_role("note")).to_contain_text("cannot see Deployment.apps: the files hold none")
        expect(page.locator("main")).to_contain_text("No findings in any namespace, in what can be seen.")
        visit(page, f"{url}/#/vpas/shop/web")
        expect(part(page, "Pods")).to_contain_text("cannot see Pod")
        expect(part(page, "Pods")).not_to_contain_text("no pods")
    page.get_by_role("button", name="Refresh").click()
    expect(page.get_by_role("alert")).to_contain_text("Cannot reach vpa-index.")
    expect(page.get_by_role("status")).to_be_empty()


def test_a_token_is_asked_for_and_is_never_in_an_address(page, tmp_path):
    (tmp_path / "tokens").write_text("s3cret\n")
    with serving(tmp_path, "--from", SHOP, "--auth=token", "--token-file", tmp_path / "tokens", token="s3cret") as url:
        addresses = []
        page.on("request", lambda it: addresses.append(it.url))
        visit(page, f"{url}/#/vpas/shop/web")
        enter(page, "Token", "wrong")
        expect(page.get_by_role("alert")).to_contain_text("That token was refused.")
        enter(page, "Token", " s3cret ")
        expect(page.locator("h1")).to_have_text("shop / web")
        page.reload()
        expect(page.locator("h1")).to_have_text("shop / web")
        assert "s3cret" not in str([addresses, page.url, page.context.storage_state(), page.content()])
        page.get_by_role("button", name="Forget token").click()
        expect(page.get_by_label("Token", exact=True)).to_be_visible()
        assert page.evaluate("sessionStorage.length") == 0


@pytest.mark.parametrize("pasted", ["Bearer s3cret", "Authorization: bearer s3cret"], ids=["scheme", "header"])
def test_a_token_may_be_pasted_with_its_scheme(page, tmp_path, pasted):
    (tmp_path / "tokens").write_text("s3cret\n")
    with serving(tmp_path, "--from", SHOP, "--auth=token", "--token-file", tmp_path / "tokens", token="s3cret") as url:
        visit(page, url)
        enter(page, "Token", pasted)
        expect(page.locator("h1")).to_have_text("Findings")


@pytest.fixture
def cluster(tmp_path):
    with ControlPlane(tmp_path) as plane:
        plane.start()
        plane.create([VPA_CRD, *({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": it}} for it in ["ours", "theirs"])])
        plane.kubectl("wait", "--for=condition=Established", "crd", "--all")
        plane.create([vpa("ours", "mine", "web"), vpa("theirs", "private", "web")])
        plane.kubectl("-n", "ours", "create", "role", "vpas", "--verb=list", "--resource=verticalpodautoscalers")
        plane.kubectl("-n", "ours", "create", "rolebinding", "vpas", "--role=vpas", "--user=team")
        yield plane


def test_against_a_cluster(page, cluster, tmp_path_factory):
    def service(*flags, **options):
        return serving(tmp_path_factory.mktemp("service"), "--kubeconfig", cluster.kubeconfig, *flags, **options)

    with service("--auth=kubernetes", token="admin-token") as url:
        a_caller_with_one_namespace_is_asked_for_it(page, url)
    with service() as url:
        an_outage_is_shown_over_the_last_known_state(page, cluster, url)
    with service(wait=False) as url:
        visit(page, url)
        expect(page.get_by_role("alert")).to_contain_text("No answer. The first sync has not finished")
        page.get_by_role("link", name="See the sources").click()
        expect(page.get_by_role("note").first).to_contain_text("Not synced. The cluster has not answered yet.")


def a_caller_with_one_namespace_is_asked_for_it(page, url):
    visit(page, f"{url}/#/vpas")
    enter(page, "Token", "team-token")
    page.get_by_label("Your namespace").fill("theirs")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("You may not list VPAs in theirs.")
    page.get_by_label("Your namespace").fill("ours")
    page.keyboard.press("Enter")
    expect(page.locator("#count")).to_have_text("1 VPA")
    page.get_by_role("link", name="mine").click()
    expect(page.locator("figcaption")).to_contain_text("target 250m")
    expect(part(page, "Pods")).to_contain_text("This may be incomplete.")
    page.get_by_role("link", name="Findings").click()
    expect(page.locator("main")).to_contain_text("No findings in ours, in what can be seen.")


def an_outage_is_shown_over_the_last_known_state(page, cluster, url):
    cluster.apiserver.kill()
    eventually("the outage", lambda: not requests.get(f"{url}/v1/status").json()["synced"])
    visit(page, f"{url}/#/vpas")
    expect(page.get_by_role("note").first).to_contain_text("Not synced. This is the cluster as last seen")
    expect(page.locator("#count")).to_have_text("2 VPAs")
    page.get_by_role("link", name="See the sources").click()
    expect(part(page, "Sources")).to_contain_text(re.compile("Failing|Connecting"))
