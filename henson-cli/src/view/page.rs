//! Puts a page together as one file that loads nothing.

use super::text::escaped;
use serde::Serialize;
use serde_json::{Map, json};

/// The name and the text of each of these files in `pages/`.
macro_rules! files {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/pages/", $name)))),*]
    };
}
pub(super) use files;

pub type Files = &'static [(&'static str, &'static str)];

const SHARED: Files = files!["base.css", "dom.js", "picture.js"];

/// Makes a page of `files`. The last script is its entry point, and finds `data` in the element
/// `#data`.
pub fn assemble(title: &str, files: Files, data: &impl Serialize) -> String {
    let of = |ending| SHARED.iter().chain(files).filter(move |(name, _)| name.ends_with(ending));
    let joined = |ending| of(ending).map(|(_, text)| *text).collect::<String>();
    // An import map lets the scripts be modules, with no bundler.
    let address = |text: &str| {
        let text = text.replace('%', "%25").replace('#', "%23").replace('\n', "%0A");
        format!("data:text/javascript;charset=utf-8,{text}").into()
    };
    let imports: Map<_, _> =
        of(".js").map(|(name, text)| (format!("henson/{name}"), address(text))).collect();
    let main = of(".js").next_back().map_or("", |(name, _)| name);
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; img-src data:; connect-src 'self'">
<title>{}</title>
<link rel="icon" href="data:,">
<style>{}</style>
<script type="importmap">{}</script>
{}<script type="application/json" id="data">{}</script>
<script type="module">import "henson/{main}";</script>
</html>
"#,
        escaped(title),
        joined(".css"),
        embedded(&json!({ "imports": imports })),
        joined(".html"),
        embedded(data),
    )
}

/// Serialises `data` as JSON that cannot close the `<script>` element around it.
fn embedded(data: &impl Serialize) -> String {
    serde_json::to_string(data).expect("a page's data is plain").replace('<', "\\u003c")
}
