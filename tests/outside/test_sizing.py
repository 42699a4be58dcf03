"""The page's sizing view."""

import pytest
from objects import checkpoint, deployment, pod_of, vpa
from playwright.sync_api import expect
from reading import part, visit
from servers import dump, serving


@pytest.fixture(scope="module")
def review(tmp_path_factory):
    """Every pod requests 100m. `idle` has none."""
    folder = tmp_path_factory.mktemp("review")
    running = [deployment("a", "fat"), deployment("a", "thin"), deployment("a", "free"), deployment("b", "right")]
    vpas = [vpa("a", "fat", "fat", cpu="25m"), vpa("a", "thin", "thin", cpu="200m"), vpa("b", "right", "right", cpu="90m"),
            vpa("b", "idle", "idle", cpu="10m")]
    with serving(folder, "--from", dump(folder, [*running, *map(pod_of, running), deployment("b", "idle"), *vpas])) as url:
        yield url


def tile(page, name):
    return page.get_by_role("group", name=name).locator("b")


def names(page):
    return part(page, "Workloads").locator("tbody td:first-child")


def test_the_totals_and_the_bars_are_the_sums(page, review):
    visit(page, f"{review}/#/sizing")
    for name, sum in [("Requested", "400m"), ("Could be freed", "85m"), ("Short", "100m"), ("No VPA", "100m")]:
        expect(tile(page, name)).to_have_text(sum)
    bar = page.get_by_role("img", name="a: 125m needed, 75m could be freed, 100m no VPA, 100m short")
    assert bar.locator(".excess").bounding_box()["width"] / bar.bounding_box()["width"] == pytest.approx(75 / 400, abs=0.01)


def test_the_list_is_sorted_and_filtered(page, review):
    visit(page, f"{review}/#/sizing")
    expect(names(page)).to_have_text(["a/fat", "b/right", "a/thin", "b/idle template", "a/free"])
    page.get_by_role("button", name="off by over 25%").click()
    page.get_by_role("button", name="short").click()
    expect(names(page)).to_have_text(["a/thin", "a/fat", "b/idle template"])
    page.get_by_role("button", name="without a VPA").click()
    expect(names(page)).to_have_text(["a/free"])


def test_a_young_target_is_marked_and_frees_nothing(page, tmp_path):
    running, ages = [deployment("old", "web"), deployment("young", "web")], {"old": 8 * 24, "young": 5}
    learners = [it for home, hours in ages.items() for it in [vpa(home, "web", "web", cpu="25m"), checkpoint(home, "web", hours)]]
    with serving(tmp_path, "--from", dump(tmp_path, [*running, *map(pod_of, running), *learners])) as url:
        visit(page, f"{url}/#/sizing")
        expect(tile(page, "Could be freed")).to_have_text("75m")
        expect(page.get_by_text("learned 8d")).to_be_visible()
        for place in ["sizing", "vpas/young/web"]:
            visit(page, f"{url}/#/{place}")
            expect(page.get_by_title("Its target may be far off")).to_contain_text("learned 5h")


def test_what_is_unknown_is_not_shown_as_zero(page, tmp_path):
    with serving(tmp_path, "--from", dump(tmp_path, [deployment("a", "web"), vpa("a", "web", "web")])) as url:
        visit(page, f"{url}/#/sizing")
        for name in ["Requested", "Could be freed", "Short", "No VPA"]:
            expect(tile(page, name)).to_have_text("unknown")
