//! The limits on one request.

use serde_json::{Value, json};

use super::wire::Wire;
use super::{admission_review, assert_problem, shop};
use crate::support::Service;
use crate::support::objects::{Edit, deployment, pod, vpa};

const MANIFEST_ROUTES: [&str; 3] = ["/v1/match", "/v1/overlaps/check", "/v1/check"];
const LARGEST: usize = 8 << 20;

#[test]
fn a_body_may_have_8_mib() {
    let service = Service::of(&shop(), &[]);
    let mut body = vpa("rival", &deployment("shop", "web"), "Recreate").to_string().into_bytes();
    body.resize(LARGEST, b' ');
    assert_eq!(service.send("POST", "/v1/overlaps/check", &[], &body).ok()["allowed"], false);

    body.push(b' ');
    for route in MANIFEST_ROUTES.iter().chain(&["/v1/admission"]) {
        // This client reads nothing until it has sent it all.
        assert_problem(&service.send("POST", route, &[], &body), 413, "8 MiB");
    }
}

#[test]
fn a_body_that_is_announced_as_too_large_is_refused_before_it_is_sent() {
    let service = Service::of(&shop(), &[]);
    assert_eq!(Wire::asking(&service, "POST /v1/check", &["Content-Length: 99999999999"]).status(), 413);
}

#[test]
fn a_body_in_chunks_has_the_same_limit() {
    let (service, body) = (Service::of(&shop(), &[]), vec![b' '; LARGEST + 1]);
    let mut chunked = Wire::asking(&service, "POST /v1/check", &["Transfer-Encoding: chunked"]);
    chunked.send(&[format!("{:x}\r\n", body.len()).as_bytes(), &body].concat());
    assert_eq!(chunked.status(), 413);
}

const POD_HEAD: &str = "apiVersion: v1\nkind: Pod\nmetadata: {name: new, namespace: shop}\n";

#[test]
fn nesting_is_bounded() {
    let service = Service::of(&shop(), &[]);
    let manifest = pod("shop", "new", "web");
    let nested = |depth: usize| {
        let brackets = "[".repeat(depth) + &"]".repeat(depth);
        let indented = String::from_iter((1..depth.min(1_000)).map(|level| format!("{}a:\n", " ".repeat(level))));
        [
            manifest.to_string().replacen('{', &format!("{{\"extra\":{brackets},"), 1),
            format!("{POD_HEAD}extra: {brackets}"),
            format!("{POD_HEAD}extra:\n{indented}"),
        ]
    };
    let quoted = manifest.clone().with(json!({"metadata": {"annotations": {"a": "\"[".repeat(500)}}}));
    for body in nested(90).iter().chain([&quoted.to_string()]) {
        service.send("POST", "/v1/match", &[], body.as_bytes()).ok();
    }
    // A VPA is kept whole, so all of it is decoded.
    let deep = (0..90).fold(json!(1), |inner, _| json!({"a": inner}));
    let deep = vpa("deep", &deployment("shop", "web"), "Off").with(json!({"spec": {"extra": deep}}));
    service.post("/v1/check", &deep).ok();
    let review = admission_review(&deep)
        .to_string()
        .replace("\"a\":1", &format!("\"a\":{}{}", "[".repeat(100_000), "]".repeat(100_000)));
    assert_eq!(service.send("POST", "/v1/admission", &[], review.as_bytes()).ok()["response"]["allowed"], true);

    for route in MANIFEST_ROUTES {
        for body in [nested(110), nested(100_000)].concat() {
            assert_problem(&service.send("POST", route, &[], body.as_bytes()), 400, "nested more than 100 deep");
        }
    }
}

#[test]
fn what_aliases_expand_to_is_bounded() {
    let service = Service::of(&shop(), &[]);
    let levels = (1..10).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9)));
    let many_values = format!("{POD_HEAD}a0: &a0 [x, x]\n{}", String::from_iter(levels));
    let many_bytes = format!("{POD_HEAD}a: &a {}\nb: [{}]", "x".repeat(20_000), "*a,".repeat(2_000));
    for body in [many_values, many_bytes] {
        assert_problem(&service.send("POST", "/v1/check", &[], body.as_bytes()), 400, "aliases");
    }
}

#[test]
fn the_size_of_a_header_is_bounded() {
    let service = Service::of(&shop(), &[]);
    let with_header = |size| Wire::asking(&service, "GET /livez", &[&format!("X-Long: {}", "a".repeat(size))]).status();
    assert_eq!([with_header(60_000), with_header(200_000)], [200, 431]);
}

#[test]
fn the_size_of_every_routes_pages_is_bounded() {
    let (sizer, time) = (shop().pop().unwrap(), jiff::Timestamp::UNIX_EPOCH);
    let service =
        Service::of(&[shop(), vec![crate::support::objects::checkpoint(&sizer, "main", time, time)]].concat(), &[]);
    let document = service.get("/openapi.json");
    let is_paged = |item: &Value| item["get"]["parameters"].to_string().contains("\"limit\"");
    let paged = Vec::from_iter(document["paths"].as_object().unwrap().iter().filter(|(_, item)| is_paged(item)));
    assert!(paged.len() >= 9);
    for path in paged.iter().map(|(route, _)| route.replace("{ns}", "shop").replace("{vpa}", "web")) {
        service.get(&format!("{path}?limit=5000"));
        for limit in ["0", "5001", "-1", "99999999999999999999"] {
            assert_problem(&service.fetch(&format!("{path}?limit={limit}")), 400, "limit");
        }
    }
}
