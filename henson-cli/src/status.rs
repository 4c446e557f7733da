//! `henson status`: what a journal says of its latest run. The runtime's `journal/events.rs` has the format.

use crate::console::{print, report};
use henson_build::{Context, Error, Result};
use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::fs::{self, File, TryLockError};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

/// With more finished items than this, only `--all` lists them.
const MOST_LISTED: usize = 40;
/// A run on another host that has been silent for this long has ended.
const SILENCE: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct StatusArgs {
    /// The folder that the job was given as --journal
    journal: PathBuf,
    /// List the finished items too, however many they are
    #[arg(long)]
    all: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Finished,
    Reused,
    Failed,
    Started,
}

struct Item {
    state: State,
    /// When it started and ended, in milliseconds since 1970.
    times: Option<[i64; 2]>,
    cause: String,
}

#[derive(Default)]
struct Fan {
    /// When it began.
    time: i64,
    count: usize,
    items: BTreeMap<i64, Item>,
}

/// One run's fans, by their keys.
type Fans = HashMap<i64, Fan>;

impl StatusArgs {
    pub fn execute(&self) -> ExitCode {
        report(self.describe().and_then(|text| print(&text)), None)
    }

    fn describe(&self) -> Result<String> {
        let folder = &self.journal;
        let header = fs::read_to_string(folder.join("journal")).unwrap_or_default();
        let Some(name) = header.lines().find_map(|line| line.strip_prefix("workflow ")) else {
            return Err(Error::new(format!("{} holds no journal", folder.display()))
                .help("name the folder that the job was given as `--journal`"));
        };
        let runs = runs(folder)?;
        let run = runs.keys().last().copied().unwrap_or(1);
        let mut fans = Fans::new();
        for files in runs.values() {
            fans = read_run(files, &fans)?;
        }
        let is_alive = is_alive(folder, run);
        let mut text =
            format!("{name}: run {run} {}\n", if is_alive { "is going on" } else { "has ended" });
        let mut fans: Vec<_> = fans.into_iter().collect();
        fans.sort_by_key(|(key, fan)| (fan.time, *key));
        if fans.is_empty() {
            text += "it has left no word of any item\n";
        }
        for (number, (_, fan)) in (1..).zip(&fans) {
            if fans.len() > 1 {
                let _ = write!(text, "\nfan {number}: ");
            }
            fan.describe(&mut text, is_alive, self.all);
        }
        Ok(text)
    }
}

/// The files of events of each run that has left any file.
fn runs(folder: &Path) -> Result<BTreeMap<u64, Vec<PathBuf>>> {
    let mut runs = BTreeMap::<_, Vec<_>>::new();
    for entry in fs::read_dir(folder).cannot("read", folder)?.flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if let Some(run) = name.split_once('.').and_then(|(run, _)| run.parse().ok()) {
            runs.entry(run).or_default().extend(name.ends_with(".events").then(|| entry.path()));
        }
    }
    Ok(runs)
}

/// Reads the `files` of one run. A reused item keeps the time that it has in the `earlier` run.
fn read_run(files: &[PathBuf], earlier: &Fans) -> Result<Fans> {
    let mut fans = Fans::new();
    let mut line = Vec::new();
    for path in files {
        let mut file = BufReader::new(File::open(path).cannot("read", path)?);
        // A line with no end is still being written.
        while file.read_until(b'\n', &mut line).cannot("read", path)? > 0
            && line.pop() == Some(b'\n')
        {
            add_event(&mut fans, &String::from_utf8_lossy(&line), earlier);
            line.clear();
        }
        line.clear();
    }
    Ok(fans)
}

fn add_event(fans: &mut Fans, line: &str, earlier: &Fans) -> Option<()> {
    let mut fields = line.splitn(5, '\t');
    let event = fields.next()?;
    let mut next = || fields.next()?.parse::<i64>().ok();
    let (key, number, time) = (next()?, next()?, next()?);
    let fan = fans.entry(key).or_default();
    let ended = fan.items.get(&number).and_then(|item| Some([item.times?[0], time]));
    let (state, times) = match event {
        "fan" => {
            (fan.time, fan.count) = (time, fan.count.max(number.try_into().ok()?));
            return Some(());
        }
        "start" => (State::Started, Some([time; 2])),
        "done" => (State::Finished, ended),
        "failed" => (State::Failed, ended),
        "reused" => {
            (State::Reused, earlier.get(&key).and_then(|fan| fan.items.get(&number)?.times))
        }
        _ => return None,
    };
    let cause = fields.next().unwrap_or_default().into();
    fan.items.insert(number, Item { state, times, cause });
    Some(())
}

/// A run holds a lock, which shows on its own host, and rewrites its file `RUN.run` every few seconds.
fn is_alive(folder: &Path, run: u64) -> bool {
    let path = folder.join(format!("{run}.run"));
    let Ok(claim) = fs::read_to_string(&path) else { return false };
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    match File::open(folder.join("journal")).map(|header| header.try_lock_shared()) {
        Ok(Err(TryLockError::WouldBlock)) => true,
        Ok(Ok(())) if claim.lines().next() == host.lines().next() => false,
        _ => fs::metadata(path)
            .and_then(|file| file.modified())
            .is_ok_and(|time| time.elapsed().unwrap_or_default() < SILENCE),
    }
}

impl Fan {
    fn describe(&self, text: &mut String, is_alive: bool, lists_all: bool) {
        let word = |state| match state {
            State::Finished => "finished",
            State::Reused => "reused",
            State::Failed => "failed",
            State::Started if is_alive => "running",
            State::Started => "cut short",
        };
        let count = |state| self.items.values().filter(|item| item.state == state).count();
        let states = [State::Finished, State::Reused, State::Failed, State::Started];
        let left = (self.count.saturating_sub(self.items.len()), "left");
        let counts = states.map(|state| (count(state), word(state))).into_iter().chain([left]);
        let counts =
            counts.filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}"));
        let items = henson_core::diagnostic::counted(self.count.max(self.items.len()), "item");
        let _ =
            writeln!(text, "{}", [items].into_iter().chain(counts).collect::<Vec<_>>().join(", "));

        let lists_all = lists_all || count(State::Finished) + count(State::Reused) <= MOST_LISTED;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
        for (number, Item { state, times, cause }) in &self.items {
            let time = match (state, times) {
                (State::Finished | State::Reused, _) if !lists_all => continue,
                (State::Started, Some([start, _])) if is_alive => {
                    duration(now.saturating_sub(*start))
                }
                (State::Started, _) | (_, None) => String::new(),
                (_, Some([start, end])) => duration(end.saturating_sub(*start)),
            };
            // A cause quotes a program's output, whose control characters must not reach the terminal.
            let lines: Vec<_> =
                cause.split('\t').map(|line| line.replace(char::is_control, " ")).collect();
            let row = format!(
                "  item {number:<6} {:<9} {time:>8}  {}",
                word(*state),
                lines.join("\n    ")
            );
            let _ = writeln!(text, "{}", row.trim_end());
        }
        if !lists_all {
            *text += "  `--all` lists the finished items too\n";
        }
    }
}

fn duration(milliseconds: i64) -> String {
    match milliseconds.max(0) / 1000 {
        ..60 => format!("{:.2} s", milliseconds.max(0) as f64 / 1000.0),
        seconds => format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60),
    }
}
