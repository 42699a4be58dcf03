//! A TCP proxy on loopback whose connections can be frozen or cut.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread::spawn;

pub struct Proxy {
    pub port: u16,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    links: Vec<Link>,
    /// A connection freezes when it has carried more bytes than this.
    allowance: Option<usize>,
    is_closed: bool,
}

struct Link {
    /// Until it is cut.
    ends: Option<[Arc<TcpStream>; 2]>,
    carried: usize,
    is_frozen: bool,
}

impl Proxy {
    pub fn to(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), shared: Arc::default() };
        let shared = Arc::clone(&proxy.shared);
        spawn(move || {
            for client in listener.incoming().flatten() {
                let mut state = shared.state.lock().unwrap();
                if state.is_closed {
                    return;
                }
                let Ok(server) = TcpStream::connect(("127.0.0.1", target)) else { continue };
                let ([client, server], index) = ([client, server].map(Arc::new), state.links.len());
                for (from, to) in [(client.clone(), server.clone()), (server.clone(), client.clone())] {
                    let shared = Arc::clone(&shared);
                    spawn(move || shared.carry(index, &from, &to));
                }
                state.links.push(Link { ends: Some([client, server]), carried: 0, is_frozen: false });
            }
        });
        proxy
    }

    fn change(&self, edit: impl FnOnce(&mut State)) {
        edit(&mut self.shared.state.lock().unwrap());
        self.shared.changed.notify_all();
    }

    /// The open connections fall silent, as behind a firewall that has forgotten them. New ones work.
    pub fn freeze_open(&self) {
        self.change(|state| state.links.iter_mut().for_each(|link| link.is_frozen = true));
    }

    /// Each connection, open or new, falls silent after this many bytes.
    pub fn freeze_beyond(&self, bytes: usize) {
        self.change(|state| state.allowance = Some(bytes));
    }

    pub fn thaw(&self) {
        self.change(|state| {
            state.allowance = None;
            state.links.iter_mut().for_each(|link| link.is_frozen = false);
        });
    }

    pub fn cut(&self) {
        self.change(|state| state.links.iter_mut().for_each(Link::cut));
    }

    pub fn is_holding_back(&self) -> bool {
        self.shared.state.lock().unwrap().links.iter().any(|link| link.is_frozen)
    }

    /// Bytes in both directions.
    pub fn carried(&self) -> usize {
        self.shared.state.lock().unwrap().links.iter().map(|link| link.carried).sum()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.change(|state| state.is_closed = true);
        self.cut();
        // Wakes the listener.
        TcpStream::connect(("127.0.0.1", self.port)).ok();
    }
}

impl Link {
    fn cut(&mut self) {
        self.is_frozen = false;
        self.ends.take().into_iter().flatten().for_each(|end| drop(end.shutdown(Shutdown::Both)));
    }
}

impl Shared {
    fn carry(&self, index: usize, mut from: &TcpStream, mut to: &TcpStream) {
        to.set_nodelay(true).ok();
        let mut buffer = [0; 8192];
        loop {
            let count = from.read(&mut buffer).unwrap_or(0);
            let mut state = self.state.lock().unwrap();
            let allowance = state.allowance.unwrap_or(usize::MAX);
            let link = &mut state.links[index];
            link.carried += count;
            link.is_frozen |= link.ends.is_some() && link.carried > allowance;
            // Not even the end of a frozen connection gets through.
            drop(self.changed.wait_while(state, |state| state.links[index].is_frozen));
            if count == 0 || to.write_all(&buffer[..count]).is_err() {
                return self.state.lock().unwrap().links[index].cut();
            }
        }
    }
}
