"""The alert rules and the dashboard's queries, evaluated by promtool on what a service really exports."""

import json
import re
import subprocess

import pytest
import requests
import yaml
from servers import ROOT, free_port, serving

RULES = yaml.safe_load((ROOT / "deploy/chart/alerts.yaml").read_text())
DASHBOARD = json.loads((ROOT / "deploy/dashboard.json").read_text())
# What each alert takes, as promtool writes a series: a first value, a step, and so many minutes.
FAULTS = {
    "VpaIndexDown": ("up", "0x180"),
    "VpaIndexNotSynced": ("vpa_index_synced", "0x180"),
    "VpaIndexStoreStalled": ("vpa_index_store_stalled", "1x180"),
    "VpaIndexClockOff": ("vpa_index_clock_off", "1x180"),
    "VpaIndexOverDiskCap": ("vpa_index_store_disk_bytes", "99000000000x180"),
    "VpaIndexHistoryCapped": ("vpa_index_history_capped", "1x180"),
    "VpaIndexHistoryLost": ("vpa_index_history_lost_spans", "0x150 1x29"),
    "VpaIndexFrequentGaps": ("vpa_index_gaps_total", "0+0.1x180"),
    "VpaIndexSettingsInvalid": ("vpa_index_config_error", "1x180"),
    "VpaIndexKindForbidden": ("vpa_index_forbidden_dependency", "1x180"),
    "VpaIndexExportFailing": ("vpa_index_export_failing", "1x180"),
    "VpaIndexExportBehind": ("vpa_index_export_lag_seconds", "0+60x180"),
    "VpaIndexPeerFailing": ("vpa_index_peer_state", "1x180"),
    "VpaHarmsPods": ("vpa_index_harms", "1x180"),
    "VpaMisconfigured": ("vpa_index_findings", "1x180"),
    "VpaMisconfiguredInNamespace": ("vpa_index_namespace_findings", "1x180"),
}
# The example has findings, and nothing to ship to.
MENDED = {"vpa_index_findings", "vpa_index_namespace_findings", "vpa_index_export_failing", "vpa_index_export_lag_seconds"}
BY_HAND = {"job": "vpa-index", "instance": "pod:8080"}
BY_OPERATOR = {**BY_HAND, "namespace": "ops", "service": "vpa-index-pods"}


def samples_of(url):
    """Each series's name, labels and value."""
    lines = requests.get(f"{url}/metrics").text.splitlines()
    samples = [re.fullmatch(r"(\w+)(.*) (\S+)", line).groups() for line in [*lines, "up 1"] if not line.startswith("#")]
    return [(name, dict(re.findall(r'(\w+)="([^"]*)"', labels)), value) for name, labels, value in samples]


@pytest.fixture(scope="module")
def scrape(tmp_path_factory):
    flags = ["--from", ROOT / "examples/shop.yaml", "--cluster-name=a", f"--export=http://127.0.0.1:{free_port()}/fleet"]
    with serving(tmp_path_factory.mktemp("rules"), *flags) as url:
        # A service on files can have no peer. The suite checks this series on one that has.
        return [*samples_of(url), ("vpa_index_peer_state", {"peer": "https://other", "state": "Unreachable"}, "0")]


def series(scrape, target, values):
    """With `honor_labels`, as the chart scrapes."""
    text = lambda labels: ",".join(f'{name}="{value}"' for name, value in {**target, **labels}.items())
    return [{"series": f"{name}{{{text(labels)}}}", "values": values(name, value)} for name, labels, value in scrape]


def promtool(folder, rules, tests):
    (folder / "rules.yaml").write_text(yaml.safe_dump(rules))
    (folder / "tests.yaml").write_text(yaml.safe_dump({"rule_files": ["rules.yaml"], "tests": tests}))
    for command in ["check rules rules.yaml", "test rules tests.yaml"]:
        subprocess.run(["promtool", *command.split()], cwd=folder, check=True)


