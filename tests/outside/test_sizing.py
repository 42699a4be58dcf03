"""The page's sizing view."""

import pytest
from objects import checkpoint, deployment, pod_of, vpa
from playwright.sync_api import expect
from reading import part, tile, visit
from servers import dump, printed, serving


@pytest.fixture(scope="module")
def review(tmp_path_factory):
    """Every pod requests 100m. `idle` has none."""
    folder = tmp_path_factory.mktemp("review")
    running = [deployment("a", "fat"), deployment("a", "thin"), deployment("a", "free"), deployment("b", "right")]
    vpas = [vpa("a", "fat", "fat", cpu="25m"), vpa("a", "thin", "thin", cpu="200m"), vpa("b", "right", "right", cpu="90m"),
            vpa("b", "idle", "idle", cpu="10m")]
    with serving(folder, "--from", dump(folder, [*running, *map(pod_of, running), deployment("b", "idle"), *vpas])) as url:
        yield url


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
    page.get_by_role("button", name="short", exact=True).click()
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


@pytest.mark.parametrize("sort, heading, figures", [
    ("excess", "Could be freed", ["a75m300m", "b10m100m"]), ("shortfall", "Short", ["a100m300m", "b0100m"]),
])
def test_namespaces_show_the_figure_that_ranks_them_under_its_heading(page, review, sort, heading, figures):
    visit(page, f"{review}/#/sizing?sort={sort}")
    chart = part(page, "By namespace")
    expect(chart.locator("[aria-sort]")).to_have_text(heading)
    expect(chart.get_by_role("rowgroup").get_by_role("row")).to_contain_text(figures)


def requesting(name, **requests):
    workload = deployment("a", name)
    workload["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"] = requests
    return workload


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    """Only `new` has a VPA, and that has no recommendation. The amounts are at the edges of their formats."""
    folder = tmp_path_factory.mktemp("uneven")
    amounts = {"ant": ("100m", "1536Ki"), "bee": ("10250m", "6412Mi"), "cat": ("1500m", "10496Mi"), "new": ("3", "2Ti")}
    workloads = [requesting(name, cpu=cpu, memory=memory) for name, (cpu, memory) in amounts.items()]
    silent = {**vpa("a", "new", "new"), "status": {}}
    with serving(folder, "--from", dump(folder, [*workloads, *map(pod_of, workloads), silent])) as url:
        yield url


def test_workloads_without_a_vpa_go_by_their_requests_and_have_no_empty_column(page, uneven):
    visit(page, f"{uneven}/#/sizing?sort=excess")
    page.get_by_role("button", name="without a VPA").click()
    expect(names(page)).to_have_text(["a/bee", "a/cat", "a/ant"])
    expect(part(page, "Workloads").locator("[aria-sort]")).to_have_text("Requested")
    expect(part(page, "Workloads").locator("tbody")).not_to_contain_text("–")


def test_what_has_no_recommendation_has_a_tile(page, uneven):
    visit(page, f"{uneven}/#/sizing")
    expect(tile(page, "No recommendation")).to_have_text("3 cores")


@pytest.mark.parametrize("resource, heading", [("cpu", "CPU"), ("memory", "MEMORY")])
def test_an_amount_reads_as_in_the_command(page, uneven, resource, heading):
    headings, *rows = (line.split() for line in printed(uneven, "sizing -n a").splitlines()[:5])
    visit(page, f"{uneven}/#/sizing?sort=name&resource={resource}")
    expect(page.locator("[data-heading=Requested]")).to_have_text([row[headings.index(heading)] for row in rows])
