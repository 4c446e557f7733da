//! Drives Chromium through WebDriver, with real clicks and keys.

use crate::servers::Server;
use base64::prelude::{BASE64_STANDARD, Engine};
use henson_tests::Case;
use serde_json::{Value, json};
use std::path::PathBuf;
use std::time::{Duration, Instant};

pub const SHIFT: &str = "\u{e008}";
pub const CONTROL: &str = "\u{e009}";
pub const ENTER: &str = "\u{e007}";
const RELEASE: &str = "\u{e000}";

pub struct Browser {
    session: String,
    folder: PathBuf,
    _driver: Server,
}

fn post(url: &str, body: Value) -> Value {
    let response = minreq::post(url).with_timeout(120).with_body(body.to_string()).send().unwrap();
    let mut answer: Value = serde_json::from_slice(response.as_bytes()).unwrap();
    assert_eq!(response.status_code, 200, "{url} {body}: {}", answer["value"]["message"]);
    answer["value"].take()
}

impl Browser {
    pub fn open(case: &Case, url: &str) -> Self {
        let mut command = case.prepare(600, ["chromedriver", "--port=0"]);
        let (_driver, port) =
            Server::start(&mut command, "ChromeDriver was started successfully on port ");
        let driver = format!("http://127.0.0.1:{}/session", port.trim_end_matches('.'));
        // Chromium's sandbox does not run as root. It is to reach no host but this one.
        let arguments = [
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--window-size=1400,1000",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        let options = json!({ "goog:chromeOptions": { "args": arguments }, "goog:loggingPrefs": { "browser": "SEVERE" } });
        let session = post(&driver, json!({ "capabilities": { "alwaysMatch": options } }));
        let session = format!("{driver}/{}", session["sessionId"].as_str().unwrap());
        let browser = Self { session, folder: case.folder.clone(), _driver };
        browser.visit(url);
        browser
    }

    pub fn visit(&self, url: &str) {
        self.call("url", json!({ "url": url }));
        self.settle();
    }

    fn call(&self, path: &str, body: Value) -> Value {
        post(&format!("{}/{path}", self.session), body)
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.call("execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    #[track_caller]
    pub fn wait_until(&self, condition: &str) {
        let start = Instant::now();
        while self.evaluate(condition) != true {
            assert!(start.elapsed() < Duration::from_secs(60), "never: {condition}");
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Waits until the page has had its responses and drawn them, and checks that it has logged no
    /// error.
    #[track_caller]
    fn settle(&self) {
        self.wait_until("document.body.ariaBusy != 'true'");
        self.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))");
        assert_eq!(self.call("se/log", json!({ "type": "browser" })), json!([]));
    }

    /// Finds an element by a CSS selector, or by XPath if `selector` starts with a slash.
    fn element(&self, selector: &str) -> Value {
        let using = if selector.starts_with('/') { "xpath" } else { "css selector" };
        self.call("element", json!({ "using": using, "value": selector }))
    }

    /// The text of everything that `selector` finds.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let all = format!(
            "[...document.querySelectorAll({})].map((each) => each.textContent)",
            json!(selector)
        );
        serde_json::from_value(self.evaluate(&all)).unwrap()
    }

    pub fn text(&self, selector: &str) -> String {
        self.texts(selector).join("\n")
    }

    #[track_caller]
    fn act(&self, key: Option<&str>, pointer: &[Value]) {
        let perform = |kind: &str, actions: &[Value]| {
            self.call(
                "actions",
                json!({ "actions": [{ "type": kind, "id": kind, "actions": actions }] }),
            );
        };
        let press = |kind| {
            key.iter().for_each(|key| perform("key", &[json!({ "type": kind, "value": key })]))
        };
        press("keyDown");
        perform("pointer", pointer);
        press("keyUp");
        self.settle();
    }

    fn over(&self, selector: &str, y: i32) -> Value {
        json!({ "type": "pointerMove", "origin": self.element(selector), "x": 0, "y": y, "duration": 0 })
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.click_with(None, selector);
    }

    #[track_caller]
    pub fn click_with(&self, key: Option<&str>, selector: &str) {
        self.act(key, &[self.over(selector, 0), button("pointerDown"), button("pointerUp")]);
    }

    /// Drags to `below` pixels under the middle of `to`.
    #[track_caller]
    pub fn drag(&self, from: &str, to: &str, below: i32) {
        self.act(
            None,
            &[self.over(from, 0), button("pointerDown"), self.over(to, below), button("pointerUp")],
        );
    }

    #[track_caller]
    pub fn press(&self, selector: &str, keys: &str) {
        let element = self.element(selector);
        let id = element.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.call(&format!("element/{id}/value"), json!({ "text": keys }));
        self.settle();
    }

    /// Replaces the text of a field by typing.
    #[track_caller]
    pub fn fill(&self, selector: &str, text: &str) {
        self.press(selector, &format!("{CONTROL}a{RELEASE}{text}"));
    }

    /// Leaves a screenshot in the test's folder, for a person to look at.
    pub fn photograph(&self, name: &str) -> Option<()> {
        let response =
            minreq::get(format!("{}/screenshot", self.session)).with_timeout(60).send().ok()?;
        let answer: Value = serde_json::from_slice(response.as_bytes()).ok()?;
        let bytes = BASE64_STANDARD.decode(answer["value"].as_str()?).ok()?;
        std::fs::write(self.folder.join(name).with_extension("png"), bytes).ok()
    }
}

fn button(action: &str) -> Value {
    json!({ "type": action, "button": 0 })
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.photograph("failure");
        }
        let _ = minreq::delete(&self.session).with_timeout(30).send();
    }
}

/// The first line of the graph's node whose label starts with `label`.
pub fn node(label: &str) -> String {
    format!("//*[@data-node][starts-with(*[1], '{label}')]/*[local-name()='text']")
}
