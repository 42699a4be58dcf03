//! Where the service listens, whom it answers without credentials, TLS, and its folder.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::wire::Wire;
use super::{assert_lacks, assert_problem, serve_in, shop};
use crate::support::http::Http;
use crate::support::objects::list;
use crate::support::service::Ran;
use crate::support::{Service, command, eventually, settles};

#[test]
fn loopback_refuses_a_foreign_host_or_origin() {
    let service = Service::of(&shop(), &[]);
    let with = |headers: &[(&str, &str)]| service.send("GET", "/v1/vpas", headers, &[]);
    for host in ["localhost", "LOCALHOST:9", "127.0.0.1:8080", "127.9.9.9", "[::1]:8080"] {
        assert_eq!(with(&[("host", host)]).status, 200, "{host}");
    }
    for host in
        ["evil.example", "localhost.evil.example", "127.0.0.1.evil.example", "evil.example@localhost", "192.0.2.1"]
    {
        assert_problem(&with(&[("host", host)]), 403, "Host");
        assert_problem(&with(&[("host", host), ("origin", &format!("http://{host}"))]), 403, "Host");
    }
    assert_eq!(with(&[("origin", &service.url)]).status, 200);
    for origin in ["https://evil.example", "null", "http://127.0.0.1:1", &format!("{}.evil.example", service.url)] {
        for (method, path) in [("GET", "/v1/backup"), ("GET", "/"), ("POST", "/v1/check"), ("OPTIONS", "/v1/vpas")] {
            let reply = service.send(method, path, &[("origin", origin)], &[]);
            assert_problem(&reply, 403, "Origin");
            assert!(!reply.headers.contains_key("access-control-allow-origin"));
        }
    }
}

#[test]
fn it_refuses_to_start_with_unclear_access_and_leaves_no_folder() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [("shop.json", &*list(&shop()).to_string()), ("good", "token"), ("bad", "one two")] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    for (flags, cause) in [
        ("--listen=0.0.0.0:0", "--auth"),
        ("--listen=[::]:0", "--auth"),
        ("--listen=:0 --token-file=good", "--auth"),
        ("--auth=token", "needs --token-file"),
        ("--token-file=good", "only used with --auth token"),
        ("--auth=token --token-file=absent", "cannot read absent"),
        ("--auth=token --token-file=bad", "token number 1"),
        ("--auth=kubernetes", "needs a cluster"),
        ("--webhook-key-file=absent", "cannot read absent"),
        ("--tls-cert=good", "--tls-key"),
        ("--tls-cert=good --tls-key=good", "PEM"),
    ] {
        let mut serve = command();
        serve.current_dir(&folder).env("VPA_INDEX_LISTEN", "127.0.0.1:0");
        let ran = Ran::of(serve.args(["serve", "--from=shop.json", "--data-dir=data"]).args(flags.split(' ')));
        assert!(ran.code == 2 && ran.err.contains(cause) && !ran.err.contains("one two"), "{flags}: {ran:?}");
        assert!(!folder.path().join("data").exists());
    }
}

#[test]
fn tls_takes_up_a_new_pair_once_it_is_whole() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: String| std::fs::write(folder.path().join(name), text).unwrap();
    let [old, new] = ["old", "new"].map(|name| {
        let mut parameters = rcgen::CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        parameters.distinguished_name.push(rcgen::DnType::CommonName, name);
        let key = rcgen::KeyPair::generate().unwrap();
        let certificate = parameters.self_signed(&key).unwrap().pem();
        write(name, certificate.clone());
        (certificate, key.serialize_pem())
    });
    write("crt", old.0);
    write("key", old.1);
    let service = serve_in(folder.path(), "--tls-cert=crt --tls-key=key");
    service.wait_until_synced();
    let trusted = || {
        ["old", "new"].map(|ca| {
            Ran::of(command().current_dir(&folder).args(["status", "--server", &service.url, "--ca-file", ca])).code
                == 0
        })
    };
    assert_eq!(trusted(), [true, false]);
    assert_lacks("the answer to plain HTTP", &Wire::asking(&service, "GET /v1/vpas", &[]).rest(), "HTTP");

    write("crt", new.0);
    eventually("half a pair to be noticed", || {
        assert_eq!(trusted(), [true, false]);
        service.process.log().contains("keeping what the files held before")
    });
    write("key", new.1.clone());
    settles("the new certificate", [false, true], trusted);
    assert_lacks("the log", &service.process.log(), new.1.lines().nth(1).unwrap());
}

#[test]
fn the_data_folder_is_private_to_its_owner() {
    let folder = tempfile::tempdir().unwrap();
    let is_private = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o077 == 0;
    for name in ["empty", "volume", "volume/lost+found"] {
        std::fs::create_dir(folder.path().join(name)).unwrap();
        std::fs::set_permissions(folder.path().join(name), PermissionsExt::from_mode(0o755)).unwrap();
    }
    for name in ["new/below", "empty", "volume"] {
        let (service, data) = (serve_in(folder.path(), &format!("--data-dir={name}")), folder.path().join(name));
        service.wait_until_synced();
        service.stop();
        // A folder that holds other things is left as it is, so each entry of ours must be private too.
        assert_eq!(is_private(&data), name != "volume");
        let entries = Vec::from_iter(data.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        assert!(entries.contains(&data.join("store")));
        assert!(entries.iter().all(|path| is_private(path) || path.ends_with("lost+found")), "{entries:?}");
    }
}

#[test]
fn the_unspecified_ipv6_address_serves_both_families() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("tokens"), "secret").unwrap();
    let service = serve_in(folder.path(), "--listen=[::]:0 --auth=token --token-file=tokens");
    for host in ["127.0.0.1", "[::1]"] {
        assert_eq!(Http::new(&service.url.replace("localhost", host)).fetch("/livez").status, 200, "{host}");
    }
}
