//! Order, filters and pages.

use super::*;

#[test]
fn each_order_puts_the_largest_first_then_templates_then_the_unknown() {
    let stage = staged(&review());
    for (order, expected) in [
        ("name", ["db", "new", "cart", "idle", "web"]),
        ("cpu", ["web", "idle", "db", "new", "cart"]),
        ("memory", ["web", "db", "idle", "new", "cart"]),
        ("memory-excess", ["db", "web", "idle", "new", "cart"]),
        ("memory-shortfall", ["web", "db", "idle", "new", "cart"]),
        ("cpu-uncovered", ["db", "cart", "web", "new", "idle"]),
    ] {
        assert_eq!(names(&stage.ask(&format!("/v1/workloads?sort={order}"))), expected, "{order}");
    }
}

#[test]
fn those_without_a_vpa_are_summed_with_the_pods_that_have_no_workload() {
    let answer = staged(&review()).ask("/v1/workloads?withoutVpa=true");
    assert_eq!(names(&answer), ["cart"]);
    assert_eq!(figures(&answer["total"]), ["requested 0.51, uncovered 0.51", "requested 528, uncovered 528"]);
}

#[test]
fn off_by_means_more_than_that_share_of_a_containers_request() {
    let stage = staged(&review());
    // db has 25% too much memory, web 55% too much CPU, and idle's target is 100% more memory.
    for (percent, expected) in [(24, &["db", "idle", "web"][..]), (25, &["idle", "web"]), (55, &["idle"]), (100, &[])] {
        assert_eq!(names(&stage.ask(&format!("/v1/workloads?offBy={percent}"))), expected, "{percent}");
    }
}

#[test]
fn every_page_has_the_totals_of_the_whole_query() {
    let (stage, mut seen, mut token) = (staged(&review()), Vec::new(), Some(String::new()));
    while let Some(given) = token {
        let page = stage.ask(&format!("/v1/workloads?sort=memory&limit=2&continue={given}"));
        assert_totals_of_review(&page);
        seen.extend(names(&page));
        token = page["continue"].as_str().map(str::to_owned);
    }
    assert_eq!(seen, ["web", "db", "idle", "new", "cart"]);
}

#[test]
fn a_page_can_go_without_the_totals_of_each_namespace() {
    let stage = staged(&review());
    let [whole, page] = ["", "?totals=false"].map(|query| stage.ask(&format!("/v1/workloads{query}")));
    assert_eq!(page, whole.with(json!({"totals": []})));
}

#[test]
fn a_workload_asked_about_alone_has_its_row_of_the_list() {
    let stage = staged(&review());
    for row in stage.ask("/v1/workloads")["items"].as_array().unwrap() {
        let [namespace, name, kind] = ["namespace", "name", "kind"].map(|field| row[field].as_str().unwrap());
        assert_eq!(stage.ask(&format!("/v1/namespaces/{namespace}/workloads/{name}?kind={kind}"))["sizing"], *row);
    }
}

#[test]
fn a_bad_parameter_is_refused() {
    let stage = staged(&review());
    let token = stage.ask("/v1/workloads?sort=cpu&limit=1")["continue"].take();
    for query in [
        "offBy=-1",
        "offBy=NaN",
        "offBy=inf",
        "sort=size",
        &format!("sort=memory&continue={}", token.as_str().unwrap()),
    ] {
        assert_eq!(stage.get(&format!("/v1/workloads?{query}")).unwrap().1["code"], "InvalidParameter", "{query}");
    }
}
