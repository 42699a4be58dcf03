"""What the page foretells: the view of plans, and what happens next to one VPA."""

import re

from playwright.sync_api import expect
from reading import part, tile, visit


def test_the_off_vpas_that_are_safe_to_turn_on_stand_apart(page, example):
    visit(page, f"{example}/#/plans")
    for title, names in [("Safe to turn on", ["catalog", "invoices"]), ("Risky", ["ledger"]), ("Unknown", ["mailer"])]:
        expect(part(page, title).get_by_role("link")).to_have_text([f"backoffice/{name}" for name in names])
        expect(tile(page, title)).to_contain_text(f"{len(names)} VPA")


def test_a_plan_that_is_not_safe_says_why(page, example):
    visit(page, f"{example}/#/plans")
    expect(part(page, "Risky")).to_contain_text(re.compile("UpdateBlocked.*--min-replicas is 2"))
    expect(part(page, "Unknown")).to_contain_text("it has only 7 h of samples")


def test_the_safe_plans_are_added_up(page, example):
    visit(page, f"{example}/#/plans")
    expect(page.get_by_role("group", name="Safe to turn on")).to_contain_text("6 evictions, CPU −3440m, memory −832Mi")


def test_another_mode_gives_another_plan(page, example):
    visit(page, f"{example}/#/plans")
    page.get_by_role("button", name="Initial").click()
    expect(page.locator("[data-heading=Disruption]")).to_have_text(["none"] * 4)


def test_an_off_vpa_says_what_turning_it_on_would_do(page, example):
    visit(page, f"{example}/#/vpas/backoffice/catalog")
    expect(part(page, "What happens next")).to_contain_text(
        re.compile("If it were turned to Recreate: Safe.*2 pods to be evicted.*CPU 1 → 320m.*4 evictions, 2 at once"))


def test_a_vpa_that_the_updater_passes_over_says_what_its_rival_does_to_the_pods(page, shop):
    visit(page, f"{shop}/#/vpas/shop/web")
    expect(part(page, "What happens next")).to_contain_text(re.compile("goes by web-autoscaler.*1 pod to be evicted"))


def test_each_pod_has_the_updaters_next_step(page, shop):
    visit(page, f"{shop}/#/vpas/shop/web")
    expect(part(page, "Pods").locator("[data-heading=Next]")).to_contain_text(["below the lower bound"] * 2)
