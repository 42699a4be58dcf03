"""The page when answers fail or are late, and what a new answer leaves in place."""

import re

import pytest
from playwright.sync_api import expect
from reading import hold, middle, note, part, settle, visit

FAULTS = {
    "proxy": lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"),
    "cut": lambda route: route.abort("connectionreset"),
    "busy": lambda route: route.fulfill(status=503, json={"code": "Overloaded", "detail": "too much at once"}),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_view_is_tried_again(page, shop, fault):
    page.route("**/v1/findings?*", FAULTS[fault])
    visit(page, shop)
    expect(page.get_by_role("alert")).to_contain_text("Trying again…")
    page.unroute_all()
    expect(page.locator(".finding").first).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_one_panel_is_tried_again(page, shop):
    page.route("**/pods?*", FAULTS["busy"])
    visit(page, f"{shop}/#/vpas/shop/web")
    expect(part(page, "Pods")).to_contain_text("Trying again…")
    page.unroute_all()
    expect(part(page, "Pods").locator("tbody tr")).to_have_count(2)


def test_an_answer_about_the_past_that_cannot_change_is_not_asked_for_again(page, week):
    page.clock.install()
    visit(page, f"{week}/#/vpas/shop/web?kind=KatalystVerticalPodAutoscaler&at=1")
    expect(page.get_by_role("alert")).to_contain_text(re.compile("No answer. Cannot see Katalyst.*Back to the present."))
    expect(page.get_by_role("alert")).not_to_contain_text("Trying again")
    page.evaluate("window.asked = 0; window.fetch = () => new Promise(() => window.asked++); null")
    page.clock.run_for(60_000)
    assert page.evaluate("window.asked") == 0


def test_a_hung_server_is_reported_and_asked_again(page, shop):
    page.clock.install()
    page.route("**/v1/findings?*", lambda route: None, times=1)
    with page.expect_request("**/v1/findings?*"):
        page.goto(shop)
    page.clock.run_for(10_000)
    expect(page.get_by_role("alert")).to_contain_text("Still waiting.")
    page.clock.fast_forward(50_000)
    expect(page.locator(".finding").first).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_slow_click_after_typing_a_namespace_is_not_lost(page, shop):
    visit(page, f"{shop}/#/vpas")
    page.get_by_label("Namespace").fill("shop")
    page.mouse.move(*middle(page.get_by_role("link", name="search")))
    with page.expect_response(re.compile("v1/vpas.*deleted=true")):
        page.mouse.down()
    page.mouse.up()
    expect(page.locator("h1")).to_have_text("shop / search")


def test_a_search_typed_while_a_namespace_loads_is_not_lost(page, shop):
    visit(page, f"{shop}/#/vpas")
    release = hold(page, "**/v1/vpas?*")
    page.get_by_label("Namespace").fill("shop")
    page.get_by_role("searchbox").click()
    page.keyboard.type("web-")
    release()
    expect(page.locator("#count")).to_have_text(re.compile("1 of 4 VPAs"))
    page.keyboard.type("auto")
    expect(page.get_by_role("searchbox")).to_have_value("web-auto")
    expect(page).to_have_url(f"{shop}/#/vpas?namespace=shop&q=web-auto")


def test_a_redraw_keeps_the_zoom_the_scroll_position_and_the_focus(page, example):
    page.set_viewport_size({"width": 1200, "height": 500})
    visit(page, f"{example}/#/vpas/shop/web")
    page.get_by_role("button", name="1h").click()
    page.get_by_role("button", name="pods").focus()
    page.evaluate("scrollTo(0, 400)")
    old = page.locator("h1").element_handle()
    page.get_by_role("button", name="Refresh").dispatch_event("click")
    old.wait_for_element_state("hidden")
    settle(page)
    expect(page.get_by_role("button", name="1h", pressed=True)).to_be_attached()
    expect(page.get_by_role("button", name="pods")).to_be_focused()
    assert page.evaluate("scrollY") == 400


def test_without_the_server_the_pressed_button_is_that_of_the_figures_shown(page, shop):
    visit(page, f"{shop}/#/sizing?resource=memory")
    page.route("**/v1/**", FAULTS["cut"])
    page.get_by_role("button", name="CPU").click()
    expect(page.get_by_role("alert")).to_contain_text("The view is from before.")
    pressed = page.get_by_role("navigation", name="Resource").get_by_role("button", pressed=True)
    expect(pressed).to_have_text("Memory")
    page.unroute_all()
    expect(pressed).to_have_text("CPU")


@pytest.mark.parametrize("link", ["Spec changed", "Pod evicted"])
def test_enter_on_a_timeline_entry_keeps_the_focus_on_it(page, example, link):
    visit(page, f"{example}/#/vpas/shop/web")
    entry = part(page, "Timeline").get_by_role("link", name=link).nth(1)
    address = entry.get_attribute("href")
    entry.press("Enter")
    expect(note(page, "This is the past")).to_be_visible()
    settle(page)
    expect(page.locator(":focus")).to_have_text(link)
    expect(page.locator(":focus")).to_have_attribute("href", address)
    expect(page.locator(":focus")).to_be_in_viewport()


def test_enter_on_now_passes_the_focus_to_the_next_button(page, example):
    visit(page, f"{example}/#/findings?at=2h")
    page.get_by_role("button", name="Now").press("Enter")
    expect(note(page, "This is the past")).to_have_count(0)
    expect(page.get_by_role("button", name="Refresh")).to_be_focused()
