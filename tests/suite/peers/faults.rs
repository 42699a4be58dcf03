//! A peer that is absent, slow, damaged, of another version, or not to be trusted.

use std::io::{Read, Write};
use std::net::TcpListener;

use super::*;
use crate::support::certificates::issue_certificate;
use crate::support::service::Ran;
use crate::watching::{grant, seq};

#[test]
fn a_useless_peer_costs_a_list_and_nothing_else() {
    let cluster = cluster();
    let (scene, replica) = (Scene::new(&cluster, "shop"), Replica::of(&cluster));
    replica.start(&[]).stop();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let ok = |body: &str| format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    let quoting = r#"{"detail":"Bearer the-secret is not valid"}"#;
    let peers = [
        (format!("http://127.0.0.1:{}", free_port()), "Unreachable", "Connection refused"),
        (format!("http://{}", silent.local_addr().unwrap()), "Unreachable", "no answer"),
        (answering(ok("<html>")), "Unreachable", "damaged"),
        (answering(ok("vpa-index peer 9.9.9\n")), "Refused", "9.9.9"),
        (answering(ok("").replace("200 OK", "404 Not Found")), "Refused", "older version"),
        (answering(ok(quoting).replace("200 OK", "401 Unauthorized")), "Refused", "rights of a backup"),
    ];
    std::fs::write(replica.folder.path().join("token"), "the-secret").unwrap();
    cluster.apply(&scene.vpa("new", "Off"));
    scene.expire_all_but(&[]);
    let urls = itertools::join(peers.iter().map(|(url, ..)| url), ",");
    let mut serve = replica.command(&["--peer", &urls, "--peer-token-file=token"]);
    let service = Service::launch(serve.env("RUST_LOG", "trace,sled=off"));
    service.wait_until_synced();
    assert_eq!(scene.story(&service, VPA, 0), ["Gap WatchExpired", "Added new, inferred"]);
    let status = service.get("/v1/status");
    for (index, (_, state, cause)) in peers.iter().enumerate() {
        let peer = &status["peers"][index];
        assert!(peer["state"] == *state && peer["error"].as_str().unwrap().contains(cause), "{peer}");
    }
    let series = format!("vpa_index_peer_state{{peer=\"{}\",state=\"Unreachable\"}} 1\n", peers[0].0);
    assert!(service.fetch("/metrics").text().contains(&series));
    assert!(!format!("{status}{}", service.process.log()).contains("the-secret"));
}

/// The URL of a server that gives one answer to everything.
fn answering(answer: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let answer = answer.replacen("\r\n", "\r\nConnection: close\r\n", 1);
            client.read(&mut [0; 4_096]).and_then(|_| client.write_all(answer.as_bytes())).ok();
            std::io::copy(&mut client, &mut std::io::sink()).ok();
        }
    });
    url
}

#[test]
fn a_peer_needs_the_rights_of_a_backup_and_a_certificate_that_is_trusted() {
    let cluster = cluster();
    let (scene, replica, other) = (Scene::new(&cluster, "shop"), Replica::of(&cluster), Replica::of(&cluster));
    [&replica, &other].into_iter().for_each(|it| drop(issue_certificate(it.folder.path())));
    let peer = other.launch(&["--auth=kubernetes", "--tls-cert=tls.crt", "--tls-key=tls.key"]);
    eventually("the peer to sync", || peer.with_token("admin-token").fetch("/v1/status").json()["synced"] == true);
    grant(&cluster, "reader", &["verticalpodautoscalers", "pods"]);
    let trusted = other.folder.path().join("tls.crt").display().to_string();
    let start = |token: &str, ca: &str, more: &[&str]| {
        std::fs::write(replica.folder.path().join("token"), token).unwrap();
        replica.start(&[&["--peer", &peer.url, "--peer-token-file=token", "--peer-ca-file", ca], more].concat())
    };
    for (token, ca, more, cause) in [
        ("admin-token", "tls.crt", &[][..], "--peer-ca-file"),
        ("admin-token", &trusted, &["--peer-tls-name=another"], "a name that the certificate holds"),
        ("reader-token", &trusted, &[], "rights of a backup"),
    ] {
        let service = start(token, ca, more);
        await_peer(&service, "Refused");
        assert!(super::peer(&service)["error"].as_str().unwrap().contains(cause), "{}", super::peer(&service));
    }
    let service = start("admin-token", &trusted, &[]);
    await_peer(&service, "Current");
    assert!(seq(&service) > 0 && scene.story(&service, VPA, 0).is_empty());
}

#[test]
fn a_peers_url_with_a_password_is_refused_without_repeating_it() {
    let folder = tempfile::tempdir().unwrap();
    let kubeconfig = json!({"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": format!("http://127.0.0.1:{}", free_port())}}]});
    std::fs::write(folder.path().join("kubeconfig"), kubeconfig.to_string()).unwrap();
    let flags = ["serve", "--kubeconfig=kubeconfig", "--data-dir=data", "--peer=http://me:secret@127.0.0.1:1"];
    let ran = Ran::of(command().current_dir(&folder).args(flags));
    assert!(ran.code == 2 && ran.err.contains("--peer-token-file") && !ran.err.contains("secret"), "{ran:?}");
}