def expecting(inputs, expected):
    """`expected` has each query's label sets after three hours."""
    samples = lambda sets: [{"labels": labels, "value": 1} for labels in sets]
    queries = [{"expr": query, "eval_time": "3h", "exp_samples": samples(sets)} for query, sets in expected.items()]
    return {"interval": "1m", "input_series": inputs, "promql_expr_test": queries}


def charts_rules():
    command = ["helm", "template", "vpa-index", ROOT / "deploy/chart", "--namespace=ops", "--set=alerts.enabled=true"]
    return yaml.safe_load(subprocess.check_output([*command, "--show-only=templates/alerts.yaml"]))["spec"]


@pytest.mark.parametrize("installation", ["by hand", "by the chart"])
def test_each_alert_fires_for_its_fault_alone_and_none_without_one(scrape, tmp_path, installation):
    rules, target = (RULES, BY_HAND) if installation == "by hand" else (charts_rules(), BY_OPERATOR)
    assert [rule["alert"] for rule in rules["groups"][0]["rules"]] == list(FAULTS)
    used = [sample for sample in scrape if re.search(rf"\b{sample[0]}\b", str(rules))]

    def case(alert, faulty, values):
        inputs = series(used, target, lambda name, value: values if name == faulty else f"{0 if name in MENDED else value}x180")
        return expecting(inputs, {'group by (alertname) (ALERTS{alertstate="firing"})': [f'{{alertname="{alert}"}}'] * bool(alert)})

    brief = case(None, "vpa_index_forbidden_dependency", "0x170 1x9")
    promtool(tmp_path, rules, [case(None, None, None), brief, *(case(alert, *fault) for alert, fault in FAULTS.items())])


def test_a_teams_alert_carries_its_namespace_and_not_the_releases(scrape, tmp_path):
    inputs = series(scrape, BY_OPERATOR, lambda _, value: f"{value}x180")
    query = 'group by (namespace) (ALERTS{alertname="VpaMisconfiguredInNamespace", alertstate="firing"})'
    promtool(tmp_path, charts_rules(), [expecting(inputs, {query: ['{namespace="fleet"}', '{namespace="shop"}']})])


@pytest.mark.parametrize("installation", ["by hand", "by the chart"])
def test_the_harm_in_the_example_pages_its_namespace_within_two_minutes(example, tmp_path, installation):
    rules, target = (RULES, BY_HAND) if installation == "by hand" else (charts_rules(), BY_OPERATOR)
    harms = [sample for sample in samples_of(example) if sample[0] == "vpa_index_harms"]
    query = 'group by (namespace, reason) (ALERTS{alertname="VpaHarmsPods", alertstate="firing", severity="critical"})'
    inputs = series(harms, target, lambda _, value: f"{value}x10" if value == "0" else f"_x178 {value}x2")
    promtool(tmp_path, rules, [expecting(inputs, {query: ['{namespace="shop", reason="OutOfMemory"}']})])


def test_every_query_of_the_dashboard_finds_series_with_the_labels_that_it_shows(scrape, tmp_path):
    expected = {}
    for target in (target for panel in DASHBOARD["panels"] for target in panel["targets"]):
        query = target["expr"].replace("$job", "vpa-index").replace("$__rate_interval", "4m")
        expected[f"group({query})"] = ["{}"]
        known = {label for name, labels, _ in scrape if name in re.findall(r"\w+", query) for label in [*labels, *BY_OPERATOR]}
        shown = re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", query) + re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))))
        assert set(shown + re.findall(r'(\w+)!?=~?"', query)) <= known, query
    assert len(expected) > 10
    promtool(tmp_path, RULES, [expecting(series(scrape, BY_HAND, lambda _, value: f"{value}+1x180"), expected)])


def test_the_dashboards_variable_is_read_from_an_exported_series(scrape):
    [query] = [it["query"] for it in DASHBOARD["templating"]["list"] if it["type"] == "query"]
    assert re.fullmatch(r"label_values\((\w+), job\)", query)[1] in {name for name, _, _ in scrape}
