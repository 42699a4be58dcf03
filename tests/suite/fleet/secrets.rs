//! TLS, credentials, and users' text on its way through SQL.

use serde_json::json;

use super::faults::assert_stuck;
use super::{SHOP, WHOLE_LOG, shop, wait_until_shipped};
use crate::cli::{Workdir, assert_refused};
use crate::identities::{shop as simulated_shop, web};
use crate::support::objects::Edit;
use crate::support::{ClickHouse, cli, each};

const CREDENTIALS: &str = "shipper-7:pä55 w:rd";

#[test]
fn it_ships_over_tls_once_the_credentials_are_right_and_logs_none_of_them() {
    let (database, dir) = (ClickHouse::guarded(CREDENTIALS), Workdir::new());
    let file = dir.write("credentials", "shipper-7:wrong-word");
    let flags = ["--export-credentials-file", &file, "--export-ca-file", &database.ca_file().display().to_string()];
    let service = shop(&database.url(), "a", &flags);
    let refused = assert_stuck(&service, "Denied", "--export-credentials-file");

    // As Notepad saves it.
    dir.write("credentials", format!("\u{feff}{CREDENTIALS}\r\n"));
    wait_until_shipped(&database, || service.get("/v1/status"));
    database.assert_agrees("a", &service.url, WHOLE_LOG);
    let said = format!("{refused}{}", service.process.log());
    assert!(["shipper-7", "wrong-word", "55 w"].iter().all(|secret| !said.contains(secret)), "{said}");
}

#[test]
fn a_certificate_that_the_ca_file_does_not_vouch_for_is_refused() {
    let (database, dir) = (ClickHouse::guarded(CREDENTIALS), Workdir::new());
    let other =
        dir.write("other.crt", rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap().cert.pem());
    assert_stuck(&shop(&database.url(), "a", &["--export-ca-file", &other]), "Unreachable", "--export-ca-file");
}

#[test]
fn a_url_or_a_file_that_is_unfit_is_refused_without_being_repeated() {
    let dir = Workdir::new();
    let only_password = dir.write("credentials", "hunter2");
    for (url, more, part) in [
        ("http://bob:hunter2@127.0.0.1:1/fleet", &[][..], "credentials-file"),
        ("http://127.0.0.1:1/fleet?user=bob&pass%77ord=hunter2", &[], "credentials-file"),
        ("http://127.0.0.1:1", &[], "must name the database"),
        ("http://127.0.0.1:1/a`;DROP", &[], "ClickHouse"),
        ("clickhouse://127.0.0.1:1/fleet", &[], "not an HTTP URL"),
        ("http://127.0.0.1:1/fleet", &["--export-credentials-file", &only_password], "USER:PASSWORD"),
    ] {
        let served =
            cli(&[&["serve", "--from", SHOP, "--listen=127.0.0.1:0", "--cluster-name=a", "--export", url], more]
                .concat());
        let asked = more.is_empty().then(|| [cli(&["vpas", "--fleet", url]), cli(&["fleet", "init", url])]);
        for ran in asked.into_iter().flatten().chain([served]) {
            assert_refused(&ran, &[part]);
            assert!(!ran.err.contains("hunter2"), "{ran:?}");
        }
    }
}

#[test]
fn any_text_stays_text_in_a_row_and_in_a_filter() {
    let (database, mut store) = (ClickHouse::start(), simulated_shop(&[]));
    let texts = ["x' OR 1=1 --", r"a\", r"\N", "tab\tand\nline", "{cluster:String}", "é\u{1b}[31m\"&a=b;", r"\t"];
    let entries = texts.map(|text| store.edit(&web("Off").with(json!({"metadata": {"labels": {"note": text}}})), text));
    store.report(&entries);
    store.ship(&database, "a");
    database.assert_agrees("a", &store.url(), WHOLE_LOG);
    for text in texts {
        let ask = |flag: &str| {
            cli(&["events", "-A", "--since=2020-01-01", "-ojson", "--fleet", &database.url(), flag, text]).json()
        };
        assert_eq!(each(&ask("--user")["items"], "/user/name"), [text]);
        for flag in ["--name", "--kind"] {
            assert!(each(&ask(flag)["items"], "/type").iter().all(|it| it == "Gap"), "{flag} {text}");
        }
    }
    assert!(!database.ask("events -A --since 2020-01-01").out.contains('\u{1b}'));
}
