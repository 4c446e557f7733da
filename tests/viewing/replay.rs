//! The page that `henson trace` writes.

use crate::browser::{Browser, node};
use crate::traces::{FAN_AND_PIPE, MANY, with_steps};
use henson_tests::{Case, Mpi};

fn replay(case: &Case) -> Browser {
    case.build("w.toml", Mpi::None).run("--threads 2 --trace t.json").succeeds();
    case.henson("trace t.json -o t.html").succeeds();
    Browser::open(case, &format!("file://{}/t.html", case.folder.display()))
}

fn nanoseconds(page: &Browser) -> u64 {
    page.evaluate("parseInt(document.querySelector('#clock').title)").as_u64().unwrap()
}

fn in_view(page: &Browser) -> String {
    page.evaluate("document.querySelector('#canvas').ariaDescription").to_string()
}

#[test]
#[cfg_attr(not(has = "chromium"), ignore = "needs Chromium")]
fn a_run_is_stepped_through_and_played() {
    let case = with_steps(FAN_AND_PIPE);
    let page = replay(&case);
    assert_eq!(page.text("#name"), "<!--<script>");
    assert_eq!(
        page.evaluate("document.images.length + performance.getEntriesByType('resource').length"),
        0
    );
    assert_eq!(page.texts(".gauge text"), ["0/8", "0/4", "0/4"]);
    assert_eq!(page.text("tbody tr:first-child td:first-child"), "nap(20)");

    let mut times = vec![0];
    while !page.text(".gauge text").contains("item 10, 11") {
        page.click("#forth");
        times.push(nanoseconds(&page));
        assert!(times.len() < 8, "two items never ran at once");
    }
    assert!(times.is_sorted_by(|a, b| a < b));
    assert_eq!(page.texts(".running > title"), ["fan i in 10..18", "nap(20)"]);
    assert_eq!(page.texts(".running .gauge rect").len(), 8);
    assert_eq!(page.texts(".gauge rect[fill='#e0610e']").len(), 2);
    page.click("#back");
    assert_eq!(nanoseconds(&page), times[times.len() - 2]);

    page.click("#play");
    page.wait_until(&format!(
        "parseInt(document.querySelector('#clock').title) > {}",
        times.last().unwrap()
    ));
    page.click("#play");
    let paused = nanoseconds(&page);
    page.click(&node("nap"));
    assert_eq!((nanoseconds(&page), page.texts("tr.chosen").len()), (paused, 1));
    page.click(&node("nap"));
    page.click("#canvas");
    page.photograph("replay");

    let whole = in_view(&page);
    page.click("#zoom-in");
    assert_ne!(in_view(&page), whole);
    page.click("#zoom-all");
    assert_eq!(in_view(&page), whole);
    page.press("#speed", "real");
    page.click("#play");
    page.wait_until("document.querySelector('#scrubber').value == 1");
    assert_eq!(page.texts(".gauge text"), ["8/8", "4/4", "4/4"]);
    assert_eq!(page.text("#play"), "Play");

    case.shell("head -c -200 t.json > cut.json && \"$HENSON\" trace cut.json -o cut.html")
        .succeeds();
    page.visit(&format!("file://{}/cut.html", case.folder.display()));
    assert!(page.text("#notice").contains("cut short"));
}

#[test]
#[cfg_attr(not(has = "chromium"), ignore = "needs Chromium")]
fn a_million_events_stay_usable() {
    let case = with_steps(MANY);
    let page = replay(&case);
    assert!(page.text("#headline").contains(" 1000"));
    page.click("#canvas");
    page.photograph("million");
    let slowest = page.evaluate(
        "Math.max(...['forth', 'back', 'zoom-in', 'zoom-all'].map((id) => Math.min(...[1, 2, 3].map(() => {
            const start = performance.now();
            document.getElementById(id).click();
            return performance.now() - start;
        }))))",
    );
    assert!(slowest.as_f64().unwrap() < 100.0, "{slowest} ms");
    case.shell("rm t.json").succeeds();
}
