//! An HTTP client that costs as little as can be, since it shares the cores with the server.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use memchr::memmem;

pub struct Connection {
    stream: TcpStream,
    buffer: Vec<u8>,
}

impl Connection {
    /// All of a list, and how long it took. Like the bare download's, the JSON is not decoded on the clock.
    pub fn pages(&mut self, path: &str) -> (std::time::Duration, Vec<String>) {
        let (mut pages, mut token) = (Vec::new(), Some(String::new()));
        let took = crate::measure::time(|| {
            while let Some(given) = token.take() {
                let page = self.get(&format!("{path}&continue={given}"));
                token =
                    page.rsplit_once(r#""continue":""#).and_then(|(_, rest)| Some(rest.split_once('"')?.0.to_owned()));
                pages.push(page.to_owned());
            }
        });
        (took, pages)
    }

    pub fn open(address: &str) -> std::io::Result<Self> {
        let stream = TcpStream::connect(address.trim_start_matches("http://"))?;
        stream.set_nodelay(true)?;
        Ok(Self { stream, buffer: vec![0; 1 << 20] })
    }

    fn send(&mut self, path: &str) {
        self.stream.write_all(format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n").as_bytes()).unwrap();
    }

    /// The body of an answer, which must be a 200.
    fn receive(&mut self) -> &str {
        let mut filled = 0;
        loop {
            let read = self.stream.read(&mut self.buffer[filled..]).unwrap();
            assert!(read > 0, "the connection was closed");
            filled += read;
            let Some(end) = memmem::find(&self.buffer[..filled], b"\r\n\r\n") else { continue };
            let head = str::from_utf8(&self.buffer[..end]).unwrap();
            assert!(head.starts_with("HTTP/1.1 200"), "{}", String::from_utf8_lossy(&self.buffer[..filled]));
            let length: usize =
                head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap().parse().unwrap();
            self.buffer.resize(self.buffer.len().max(end + 4 + length), 0);
            if filled == end + 4 + length {
                return str::from_utf8(&self.buffer[end + 4..filled]).unwrap();
            }
        }
    }

    pub fn get(&mut self, path: &str) -> &str {
        self.send(path);
        self.receive()
    }
}

/// Requests a second, with one in flight on each of 16 connections. `expected` is in every answer.
pub fn rate(address: &str, paths: &[String], expected: &str) -> f64 {
    let mut connections: Vec<Connection> = (0..16).map(|_| Connection::open(address).unwrap()).collect();
    let mut random = fastrand::Rng::with_seed(1);
    connections.iter_mut().for_each(|connection| connection.send(random.choice(paths).unwrap()));
    let (started, mut answered) = (Instant::now(), 0);
    while started.elapsed() < Duration::from_secs(3) {
        for connection in &mut connections {
            assert!(connection.receive().contains(expected));
            connection.send(random.choice(paths).unwrap());
            answered += 1;
        }
    }
    f64::from(answered) / started.elapsed().as_secs_f64()
}
