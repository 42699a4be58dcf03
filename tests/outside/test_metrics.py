"""The metrics and the chart's alert rules, by promtool."""

import subprocess

import requests
from objects import vpa
from servers import dump, serving

HOSTILE = 'a"} 1\nforged{b="\\\r\t\x00\x1b[31m é😀\\'


def checked_metrics(url):
    requests.get(f"{url}/v1/vpas").raise_for_status()
    text = requests.get(f"{url}/metrics").content
    subprocess.run(["promtool", "check", "metrics"], input=text, check=True)
    return text.decode().split("\n")


def test_promtool_accepts_the_metrics(shop):
    assert "# TYPE vpa_index_request_duration_seconds histogram" in checked_metrics(shop)


def test_promtool_accepts_all_nine_series_with_any_text(tmp_path):
    keys = {key: HOSTILE for key in [HOSTILE, "a.b", "a/b", "a_b_conflict1", "camelCase", "é", "9", "__name__", ""]}
    odd = vpa("shop", HOSTILE, HOSTILE, HOSTILE, HOSTILE, labels=keys, annotations=keys)
    [container] = odd["status"]["recommendation"]["containerRecommendations"]
    container.update(dict.fromkeys(["lowerBound", "upperBound", "uncappedTarget"], {"cpu": "1e30", "memory": HOSTILE}))
    flags = ["--vpa-metrics", "--vpa-metrics-labels=*", "--vpa-metrics-annotations=*"]
    with serving(tmp_path, "--from", dump(tmp_path, [odd]), *flags) as url:
        lines = checked_metrics(url)
    assert len([line for line in lines if line.startswith("# TYPE kube_verticalpodautoscaler_")]) == 9
    assert not [line for line in lines if line.startswith("forged")]
