"""Lists that are longer than a page of the API."""

import re

import pytest
from playwright.sync_api import expect
from reading import hold, settle, visit
from servers import eventually

LATER_PAGES = re.compile("continue=")


@pytest.mark.parametrize("view, item", [("findings", ".finding"), ("vpas", "tbody tr"), ("plans", "tbody tr")])
def test_the_first_screen_waits_for_no_later_page_and_says_so(page, large, view, item):
    page.route(LATER_PAGES, lambda route: None)
    page.goto(f"{large}/#/{view}")
    expect(page.locator(item).first).to_be_visible()
    expect(page.get_by_text("Still reading the list…")).to_be_visible()
    assert page.locator(item).count() <= 100


def test_a_search_that_is_typed_early_covers_the_later_pages(page, large):
    release = hold(page, LATER_PAGES)
    page.goto(f"{large}/#/vpas")
    page.get_by_role("searchbox").press_sequentially("team-99/ 1199")
    expect(page.locator("main")).to_contain_text("No VPAs match so far.")
    release()
    expect(page.locator("#count")).to_have_text("1 of 1,200 VPAs")
    expect(page.locator("tbody tr")).to_contain_text(["app-1199"])


def test_a_later_page_that_fails_is_not_passed_over(page, large):
    page.route(LATER_PAGES, lambda route: route.fulfill(status=422, json={"detail": "it takes too long"}))
    visit(page, f"{large}/#/vpas")
    expect(page.get_by_role("alert")).to_contain_text("The list below is only a part.")


def test_the_checked_vpas_are_summed_over_the_pages(page, large):
    visit(page, large)
    expect(page.locator("#count")).to_have_text("1,200 VPAs checked")


def test_sizing_fetches_later_pages_only_for_a_search(page, large):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    visit(page, f"{large}/#/sizing?sort=name")
    expect(page.locator("#count")).to_have_text("1,200 workloads")
    assert not any(map(LATER_PAGES.search, asked))
    page.get_by_role("searchbox").fill("team-99/app-1199")
    expect(page.locator("#count")).to_have_text("1 of 1,200 workloads")


@pytest.mark.parametrize("view, steps", [("vpas", 1), ("sizing", 10)], ids=["short", "beyond-the-first-page"])
def test_back_keeps_a_lists_length_and_position(page, large, view, steps):
    visit(page, f"{large}/#/{view}")
    rows, length = page.locator("tbody tr"), 100 * (1 + steps)
    for _ in range(steps):
        page.locator(".scrolls + .more").dispatch_event("click")
    expect(rows).to_have_count(length)
    link = rows.nth(length - 30).locator("a")
    link.scroll_into_view_if_needed()
    name, top = link.inner_text(), page.evaluate("scrollY")
    link.click()
    expect(page.locator("h1")).to_contain_text(name)
    page.go_back()
    expect(rows).to_have_count(length)
    settle(page)
    eventually("the position", lambda: page.evaluate("scrollY") == top)
