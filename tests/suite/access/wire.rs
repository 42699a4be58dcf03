//! A bare connection to the service, for what an HTTP client would not do.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::support::http::Http;

pub struct Wire(BufReader<TcpStream>);

impl Wire {
    pub fn to(service: &Http) -> Self {
        // The usual soft limit is below the service's limit on connections.
        let files = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).ok();
        let stream = TcpStream::connect(service.url.split_once("://").unwrap().1).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        Self(BufReader::new(stream))
    }

    /// Sends a request's head. `line` is a method and a path.
    pub fn asking(service: &Http, line: &str, headers: &[&str]) -> Self {
        let mut wire = Self::to(service);
        wire.ask(service, line, headers);
        wire
    }

    /// `body` may be less than is announced.
    pub fn posting(service: &Http, route: &str, announced: usize, body: &[u8]) -> Self {
        let mut wire = Self::asking(service, &format!("POST {route}"), &[&format!("Content-Length: {announced}")]);
        wire.is_taking(body);
        wire
    }

    pub fn ask(&mut self, service: &Http, line: &str, headers: &[&str]) {
        let bearer = service.token.as_ref().map(|token| format!("Authorization: Bearer {token}"));
        let headers = headers.iter().copied().chain(bearer.as_deref()).chain(["Host: localhost"]);
        self.send(format!("{line} HTTP/1.1\r\n{}\r\n\r\n", itertools::join(headers, "\r\n")).as_bytes());
    }

    #[track_caller]
    pub fn send(&mut self, bytes: &[u8]) {
        self.0.get_mut().write_all(bytes).unwrap();
    }

    pub fn is_taking(&mut self, bytes: &[u8]) -> bool {
        self.0.get_mut().write_all(bytes).is_ok()
    }

    /// Does not wait.
    pub fn is_answered(&mut self) -> bool {
        self.0.get_ref().set_nonblocking(true).unwrap();
        let has_bytes = self.0.fill_buf().is_ok();
        self.0.get_ref().set_nonblocking(false).unwrap();
        has_bytes
    }

    #[track_caller]
    pub fn status(&mut self) -> u16 {
        let read = self.read_until("HTTP/1.1 ");
        read.rsplit_once("HTTP/1.1 ").unwrap().1[..3].parse().unwrap()
    }

    /// Up to the end of the first line that has this text.
    #[track_caller]
    pub fn read_until(&mut self, text: &str) -> String {
        let mut read = String::new();
        loop {
            let start = read.len();
            assert!(self.0.read_line(&mut read).unwrap() > 0, "closed before {text}: {read}");
            if read[start..].contains(text) {
                return read;
            }
        }
    }

    /// Waits for the service to close the connection.
    #[track_caller]
    pub fn rest(mut self) -> String {
        let mut bytes = Vec::new();
        if let Err(error) = self.0.read_to_end(&mut bytes) {
            assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset);
        }
        String::from_utf8_lossy(&bytes).into_owned()
    }
}
