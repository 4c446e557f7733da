//! Builds and runs workflows as a user would: through the command, in a folder of their own.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mpi {
    None,
    Mpich,
    OpenMpi,
}

/// A test that uses this needs Open MPI, and says so as `build.rs` describes.
pub const BOTH: [Mpi; 2] = [Mpi::Mpich, Mpi::OpenMpi];

/// Runs a command as the root of a new user namespace, in which any user may mount and set a host's
/// name. The launcher goes inside it too, since ranks in different ones cannot share memory.
pub const AS_ROOT: &str = "unshare --map-root-user";

impl Mpi {
    pub fn name(self) -> &'static str {
        ["none", "mpich", "openmpi"][self as usize]
    }

    /// The launcher's command line for `ranks` ranks.
    pub fn launcher(self, ranks: usize) -> Vec<String> {
        let words = match self {
            Mpi::None => return Vec::new(),
            Mpi::Mpich => "mpiexec.mpich",
            Mpi::OpenMpi => "mpiexec.openmpi --oversubscribe --allow-run-as-root --bind-to none",
        };
        format!("{words} -n {ranks}").split(' ').map(String::from).collect()
    }
}

/// The root of the checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the tests are in the workspace")
}

/// The folder in Cargo's target folder that holds each test's files and the tests' cache.
fn scratch() -> PathBuf {
    command().parent().and_then(Path::parent).expect("a profile's folder").join("tmp")
}

/// The `henson` command under test.
pub fn command() -> PathBuf {
    let test = std::env::current_exe().expect("a test has a path");
    test.parent().and_then(Path::parent).expect("tests are in deps").join("henson-under-test")
}

/// One test's folder.
pub struct Case {
    pub folder: PathBuf,
}

impl Case {
    /// An empty folder, named after the test, with these files in it.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let name = std::thread::current().name().unwrap_or("main").replace("::", "-");
        let case = Self { folder: scratch().join("cases").join(name) };
        let _ = fs::remove_dir_all(&case.folder);
        fs::create_dir_all(&case.folder).expect("the target folder is writable");
        for (name, text) in files {
            case.write(name, text);
        }
        case
    }

    /// Writes a file, without the indentation that all lines of `text` share.
    pub fn write(&self, name: &str, text: &str) {
        let path = self.folder.join(name);
        fs::create_dir_all(path.parent().expect("a file has a folder"))
            .and_then(|()| fs::write(path, unindented(text)))
            .expect("the folder is writable");
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.join(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// A command with a time limit, in this folder and with the tests' cache.
    pub fn prepare<S: AsRef<OsStr>>(
        &self,
        seconds: u32,
        words: impl IntoIterator<Item = S>,
    ) -> Command {
        let mut command = Command::new("timeout");
        command
            .args(["--kill-after=5", &seconds.to_string()])
            .args(words)
            .current_dir(&self.folder)
            .stdin(Stdio::null());
        command
            .env("HENSON_CACHE", scratch().join("cache"))
            .env("HENSON", self::command())
            .env_remove("RUST_BACKTRACE");
        command
    }

    /// Runs a line of shell, in which `$HENSON` is the command under test.
    pub fn shell(&self, line: &str) -> Run {
        Run::of(&mut self.prepare(600, ["sh", "-c", line]))
    }

    /// Runs the command under test with `arguments`, which a shell splits.
    pub fn henson(&self, arguments: &str) -> Run {
        self.shell(&format!("\"$HENSON\" {arguments}"))
    }

    /// Builds the workflow in `file`, which must succeed.
    pub fn build(&self, file: impl AsRef<Path>, mpi: Mpi) -> Program<'_> {
        let file = file.as_ref();
        let name = format!("./{}-{}", file.file_name().unwrap_or_default().display(), mpi.name());
        self.henson(&format!("build '{}' --mpi {} -o '{name}'", file.display(), mpi.name()))
            .succeeds();
        Program { case: self, name, mpi }
    }
}

/// A built workflow.
pub struct Program<'a> {
    case: &'a Case,
    pub name: String,
    mpi: Mpi,
}

impl Program<'_> {
    /// Runs it with no launcher.
    pub fn run(&self, arguments: &str) -> Run {
        self.start(Vec::new(), arguments)
    }

    /// Runs it on `ranks` ranks, under its MPI's launcher.
    pub fn on(&self, ranks: usize, arguments: &str) -> Run {
        self.start(self.mpi.launcher(ranks), arguments)
    }

    /// Runs it under the launcher whose command line is `words`.
    pub fn start(&self, mut words: Vec<String>, arguments: &str) -> Run {
        words.extend(
            [self.name.as_str()].into_iter().chain(arguments.split_whitespace()).map(String::from),
        );
        Run::of(&mut self.case.prepare(90, words))
    }

    /// Checks that it prints `expected` on one thread and on several.
    #[track_caller]
    pub fn always_prints(&self, arguments: &str, expected: &str) {
        for threads in [1, 2, 8] {
            self.run(&format!("{arguments} --threads {threads}")).prints(expected);
        }
    }
}

/// What a command did.
#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().expect("the command starts");
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let run = Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        };
        assert_ne!(
            run.code,
            Some(124),
            "{command:?} ran out of time\n{}{}",
            run.stdout,
            run.stderr
        );
        run
    }

    #[track_caller]
    pub fn succeeds(&self) -> &Self {
        assert_eq!(self.code, Some(0), "\n{}{}", self.stdout, self.stderr);
        self
    }

    /// Checks that it succeeded, with `expected` as its standard output.
    #[track_caller]
    pub fn prints(&self, expected: &str) -> &Self {
        self.succeeds().wrote(expected)
    }

    /// Checks standard output, whatever the exit code.
    #[track_caller]
    pub fn wrote(&self, expected: &str) -> &Self {
        assert!(
            self.stdout.trim_end() == unindented(expected).trim_end(),
            "expected:\n{}\nfound:\n{}{}",
            unindented(expected),
            self.stdout,
            self.stderr
        );
        self
    }

    /// As `prints`, for lines of several ranks, which come in any order.
    #[track_caller]
    pub fn prints_sorted(&self, expected: &str) -> &Self {
        let sorted = |text: &str| {
            let mut lines: Vec<_> = text.trim_end().lines().map(String::from).collect();
            lines.sort();
            lines
        };
        assert_eq!(
            sorted(&self.succeeds().stdout),
            sorted(&unindented(expected)),
            "{}",
            self.stderr
        );
        self
    }

    /// Checks that its standard error holds `part`.
    #[track_caller]
    pub fn says(&self, part: &str) -> &Self {
        assert!(
            self.stderr.contains(part),
            "expected `{part}` in:\n{}{}",
            self.stderr,
            self.stdout
        );
        self
    }

    /// Checks that it failed, and that its standard error holds `part`.
    #[track_caller]
    pub fn fails(&self, part: &str) -> &Self {
        assert_ne!(self.code, Some(0), "it succeeded:\n{}{}", self.stdout, self.stderr);
        self.says(part)
    }

    /// The lines of standard output that start with `prefix`, in order.
    pub fn lines(&self, prefix: &str) -> Vec<&str> {
        self.stdout.lines().filter(|line| line.starts_with(prefix)).collect()
    }
}

fn unindented(text: &str) -> String {
    let Some(text) = text.strip_prefix('\n') else { return text.into() };
    let indents = text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(|line| line.len() - line.trim_start_matches(' ').len());
    let indent = indents.min().unwrap_or(0);
    text.lines().map(|line| format!("{}\n", line.get(indent..).unwrap_or_default())).collect()
}
