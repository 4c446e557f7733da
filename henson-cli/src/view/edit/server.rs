//! Serves the page, and answers each of its commands with the new state.

use super::change::{self, Change};
use super::file::{self, SaveOutcome, WorkflowFile};
use super::guard::RequestGuard;
use super::history::History;
use super::state;
use crate::view::page::{self, Files, files};
use henson_build::{Error, Result};
use henson_core::builtins::Builtin;
use henson_core::parse::MAX_BYTES;
use serde::Deserialize;
use serde_json::{Value, json};
use std::io::Read;
use std::net::Ipv4Addr;
use tiny_http::{Header, Method, Request, Response, Server};

const PAGE: Files = files![
    "editor/page.html",
    "editor/style.css",
    "editor/actions.js",
    "editor/call.js",
    "editor/canvas.js",
    "editor/connect.js",
    "editor/costs.js",
    "editor/form.js",
    "editor/inspector.js",
    "editor/palette.js",
    "editor/schema.js",
    "editor/store.js",
    "editor/main.js"
];

#[derive(Deserialize)]
#[serde(tag = "command", rename_all = "lowercase", rename_all_fields = "camelCase")]
enum Command {
    /// `revision` identifies the text that the changes were meant for.
    Change {
        revision: u64,
        changes: Vec<Change>,
        undo_group: Option<String>,
    },
    Write {
        revision: u64,
        text: String,
        undo_group: Option<String>,
    },
    Undo,
    Redo,
    Save,
    Load,
    /// Only checks again, since sources may have changed.
    Check,
}

struct Editor {
    file: WorkflowFile,
    history: History,
}

pub fn serve(file: WorkflowFile, text: String, port: u16) -> Result<()> {
    let server = Server::http((Ipv4Addr::LOCALHOST, port))
        .map_err(|error| Error::new(format!("cannot listen on port {port}: {error}")))?;
    let guard = RequestGuard::new()?;
    let port = server.server_addr().to_ip().map_or(port, |address| address.port());
    // No browser is started: other users could read the token in its command line.
    crate::console::print(&format!("http://127.0.0.1:{port}/{}/\n", guard.token))?;
    eprintln!(
        "Open that address to edit {}. Ctrl-C ends the editor.\nFrom another computer, first run: ssh -L {port}:127.0.0.1:{port} THIS-HOST",
        file.path.display()
    );
    let mut editor = Editor { file, history: History::new(text) };
    for mut request in server.incoming_requests() {
        let refusal = match guard.admit(&request) {
            Ok("") => None,
            Ok(_) => Some((404, "the editor serves nothing else")),
            Err(reason) => Some((403, reason)),
        };
        if let Some((status, reason)) = refusal {
            // Responding reads the request's body, with which a stranger could block the editor, so
            // another thread does it.
            let _ = std::thread::Builder::new()
                .spawn(move || respond(request, status, "text/plain", reason.into()));
            continue;
        }
        match editor.answer(&mut request) {
            Ok((kind, body)) => respond(request, 200, kind, body),
            Err(error) => respond(request, 400, "text/plain", error.render(None, false)),
        }
    }
    Ok(())
}

fn respond(request: Request, status: u16, kind: &str, body: String) {
    let headers = [
        ("Content-Type", &*format!("{kind}; charset=utf-8")),
        ("Cache-Control", "no-store"),
        ("Referrer-Policy", "same-origin"),
        ("X-Content-Type-Options", "nosniff"),
        ("X-Frame-Options", "DENY"),
    ]
    .map(|(name, value)| Header::from_bytes(name, value).expect("a header in ASCII"));
    let response = Response::from_data(body).with_status_code(status);
    // A page that has been closed needs no answer.
    let _ = request.respond(headers.into_iter().fold(response, Response::with_header));
}

impl Editor {
    /// Returns the content type and the body of the response.
    fn answer(&mut self, request: &mut Request) -> Result<(&'static str, String)> {
        if *request.method() != Method::Post {
            let title = format!("{} – Henson", self.file.path.display());
            let schema = henson_core::parse::schema();
            let builtins: Vec<_> =
                Builtin::ALL.iter().map(|each| each.definition().usage).collect();
            let data =
                json!({ "state": self.state(None)?, "schema": schema, "builtins": builtins });
            return Ok(("text/html", page::assemble(&title, PAGE, &data)));
        }
        let body = std::io::BufReader::new(request.as_reader().take(4 * MAX_BYTES as u64));
        let command = serde_json::from_reader(body)
            .map_err(|error| Error::new(format!("the request makes no sense: {error}")))?;
        let conflict = self.execute(command)?;
        Ok(("application/json", self.state(conflict)?.to_string()))
    }

    /// Executes a command. If something else has changed the text first, it does nothing, and
    /// returns where that change came from: "disk" or "page".
    fn execute(&mut self, command: Command) -> Result<Option<&'static str>> {
        match command {
            Command::Change { revision, .. } | Command::Write { revision, .. }
                if revision != self.history.revision =>
            {
                return Ok(Some("page"));
            }
            Command::Change { changes, undo_group, .. } => {
                self.write(&change::apply(&self.history.text, changes)?, undo_group)?
            }
            Command::Write { text, undo_group, .. } => self.write(&text, undo_group)?,
            Command::Undo => self.history.undo(),
            Command::Redo => self.history.redo(),
            Command::Save => {
                if let SaveOutcome::Refused = self.file.save(&self.history.text)? {
                    return Ok(Some("disk"));
                }
            }
            Command::Load => self.history.change(self.file.load()?, None),
            Command::Check => {}
        }
        Ok(None)
    }

    fn write(&mut self, text: &str, undo_group: Option<String>) -> Result<()> {
        if text.len() > MAX_BYTES {
            return Err(Error::new(file::too_large()));
        }
        self.history.change(self.file.script(text)?.source.text, undo_group);
        Ok(())
    }

    fn state(&self, conflict: Option<&str>) -> Result<Value> {
        let Self { file, history } = self;
        Ok(json!({
            "file": file.path.display().to_string(),
            "text": history.text,
            "revision": history.revision,
            "isSaved": file.holds(&history.text),
            "canUndo": history.can_undo(),
            "canRedo": history.can_redo(),
            "conflict": conflict,
            "workflow": state::describe(&file.script(&history.text)?),
        }))
    }
}
