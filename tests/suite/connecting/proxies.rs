//! Each case is put to kubectl too. `cluster.test` is never looked up: only the proxy is told that name.

use std::io::{BufRead, BufReader, Read, Write, copy};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::mpsc::{Receiver, channel};
use std::thread::spawn;

use serde_json::json;

use super::kubeconfig;
use crate::support::service::Ran;
use crate::support::{ControlPlane, command};

/// Speaks HTTP's CONNECT and SOCKS5, and leads to `target` whatever is asked for. It reports each protocol.
fn proxy(target: u16) -> (String, Receiver<&'static str>) {
    let (listener, (sender, protocols)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let address = listener.local_addr().unwrap().to_string();
    let carry = move |mut client: TcpStream| -> std::io::Result<()> {
        let mut reader = BufReader::new(client.try_clone()?);
        if reader.fill_buf()?.first() == Some(&5) {
            // The greeting and the request each come in one piece.
            for reply in [&[5, 0][..], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
                _ = reader.read(&mut [0; 512])?;
                client.write_all(reply)?;
            }
            sender.send("socks5").ok();
        } else {
            reader.by_ref().lines().map_while(Result::ok).find(String::is_empty);
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            sender.send("http").ok();
        }
        let mut server = TcpStream::connect(("127.0.0.1", target))?;
        let mut upstream = server.try_clone()?;
        spawn(move || copy(&mut reader, &mut upstream).and(upstream.shutdown(Shutdown::Both)));
        copy(&mut server, &mut client).map(drop)
    };
    spawn(move || {
        listener
            .incoming()
            .flatten()
            .map(|client| (client, carry.clone()))
            .for_each(|(client, carry)| drop(spawn(move || carry(client))))
    });
    (address, protocols)
}

#[test]
fn it_takes_the_proxy_that_kubectl_takes() {
    let cluster = ControlPlane::start();
    let remote = json!({"server": "https://cluster.test:6443", "tls-server-name": "kubernetes.default.svc"});
    for (entry, variables, expected) in [
        (json!({}), &[("HTTPS_PROXY", "http://PROXY")][..], None),
        (remote.clone(), &[("HTTPS_PROXY", "http://PROXY"), ("NO_PROXY", "other.test,")], Some("http")),
        (remote.clone(), &[("https_proxy", "PROXY"), ("no_proxy", "10.0.0.0/8, cluster.test:443")], Some("http")),
        (remote, &[("HTTPS_PROXY", "socks5://PROXY")], Some("socks5")),
        (json!({"proxy-url": "socks5://PROXY"}), &[], Some("socks5")),
        (json!({"proxy-url": "http://PROXY"}), &[("NO_PROXY", "127.0.0.1,*")], Some("http")),
    ] {
        for (mut program, words) in [(Command::new("kubectl"), ["get", "pods"]), (command(), ["vpas", "-A"])] {
            let (address, protocols) = proxy(cluster.port);
            let entry = serde_json::from_str(&entry.to_string().replace("PROXY", &address)).unwrap();
            program.env_clear().env("HOME", cluster.folder.path()).env("PATH", std::env::var_os("PATH").unwrap());
            program.envs(variables.iter().map(|(name, value)| (name, value.replace("PROXY", &address))));
            let path = kubeconfig(&cluster, "proxied", &json!({"token": "admin-token"}), &entry);
            let ran = Ran::of(program.args(words).args(["--kubeconfig", &path]));
            assert_eq!((ran.code, protocols.try_recv().ok()), (0, expected), "{program:?} with {entry}: {ran:?}");
        }
    }
}
