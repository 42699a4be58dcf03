//! `sizing`, `why` on a workload, and the sheets.

use std::collections::BTreeMap;

use super::*;
use crate::cli::{Workdir, assert_refused};
use crate::effects::stage::row;
use crate::support::service::Ran;

fn on(objects: &[Value], line: &str) -> Ran {
    let dir = Workdir::new();
    dir.dump("cluster.json", objects);
    dir.run(&format!("{line} --from cluster.json"))
}

fn sheet(ran: &Ran) -> Vec<BTreeMap<String, String>> {
    csv::Reader::from_reader(ran.out.as_bytes()).deserialize().map(Result::unwrap).collect()
}

fn column(sheet: &[BTreeMap<String, String>], name: &str) -> Vec<String> {
    sheet.iter().map(|row| row[name].clone()).collect()
}

#[test]
fn the_table_keeps_what_is_freed_apart_from_what_is_short() {
    let out = on(&review(), "sizing -A").out;
    assert_eq!(
        row(&out, &["Deployment/web"])[4..],
        ["3", "1250m", "750m", "-600m +100m", "3264Mi", "3264Mi", "-1Gi +1Gi"]
    );
    assert_eq!(row(&out, &["(total)", "cpu"])[2..], ["3860m", "600m", "100m", "2660m", "100m"]);
}

#[test]
fn the_table_marks_a_template_and_leaves_the_unknown_blank() {
    let out = on(&review(), "sizing -A").out;
    assert!(row(&out, &["Deployment/idle"])[4] == "0*" && out.contains("* No pod runs."), "{out}");
    assert_eq!(row(&out, &["Deployment/new"])[5..], ["100m", "-", "-", "128Mi", "-", "-"]);
}

#[test]
fn a_target_that_lacks_a_container_is_marked() {
    let [deployment, set, pod] = app("shop", "web");
    let pod = pod.with(running(&[container("main", "1", "1Gi"), container("new", "4", "1Gi")]));
    let vpa = vpa("web", &deployment, "Off").with(targets(&[["main", "500m", "1048000Ki"]]));
    let out = on(&[deployment, set, pod, vpa], "sizing -n shop").out;
    assert_eq!(row(&out, &["Deployment/web"])[4..], ["5", "4500m?", "-500m", "2Gi", "2047Mi?", "-576Ki"]);
}

#[test]
fn a_name_like_a_date_stays_text() {
    let objects = ["mar-1", "market-1", "may"].map(|name| app("shop", name)).concat();
    assert_eq!(column(&sheet(&on(&objects, "sizing -A -o csv")), "name"), ["'mar-1", "market-1", "may"]);
}

#[test]
fn the_flags_sort_and_filter() {
    let listed = |flags: &str| names(&on(&review(), &format!("sizing -A -o json {flags}")).json());
    assert_eq!(listed("--sort memory --off-by 10%"), ["web", "db", "idle"]);
    assert_eq!(listed("--without-vpa"), ["cart"]);
}

#[test]
fn a_column_of_the_sheet_adds_up_to_the_total() {
    let rows = sheet(&on(&review(), "sizing -A -o csv"));
    assert_eq!(column(&rows, "container"), ["main", "main", "main", "main", "main", "proxy"]);
    assert_eq!(column(&rows, "cpuTargetCores"), ["", "", "", "0.025", "0.2", ""]);
    assert_eq!(column(&rows, "memoryExcessBytes"), ["1073741824", "", "", "", "1073741824", ""]);
    let totals = sheet(&on(&review(), "sizing -A --totals -o csv"));
    assert_eq!(column(&totals, "memoryExcessBytes"), ["1073741824", "1073741824"]);
    assert_eq!(column(&totals, "cpuExcessCores"), ["", "0.6"]);
}

#[test]
fn a_formula_in_a_name_stays_text_in_every_sheet() {
    let formula = "=HYPERLINK(\"x\",\n1)";
    let [deployment, ..] = app("shop", formula);
    let objects = [&app("shop", formula)[..], &["a", formula].map(|name| vpa(name, &deployment, "Recreate"))].concat();
    for command in ["sizing", "vpas", "findings"] {
        let rows = sheet(&on(&objects, &format!("{command} -A -o csv")));
        let cells = Vec::from_iter(rows.iter().flat_map(BTreeMap::values));
        assert!(
            cells.iter().any(|it| it.contains("HYPERLINK")) && !cells.iter().any(|it| it.starts_with('=')),
            "{rows:?}"
        );
    }
}

#[test]
fn vpas_names_each_container() {
    let out = on(&review(), "vpas -n shop").out;
    assert!(row(&out, &["web"]).contains(&"main,proxy"), "{out}");
    let rows = sheet(&on(&review(), "vpas -n shop -o csv"));
    assert_eq!(column(&rows, "container"), ["main", "main", "proxy"]);
}

#[test]
fn why_explains_a_workload_however_its_kind_is_spelled() {
    let ran = on(&review(), "why deploy/web -n shop");
    assert!(ran.code == 0 && ran.out.starts_with("vpa/web controls"), "{ran:?}");
    assert_eq!(row(&ran.out, &["main", "cpu"])[2], "100m to 0.5");
    for spelling in ["deployment web", "deployments.apps/web", "Deployment/web"] {
        assert_eq!(on(&review(), &format!("why {spelling} -n shop")).out, ran.out, "{spelling}");
    }
}

#[test]
fn why_says_that_a_workload_has_no_vpa() {
    let answer = on(&review(), "why deploy/cart -n shop -o json").json();
    assert_eq!(json!([answer["vpa"], answer["reason"], answer["sizing"]["pods"]]), json!([null, "NoVpa", 2]));
}

#[test]
fn why_knows_the_vpa_that_a_workload_without_pods_would_have() {
    assert_eq!(on(&review(), "why deploy/idle -n shop -o json").json()["vpa"]["name"], "idle");
}

#[test]
fn why_refuses_a_workload_or_kind_that_is_not_there() {
    assert_refused(&on(&review(), "why deploy/db -n shop"), &["no Deployment"]);
    assert_refused(&on(&review(), "why widget/web -n shop"), &["no kind named \"widget\""]);
}
