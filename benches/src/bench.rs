//! Runs programs in a scratch folder, and prints tables of their times.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

/// Each figure is the median of this many runs.
const RUNS: usize = 7;

/// What goes before a program in OpenMP: two threads that keep their cores, and spin while they wait.
pub const OPENMP: &str = "OMP_NUM_THREADS=2 OMP_PROC_BIND=true OMP_WAIT_POLICY=active";

pub struct Bench {
    pub folder: PathBuf,
}

/// One way to do the work. It returns its time, or `None` if it is not installed.
pub type Contender<'a> = Box<dyn Fn() -> Option<f64> + 'a>;

impl Bench {
    /// Copies `programs/` to a scratch folder beside this executable and the `henson` command.
    pub fn new() -> Self {
        let own = std::env::current_exe().expect("a program has a path");
        let bench = Self { folder: own.with_file_name("bench") };
        std::fs::create_dir_all(&bench.folder).expect("the target folder is writable");
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        bench.run_or_panic(&format!(
            "cp -r '{0}'/programs/* '{0}/../workflows/heat' .",
            root.display()
        ));
        bench
    }

    /// Runs `line` in a shell. Returns its standard output, or its standard error if it fails.
    pub fn shell(&self, line: &str) -> Result<String, String> {
        let path =
            format!("{}/..:{}", self.folder.display(), std::env::var("PATH").unwrap_or_default());
        let output = Command::new("timeout")
            .args(["600", "sh", "-c", line])
            .current_dir(&self.folder)
            .env("PATH", path)
            .output()
            .expect("sh starts");
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    pub fn run_or_panic(&self, line: &str) -> String {
        self.shell(line).unwrap_or_else(|error| panic!("`{line}` failed:\n{error}"))
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.folder.join(name);
        let folder = path.parent().expect("a file has a folder");
        std::fs::create_dir_all(folder)
            .and_then(|()| std::fs::write(&path, text))
            .expect("the folder is writable");
    }

    /// The nanoseconds that `line` takes, and the peak memory of its largest process in KiB.
    pub fn measure(&self, line: &str) -> (f64, f64) {
        self.write("line.sh", line);
        let nanos = self.time("/usr/bin/time -f %M -o peak sh line.sh");
        (nanos, self.run_or_panic("cat peak").trim().parse().expect("`time` has written a number"))
    }

    /// The median time of each of `lines` that is there. Each prints its time, and then a result
    /// that must be the same in every run of them all.
    pub fn agreeing(&self, lines: impl IntoIterator<Item = Option<String>>) -> Vec<Option<f64>> {
        let expected = &OnceCell::new();
        let time = move |line: &String| {
            let output = self.run_or_panic(line);
            let result = number(&output, " ").expect("it prints its result");
            assert_eq!(
                result,
                *expected.get_or_init(|| result),
                "`{line}` computes something else"
            );
            number(&output, "")
        };
        let contender = |line: Option<String>| Box::new(move || time(line.as_ref()?)) as Contender;
        median_times(&Vec::from_iter(lines.into_iter().map(contender)))
    }

    /// The nanoseconds that `line` takes.
    pub fn time(&self, line: &str) -> f64 {
        let start = Instant::now();
        self.run_or_panic(line);
        start.elapsed().as_nanos() as f64
    }
}

/// The number that follows `label` in `text`.
pub fn number(text: &str, label: &str) -> Option<f64> {
    text.split_once(label)?.1.split_whitespace().next()?.parse().ok()
}

/// The median time of each contender. Their runs are interleaved, so that drift affects all alike.
pub fn median_times(contenders: &[Contender]) -> Vec<Option<f64>> {
    let mut times = vec![Vec::new(); contenders.len()];
    for _ in 0..RUNS {
        times.iter_mut().zip(contenders).for_each(|(times, contender)| times.extend(contender()));
    }
    let median = |mut times: Vec<f64>| {
        times.sort_by(f64::total_cmp);
        times.get(times.len() / 2).copied()
    };
    times.into_iter().map(median).collect()
}

/// The best of the times that were measured.
pub fn least(times: &[Option<f64>]) -> Option<f64> {
    times.iter().flatten().copied().reduce(f64::min)
}

pub fn duration(nanos: Option<f64>) -> String {
    let Some(nanos) = nanos else { return "missing".into() };
    let (scale, unit) = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")]
        .into_iter()
        .find(|(scale, _)| nanos >= *scale)
        .unwrap_or((1.0, "ns"));
    format!(
        "{:.*} {unit}",
        if nanos / scale < 10.0 { 2 } else { usize::from(nanos / scale < 100.0) },
        nanos / scale
    )
}

pub fn mebibytes(kibibytes: Option<f64>) -> String {
    kibibytes.map_or("missing".into(), |memory| format!("{:.0} MiB", memory / 1024.0))
}

pub fn ratio(above: Option<f64>, below: Option<f64>) -> String {
    above.zip(below).map_or("missing".into(), |(above, below)| format!("{:.2}", above / below))
}

/// Starts a table in Markdown.
pub fn table(title: &str, columns: &[&str]) {
    println!("\n{title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

pub fn row(name: &str, cells: impl IntoIterator<Item = String>) {
    println!("| {name} | {} |", cells.into_iter().collect::<Vec<_>>().join(" | "));
}
