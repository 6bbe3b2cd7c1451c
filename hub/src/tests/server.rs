//! The least of an HTTP server: one request for each connection, and a log of them.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::{mem, thread};

/// An answer that ends so is sent without this, and its connection then stays open and silent.
pub(super) const STALL: &[u8] = b"<stall>";

pub(super) struct Request {
    pub(super) method: String,
    pub(super) path: String,
    /// By lower-case name.
    pub(super) headers: HashMap<String, String>,
}

pub(super) struct Server {
    pub(super) url: String,
    log: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    /// Serves until the process ends. `answer` gives the bytes to send back.
    pub(super) fn start(answer: impl Fn(&Request) -> Vec<u8> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), log: Arc::default() };
        let log = Arc::clone(&server.log);
        thread::spawn(move || {
            let mut stalled = Vec::new();
            for mut stream in listener.incoming().flatten() {
                // A client that has run out of time may hang up at any point.
                let Some(request) = read_request(&stream) else { continue };
                let response = answer(&request);
                log.lock().unwrap().push(request);
                stream.write_all(response.strip_suffix(STALL).unwrap_or(&response)).ok();
                stalled.extend(response.ends_with(STALL).then_some(stream));
            }
        });
        server
    }

    /// The requests since the last call.
    pub(super) fn take_requests(&self) -> Vec<Request> {
        mem::take(&mut self.log.lock().unwrap())
    }
}

/// A response that ends when its connection closes, unless `headers` give a length.
pub(super) fn response(status: u16, headers: &[String], body: &[u8]) -> Vec<u8> {
    let headers: String = headers.iter().map(|line| format!("{line}\r\n")).collect();
    let head = format!("HTTP/1.1 {status} Mock\r\nconnection: close\r\n{headers}\r\n");
    [head.as_bytes(), body].concat()
}

fn read_request(stream: &TcpStream) -> Option<Request> {
    let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
    let first = lines.next()?;
    let mut words = first.split(' ').map(str::to_owned);
    let header = |line: String| {
        let (name, value) = line.split_once(": ")?;
        Some((name.to_lowercase(), value.to_owned()))
    };
    Some(Request {
        method: words.next()?,
        path: words.next()?,
        headers: lines.map_while(header).collect(),
    })
}
