"""Finding one's way around the page."""

from playwright.sync_api import expect


def visit(page, url):
    page.goto(url)
    settle(page)


def settle(page):
    expect(page.locator("main > :not(noscript)").first).to_be_visible()
    expect(page.locator("[aria-busy]")).to_have_count(0)


def part(page, name):
    return page.get_by_role("region", name=name)


def note(page, words):
    return page.get_by_role("note").filter(has_text=words)


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def tile(page, name):
    return page.get_by_role("group", name=name).locator("b")


def hold(page, pattern):
    """Keeps these requests waiting, until the function that it returns is called."""
    held = []
    page.route(pattern, lambda route: route.continue_() if held is None else held.append(route))

    def release():
        nonlocal held
        waiting, held = held, None
        for route in waiting:
            route.continue_()

    return release


def amend(page, pattern, change):
    """Changes the real answers, for what would take a cluster."""
    def fulfill(route):
        answer = route.fetch().json()
        change(answer)
        route.fulfill(json=answer)

    page.route(pattern, fulfill)
