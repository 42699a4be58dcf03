"""The page on a narrow screen."""

import pytest
from playwright.sync_api import expect
from reading import note, visit

# All that reaches beyond the screen, whether the page scrolls to it or a box does.
BEYOND = """[...document.body.querySelectorAll(':not(svg *)')]
    .filter(it => it.getBoundingClientRect().right > innerWidth + 0.5).map(it => it.outerHTML.slice(0, 80))"""


@pytest.fixture
def phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    return page


@pytest.mark.parametrize("view", ["findings", "vpas", "vpas/shop/web", "plans", "sizing", "status"], ids=lambda it: it.replace("/", "-"))
def test_nothing_is_off_the_screen(phone, example, view):
    visit(phone, f"{example}/#/{view}?at=5h")
    expect(phone.locator("h1")).to_be_visible()
    for width in [390, 320]:
        phone.set_viewport_size({"width": width, "height": 800})
        assert phone.evaluate(BEYOND) == []


def test_the_sorted_figure_comes_first_in_each_row(phone, example):
    visit(phone, f"{example}/#/sizing?sort=shortfall")
    row = phone.locator("tbody tr").first
    name, figure, other = (row.locator(f"[data-heading={it}]").bounding_box() for it in ["Workload", "Short", "Requested"])
    assert figure["x"] == name["x"] and (figure["y"], figure["x"]) < (other["y"], other["x"])


def test_the_sign_of_the_past_stays_in_sight(phone, example):
    visit(phone, f"{example}/#/vpas/shop/web?at=5h")
    phone.get_by_text("Manifest").scroll_into_view_if_needed()
    expect(phone.locator("h1")).not_to_be_in_viewport()
    expect(note(phone, "This is the past")).to_be_in_viewport(ratio=1)


def test_the_header_takes_two_rows(phone, example):
    visit(phone, f"{example}/#/findings?at=1h")
    assert phone.locator("header").bounding_box()["height"] < 3 * phone.get_by_label("Moment").bounding_box()["height"]
