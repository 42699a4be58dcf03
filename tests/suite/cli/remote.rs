//! `--server`, with `--token-file` and `--ca-file`.

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};

use super::{Workdir, assert_refused, column};
use crate::support::objects::{deployment, vpa};
use crate::support::{Service, each, eventually};

/// Self-signed and marked as a CA, as `openssl req -x509` makes it, in `NAME.crt` and `NAME.key`.
fn certify(dir: &Workdir, name: &str, host: &str, last_year: i32) {
    let (key, mut params) = (KeyPair::generate().unwrap(), CertificateParams::new([host.to_owned()]).unwrap());
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.not_after = rcgen::date_time_ymd(last_year, 1, 1);
    dir.write(&format!("{name}.crt"), params.self_signed(&key).unwrap().pem());
    dir.write(&format!("{name}.key"), key.serialize_pem());
}

fn serve_tls(dir: &Workdir, name: &str) -> Service {
    dir.write("token", "# ours\r\nright\r\n");
    let line =
        format!("serve --from shop.yaml --auth token --token-file token --tls-cert {name}.crt --tls-key {name}.key");
    let service = Service::launch(&mut dir.command(&line));
    eventually("the files to be read", || service.process.log().contains("Try: "));
    service
}

#[test]
fn a_token_and_a_ca_are_read_from_files() {
    let dir = Workdir::new();
    certify(&dir, "ours", "127.0.0.1", 2200);
    certify(&dir, "other", "127.0.0.1", 2200);
    dir.write("wrong", "wrong");
    let service = serve_tls(&dir, "ours");
    let ask = |flags: &str| dir.run(&format!("vpas -n data --server {} {flags}", service.url));
    assert_eq!(column(&ask("--ca-file ours.crt --token-file token"), 0), ["postgres"]);
    assert_refused(&ask("--ca-file ours.crt"), &["--token-file"]);
    assert_refused(&ask("--ca-file ours.crt --token-file wrong"), &["--token-file"]);
    assert_refused(&ask("--ca-file ours.crt --token-file absent"), &["cannot read absent"]);
    assert_refused(&ask("--token-file token"), &["--ca-file"]);
    assert_refused(&ask("--ca-file other.crt --token-file token"), &["certificate", "--ca-file"]);
    assert_refused(&ask("--ca-file token"), &["no PEM certificate"]);
    assert_refused(&dir.run(&format!("vpas --server {}", service.url.replace("https", "http"))), &["use https://"]);
}

#[test]
fn a_certificate_that_was_handed_over_still_needs_its_name_and_dates() {
    let dir = Workdir::new();
    for (name, host, last_year, advice) in
        [("misnamed", "localhost", 2200, "use a name"), ("old", "127.0.0.1", 2020, "renew")]
    {
        certify(&dir, name, host, last_year);
        let service = serve_tls(&dir, name);
        assert_refused(
            &dir.run(&format!("vpas --server {} --ca-file {name}.crt --token-file token", service.url)),
            &[advice],
        );
    }
}

#[test]
fn a_list_of_several_pages_comes_whole() {
    let dir = Workdir::new();
    let names: Vec<String> = (0..5_001).map(|number| format!("vpa-{number:04}")).collect();
    let service =
        Service::of(&Vec::from_iter(names.iter().map(|name| vpa(name, &deployment("default", name), "Off"))), &[]);
    assert!(service.get("/v1/vpas?limit=5000")["continue"].is_string());
    let answer = dir.run(&format!("vpas -o json --server {}", service.url)).json();
    assert!(each(&answer["items"], "/name") == names && answer.get("continue").is_none());
}

#[test]
fn flags_that_a_server_ignores_and_a_wrong_scheme_are_pointed_out() {
    let (dir, service) = (Workdir::new(), Service::start(&["--from", super::SHOP]));
    let ran = dir.run(&format!("vpas -n data --legacy-selectors --server {}/", service.url));
    assert_eq!(column(&ran, 0), ["postgres"]);
    assert_eq!(ran.err, "warning: --legacy-selectors has no effect: the server answers by its own flags\n");
    assert_refused(&dir.run(&format!("vpas --server {}", service.url.replace("http", "https"))), &["use http://"]);
}
