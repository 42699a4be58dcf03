//! As much of a kubelet as a port-forward takes. The API server in front of it is real.

use std::sync::Arc;

use futures::{SinkExt, StreamExt};
use rustls::ServerConfig;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::server::{Request, Response};

use crate::support::ControlPlane;

const POD_PORT: u16 = 8080;
const DATA: u8 = 0;
const ERRORS: u8 = 1;

pub struct Kubelet {
    _runtime: Runtime,
}

impl Kubelet {
    /// Makes a Node, on which every pod's port leads to `target` on loopback.
    pub fn start(cluster: &ControlPlane, node: &str, target: u16) -> Self {
        let (runtime, issued) = (Runtime::new().unwrap(), rcgen::generate_simple_self_signed([]).unwrap());
        #[expect(deprecated, reason = "ring is the provider that is built in")]
        let config = ServerConfig::builder().with_no_client_auth();
        let config = config.with_single_cert(vec![issued.cert.der().clone()], issued.signing_key.into()).unwrap();
        let (tls, listener) =
            (TlsAcceptor::from(Arc::new(config)), runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap());
        cluster.apply(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": node}, "status": {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": listener.local_addr().unwrap().port()}}}}));
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(forward(tls.clone(), client, target));
            }
        });
        Self { _runtime: runtime }
    }
}

/// A message begins with its channel, and each channel with the port.
async fn forward(tls: TlsAcceptor, client: TcpStream, target: u16) -> anyhow::Result<()> {
    let agree = |request: &Request, mut response: Response| {
        assert_eq!(request.uri().query(), Some(&*format!("port={POD_PORT}")));
        response.headers_mut().insert("sec-websocket-protocol", "v4.channel.k8s.io".parse().unwrap());
        Ok(response)
    };
    let mut socket = tokio_tungstenite::accept_hdr_async(tls.accept(client).await?, agree).await?;
    let (mut pod, mut buffer) = (TcpStream::connect(("127.0.0.1", target)).await?, vec![0; 32 << 10]);
    for channel in [DATA, ERRORS] {
        socket.send(Message::binary([&[channel][..], &POD_PORT.to_le_bytes()].concat())).await?;
    }
    loop {
        tokio::select! {
            message = socket.next() => match message.transpose()? {
                Some(Message::Binary(bytes)) => pod.write_all(&bytes[1..]).await?,
                _ => return Ok(()),
            },
            count = pod.read(&mut buffer) => match count? {
                0 => return Ok(socket.close(None).await?),
                count => socket.send(Message::binary([&[DATA], &buffer[..count]].concat())).await?,
            },
        }
    }
}
