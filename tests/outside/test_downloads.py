"""The page's downloads, against the commands' CSV."""

import pytest
import requests
from playwright.sync_api import expect
from reading import enter, visit
from servers import SHOP, printed, serving


def download(page):
    with page.expect_download() as started:
        page.get_by_role("button", name="Download CSV").click()
    return started.value.path().read_bytes().decode()


@pytest.mark.parametrize("view, command", [
    ("sizing?resource=memory&sort=shortfall&show=off", "sizing -A --sort memory-shortfall --off-by 25"),
    ("findings?namespace=shop&severity=error", "findings -n shop --severity error"),
    ("plans?mode=InPlaceOrRecreate", "plan -A --current-mode Off --mode InPlaceOrRecreate"),
], ids=["sizing", "findings", "plans"])
def test_a_download_is_the_commands_csv_for_the_filter_and_the_moment(page, example, view, command):
    timeline = requests.get(f"{example}/v1/namespaces/shop/vpas/web/timeline").json()["items"]
    at = [it["seq"] for it in timeline if it["type"] == "OomKilled"][3]
    visit(page, f"{example}/#/{view}&at={at}")
    then, now = (printed(example, f"{command} -o csv {moment}") for moment in [f"--at {at}", ""])
    assert download(page) == then != now


def test_a_download_holds_the_rows_that_the_page_has_not_fetched(page, large):
    visit(page, f"{large}/#/sizing")
    assert len(download(page).splitlines()) == 1 + 1_200


def test_a_download_carries_the_token(page, tmp_path):
    (tmp_path / "tokens").write_text("s3cret\n")
    with serving(tmp_path, "--from", SHOP, "--auth=token", "--token-file", tmp_path / "tokens", token="s3cret") as url:
        visit(page, url)
        enter(page, "Token", "s3cret")
        assert "TargetMissing" in download(page)


def test_a_refusal_is_shown_and_not_saved(page, shop):
    visit(page, shop)
    page.route("**/*format=csv", lambda route: route.fulfill(status=422, json={"detail": "it takes too long"}))
    page.get_by_role("button", name="Download CSV").click()
    expect(page.get_by_role("alert")).to_have_text("Nothing was downloaded. It takes too long.")
