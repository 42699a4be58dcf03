//! `format=csv`, against the commands' `-o csv`.

use serde_json::{Value, json};

use crate::support::objects::{Edit, app, deployment, recommendation, vpa};
use crate::support::{Service, cli};

/// One more than a page holds.
const MANY: usize = 5_001;

#[track_caller]
fn assert_same(service: &Service, route: &str, command: &str, rows: usize) {
    let line = format!("{command} -o csv --server {}", service.url);
    let (download, printed) = (service.fetch(route).text(), cli(&Vec::from_iter(line.split(' '))).out);
    assert_eq!(download.lines().count(), 1 + rows, "{route}");
    assert!(download == printed, "{route} differs from {command}");
}

fn shop() -> Vec<Value> {
    let [web, cart] = ["web", "cart"].map(|name| app("shop", name));
    let vpas = [vpa("web", &web[0], "Off"), vpa("cart", &cart[0], "Initial")].map(|it| it.with(recommendation(50)));
    [&web[..], &cart, &vpas, &app("data", "db"), &[vpa("=lost", &deployment("shop", "gone"), "Initial")]].concat()
}

#[test]
fn a_download_is_what_the_command_prints_under_the_same_filter() {
    let service = Service::of(&shop(), &[]);
    assert_same(&service, "/v1/workloads?format=csv&sort=cpu", "sizing -A --sort cpu", 3);
    assert_same(&service, "/v1/workloads?format=csv&withoutVpa=true", "sizing -A --without-vpa", 1);
    let findings = "/v1/findings?format=csv&namespace=shop&reason=TargetMissing";
    assert_same(&service, findings, "findings -n shop --reason TargetMissing", 1);
    let plans = "/v1/plan?format=csv&currentMode=Off&mode=Recreate";
    assert_same(&service, plans, "plan -A --current-mode Off --mode Recreate", 1);
}

#[test]
fn a_download_holds_every_page_under_one_line_of_headings() {
    let workloads = Vec::from_iter((0..MANY).map(|number| deployment("shop", &format!("app-{number}"))));
    assert_same(&Service::of(&workloads, &[]), "/v1/workloads?format=csv", "sizing -A", MANY);
}

#[test]
fn a_download_is_a_file_named_for_its_moment() {
    let service = Service::of(&shop(), &[]);
    let time = service.get("/v1/plan")["asOf"]["time"].as_str().unwrap()[..19].replace(':', "");
    let headers = service.fetch("/v1/plan?format=csv").headers;
    assert_eq!(headers["content-type"], "text/csv; charset=utf-8");
    assert_eq!(headers["content-disposition"], format!("attachment; filename=\"plans-{time}Z.csv\""));
}

#[test]
fn a_download_is_not_paged() {
    let refusal = Service::of(&shop(), &[]).fetch("/v1/findings?format=csv&limit=1");
    assert_eq!((refusal.status, &refusal.json()["code"]), (400, &json!("InvalidParameter")));
}
