//! Programs that a test starts and talks to over loopback.

use henson_tests::{Case, command};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

/// A child process, which is ended when this is dropped.
pub struct Server(Child);

impl Server {
    /// Starts `command`, and returns the rest of its first line that starts with `prefix`.
    pub fn start(command: &mut Command, prefix: &str) -> (Self, String) {
        let mut server =
            Self(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
        let mut lines = BufReader::new(server.0.stdout.as_mut().unwrap()).lines();
        let rest = lines.find_map(|line| line.unwrap().strip_prefix(prefix).map(String::from));
        (server, rest.unwrap_or_else(|| panic!("{command:?} ended at once")))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // `timeout` passes this signal on to all that it has started.
        let _ = Command::new("sh").args(["-c", &format!("kill {}", self.0.id())]).status();
        let _ = self.0.wait();
    }
}

/// A running `henson edit`.
pub struct Editor {
    pub url: String,
    pub origin: String,
    _server: Server,
}

impl Editor {
    pub fn open(case: &Case, file: &str) -> Self {
        let words = [command().into_os_string(), "edit".into(), file.into()];
        let (_server, rest) = Server::start(&mut case.prepare(600, words), "http://");
        let origin = format!("http://{}", rest.split('/').next().unwrap());
        Self { url: format!("http://{rest}"), origin, _server }
    }

    /// Sends a command. Returns the editor's new state, or its error message.
    pub fn post(&self, command: Value) -> Result<Value, String> {
        let request = minreq::post(&self.url).with_header("Origin", &self.origin).with_timeout(60);
        let response = request.with_body(command.to_string()).send().unwrap();
        serde_json::from_slice(response.as_bytes()).map_err(|_| response.as_str().unwrap().into())
    }

    #[track_caller]
    pub fn command(&self, name: &str) -> Value {
        self.post(json!({ "command": name })).unwrap()
    }

    pub fn change(&self, change: Value) -> Result<Value, String> {
        let revision = &self.command("check")["revision"];
        self.post(json!({ "command": "change", "revision": revision, "changes": [change] }))
    }
}
