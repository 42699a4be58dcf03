"""The page about the past, and about what is gone."""

import re
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs

import pytest
import requests
from playwright.sync_api import expect
from reading import amend, enter, middle, note, part, settle, visit


def timeline(url, vpa, kind):
    items = requests.get(f"{url}/v1/namespaces/shop/vpas/{vpa}/timeline").json()["items"]
    return [it for it in items if it["type"] == kind]


def seconds(time):
    return datetime.fromisoformat(time[:-1]).timestamp()


@pytest.mark.parametrize("view", ["findings", "vpas", "plans", "sizing", "vpas/shop/web"], ids=lambda it: it.replace("/", "-"))
def test_every_view_goes_to_a_moment_and_back(page, example, view):
    visit(page, f"{example}/#/{view}")
    enter(page, "Moment", "5h ago")
    expect(note(page, "This is the past")).to_be_visible()
    expect(page).to_have_url(re.compile(r"at=\d{4}-"))
    page.get_by_role("button", name="Now").click()
    expect(note(page, "This is the past")).to_have_count(0)
    expect(page).to_have_url(f"{example}/#/{view}")


def test_the_moment_is_kept_from_view_to_view(page, example):
    visit(page, example)
    expect(page.locator(".finding.error", has_text="RecommendationCapped")).to_have_count(0)
    enter(page, "Moment", "20h")
    page.get_by_role("link", name="Sizing").click()
    expect(part(page, "Workloads")).to_contain_text("coupons")
    enter(page, "Moment", timeline(example, "web", "OomKilled")[3]["time"])
    page.get_by_role("link", name="Findings").click()
    expect(page.locator(".finding.error", has_text="RecommendationCapped")).to_have_count(1)


def test_a_click_on_a_chart_goes_there_and_marks_the_moment(page, example):
    visit(page, f"{example}/#/vpas/shop/web")
    memory = page.get_by_role("img", name="web memory")
    x, y = middle(memory.locator(".oom").nth(1))
    page.mouse.click(x, y - 40)
    expect(note(page, "This is the past")).to_be_visible()
    expect(page.locator("figcaption").last).to_contain_text("target 200Mirequest 200Mi")
    assert middle(memory.locator(".moment"))[0] == pytest.approx(x, abs=1.5)


def test_ages_count_from_the_moment(page, example):
    opened = next(it for it in timeline(example, "web", "FindingOpened") if "RecommendationCapped" in it["message"])
    moment = datetime.fromtimestamp(seconds(opened["time"]) + 30 * 60 + 5).isoformat()
    visit(page, f"{example}/#/findings?q=RecommendationCapped&at={moment}Z")
    expect(page.locator(".finding")).to_contain_text(["first seen 30m before"])


def test_evictions_and_kills_are_marked_on_what_the_pods_requested(page, example):
    visit(page, f"{example}/#/vpas/shop/web")
    cpu, memory = (page.get_by_role("img", name=f"web {it}") for it in ["cpu", "memory"])
    lowest = max(float(it.split(",")[1]) for it in memory.locator(".request").get_attribute("points").split())
    assert float(memory.locator(".oom").last.get_attribute("cy")) == lowest
    assert cpu.locator(".evicted").count() == memory.locator(".evicted").count() > 1 and cpu.locator(".oom").count() == 0
    expect(part(page, "Timeline").get_by_role("listitem").filter(has_text="Spec changed")).to_contain_text(["by kubernetes-admin", "argocd"])


def test_a_deleted_vpa_is_found_and_opens_with_its_pods(page, example):
    visit(page, f"{example}/#/vpas")
    page.get_by_role("searchbox").fill("coup")
    part(page, "Deleted").get_by_role("link", name="coupons").click()
    expect(note(page, "Deleted at")).to_be_visible()
    expect(part(page, "Pods").locator("tbody tr")).to_contain_text(["coupons-5c9d8-h2x4w"])
    expect(page.locator("figcaption").first).to_contain_text("request 500m")


@pytest.mark.parametrize("server", ["shop", "example"])
def test_first_seen_shows_the_vpa_as_it_was_then(page, request, server):
    visit(page, f"{request.getfixturevalue(server)}/#/vpas/shop/web?show=edits")
    page.get_by_role("link", name="First seen").click()
    expect(note(page, "This is the past")).to_be_visible()
    settle(page)
    expect(page.locator("h1 + .badge")).to_have_text("Initial")
    expect(part(page, "Pods").locator("tbody tr")).to_have_count(2)
    expect(page.get_by_role("alert")).to_have_count(0)


