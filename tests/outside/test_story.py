"""What the page explains of one VPA: its timeline, its charts and its pods."""

import re

import pytest
from objects import deployment, pod_of, vpa
from playwright.sync_api import expect
from reading import part, visit
from servers import replayed


@pytest.fixture
def evictions(page, example):
    """The folded entry of the example's loop of evictions."""
    visit(page, f"{example}/#/vpas/shop/web")
    return part(page, "Timeline").get_by_role("listitem").filter(has_text=re.compile(r"^Pod evicted.*\d\d pods in"))


def test_a_folded_entry_opens_to_each_eviction_with_its_cause(evictions):
    count = int(re.search(r"(\d+) pods in", evictions.inner_text())[1])
    evictions.get_by_text(f"Each of the {count}").click()
    each = evictions.locator(".members > div").filter(visible=True)
    expect(each).to_contain_text([re.compile("web-6d4b9-.*UTC.*Because it requested memory 200Mi")] * count)


def test_a_folded_entry_stands_at_its_newest_time(page, evictions):
    own, *members = evictions.locator("time").all_text_contents()
    assert own == max(members) > min(members)
    times = part(page, "Timeline").locator("li > .line time").all_text_contents()
    assert times == sorted(times, reverse=True)


def test_the_newest_dumps_recommendation_has_a_width(page, tmp_path):
    with replayed(tmp_path, [vpa("shop", "web", "web", cpu="100m")], [vpa("shop", "web", "web", cpu="900m")]) as url:
        visit(page, f"{url}/#/vpas/shop/web?range=1h")
        corners = page.locator("svg .target").get_attribute("points").split()
        (start, level), (end, same) = (map(float, corner.split(",")) for corner in corners[-2:])
        assert level == same and end - start >= 15


def test_a_pods_requests_and_limits_name_their_container(page, example):
    visit(page, f"{example}/#/vpas/shop/thumbnails")
    expect(part(page, "Pods")).to_contain_text("thumbnails: CPU 80m, memory 250Mi (limit 250Mi)")


def test_the_legend_names_the_marks_of_a_creation_and_a_deletion(page, turns):
    visit(page, f"{turns}/#/vpas/shop/recreated")
    expect(page.locator("svg .mark")).not_to_have_count(0)
    expect(page.locator(".key.mark")).to_have_text(["created", "deleted"])


def test_the_chart_shows_the_limit_as_it_is_lowered(page, example):
    visit(page, f"{example}/#/vpas/shop/thumbnails")
    memory = page.get_by_role("img", name="thumbnails memory")
    zero = float(re.search(r",([\d.]+)H", memory.locator(".grid").first.get_attribute("d"))[1])
    heights = [zero - float(it.split(",")[1]) for it in memory.locator(".limit").get_attribute("points").split()]
    assert heights[0] / heights[-1] == pytest.approx(1024 / 250, rel=0.01)


def test_a_limit_that_would_flatten_the_chart_is_named_but_not_drawn(page, tmp_path):
    web = deployment("shop", "web")
    web["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] = {"cpu": "64"}
    with replayed(tmp_path, [web, pod_of(web), vpa("shop", "web", "web")]) as url:
        visit(page, f"{url}/#/vpas/shop/web")
        expect(page.locator("figcaption")).to_contain_text("limit 64")
        expect(page.locator("svg .limit, svg .of-limit")).to_have_count(0)


def test_a_vpa_says_how_long_it_has_learned(page, example):
    visit(page, f"{example}/#/vpas/backoffice/mailer")
    expect(page.locator("h1 ~ .badge.warning")).to_have_text("learned 7h")


def test_a_vpa_whose_updater_is_down_has_that_finding(page, tmp_path):
    updater = deployment("kube-system", "vpa-updater")
    updater["metadata"]["uid"] = "1"
    sized = vpa("shop", "web", "web", creationTimestamp="2026-01-01T00:00:00Z")
    web = deployment("shop", "web")
    with replayed(tmp_path, [updater, web, pod_of(web), sized]) as url:
        visit(page, f"{url}/#/vpas/shop/web")
        expect(page.get_by_role("article")).to_contain_text("ComponentDown")