@pytest.mark.parametrize("vpa, lines, caption", [
    ("cleared", 1, "no recommendation"), ("dropped", 1, "no recommendation"), ("recreated", 2, "target 50m"),
])
def test_a_line_ends_with_its_recommendation(page, turns, vpa, lines, caption):
    visit(page, f"{turns}/#/vpas/shop/{vpa}")
    cpu = page.get_by_role("img", name="main cpu")
    expect(page.locator("figure", has=cpu).locator("figcaption")).to_contain_text(caption)
    expect(cpu.locator(".target")).to_have_count(lines)
    plot, line = (cpu.locator(it).first.bounding_box() for it in [".grid", ".target"])
    assert line["width"] / plot["width"] == pytest.approx(1 / 3, abs=0.03)


def test_the_difference_is_that_of_the_moment(page, turns):
    visit(page, f"{turns}/#/vpas/shop/raised")
    for moment, expected in [("150m", "target 300mrequest 100m+200%"), ("90m", "target 300mrequest 2-85%")]:
        enter(page, "Moment", moment)
        expect(page.locator("figcaption").first).to_contain_text(expected)


def test_a_vpa_of_the_first_sync_has_its_request_line(page, example):
    visit(page, f"{example}/#/vpas/data/postgres")
    cpu = page.get_by_role("img", name="postgres cpu")
    assert cpu.locator(".request").bounding_box()["width"] >= cpu.locator(".grid").first.bounding_box()["width"] - 5


def test_a_single_observation_is_drawn_as_named_lines(page, shop):
    visit(page, f"{shop}/#/vpas/shop/web")
    cpu = page.get_by_role("img", name="web cpu")
    expect(cpu.locator(".label")).to_have_text(["target 410m", "request 250m"])
    assert cpu.locator(".target").bounding_box()["width"] > 0.8 * cpu.bounding_box()["width"]


def test_the_example_is_labelled_and_leads_to_its_incident(page, example):
    visit(page, example)
    note(page, "Example data.").get_by_role("link").click()
    expect(part(page, "Timeline")).to_contain_text("OOM kill")
    expect(page.get_by_role("status")).to_contain_text("Example")


@pytest.mark.parametrize("link", ["status?at=5", "findings?at=2999-01-01T00:00:00Z"], ids=["status", "future"])
def test_the_present_is_not_called_the_past(page, shop, link):
    visit(page, f"{shop}/#/{link}")
    expect(note(page, "This is the present.")).to_be_visible()
    expect(page.locator("body")).not_to_contain_text(re.compile("This is the past|Past"))


@pytest.mark.parametrize("typed, hours", [("5 hours ago", 5), ("an hour and 30 minutes", 1.5), ("2H", 2)])
def test_a_while_in_words_becomes_a_time_in_the_link(page, example, typed, hours):
    visit(page, example)
    enter(page, "Moment", typed)
    expect(note(page, "This is the past")).to_be_visible()
    [at] = parse_qs(page.url.split("?")[1])["at"]
    assert datetime.now(UTC) - datetime.fromisoformat(at) == pytest.approx(timedelta(hours=hours), abs=timedelta(minutes=5))


def test_a_link_with_a_while_is_given_its_time(page, example):
    visit(page, f"{example}/#/findings?at=5h")
    expect(page).to_have_url(re.compile(r"at=\d{4}-"))


@pytest.mark.parametrize("headline", ["Spec changed", "First seen"])
def test_a_time_from_the_timeline_shows_the_state_after_its_event(page, example, headline):
    visit(page, f"{example}/#/vpas/shop/web?show=edits")
    entries = part(page, "Timeline").get_by_role("listitem")
    enter(page, "Moment", entries.filter(has_text=headline).last.locator("time").inner_text())
    expect(note(page, "This is the past")).to_be_visible()
    expect(entries.filter(visible=True).first).to_contain_text(headline)


def test_the_time_of_an_event_that_was_logged_late_leads_to_that_event(page, example):
    edit = timeline(example, "web", "SpecChanged")[0]

    def date_back(answer):
        next(it for it in answer["items"] if it == edit).update(caughtUp=True, objectTime="2020-02-02T02:02:02Z")

    amend(page, "**/timeline?*", date_back)
    visit(page, f"{example}/#/vpas/shop/web")
    enter(page, "Moment", "2020-02-02 02:02:02 UTC")
    expect(note(page, "This is the past")).to_contain_text(f"event {edit['seq']}.")


@pytest.mark.parametrize("typed, complaint", [
    ("5 huors ago", "is not a moment"), ("2026-02-30 10:00", "is not a moment"),
    ("2001-01-01", "when this store began"), ("event 99999999", "beyond this store's last event"),
], ids=["word", "day", "pruned", "event"])
def test_a_mistyped_moment_is_refused_at_its_box_and_the_view_stays(page, example, typed, complaint):
    visit(page, f"{example}/#/sizing")
    enter(page, "Moment", typed)
    expect(page.locator("header").get_by_role("alert")).to_contain_text(complaint)
    settle(page)
    expect(page.get_by_label("Moment")).to_have_value(typed)
    expect(part(page, "Workloads")).to_be_visible()
    expect(page).to_have_url(f"{example}/#/sizing")
