//! The command line, folder, streams and files with which a puppet or a command starts.

use crate::diagnostics::failure::{Failure, Outcome, bail};
use crate::files::logs;
use crate::params::duration;
use crate::system::words;
use crate::value::{Encode, Reader, Writer};
use std::ffi::OsStr;
use std::fmt::{self, Display};
use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;
use xxhash_rust::xxh3::xxh3_64;

/// How to start a program.
#[derive(Default)]
pub struct Start {
    /// The arguments, each followed by a NUL.
    pub(crate) words: Vec<u8>,
    /// Whether none of this can change during the run, so that a restart need not compute it again.
    pub is_constant: bool,
    /// The folder to run in.
    pub workdir: Option<String>,
    /// The file for standard output, relative to that folder.
    pub stdout: Option<String>,
    /// The file for standard error, relative to that folder.
    pub stderr: Option<String>,
    /// The file for standard input, relative to that folder.
    pub stdin: Option<String>,
    /// The time limit, as the user wrote it.
    pub timeout: Option<String>,
    /// The number of its GPUs on each host, as the user wrote it.
    pub gpus: Option<String>,
    /// Its own variables, as `NAME=VALUE`. In this list and the next three, a NUL follows each word.
    pub env: Vec<u8>,
    /// The files to link into its folder.
    pub inputs: Vec<u8>,
    /// The files that it must write, relative to that folder.
    pub outputs: Vec<u8>,
    /// The words before its command line.
    pub launcher: Vec<u8>,
    /// The files to write into its folder.
    pub templates: Vec<WrittenFile>,
    /// Whether what it prints is the step's result.
    pub returns: bool,
}

/// A template with its values in place.
pub struct WrittenFile {
    pub(crate) name: String,
    pub(crate) text: Vec<u8>,
    /// The size of the template, unless that is the same as the text.
    pub(crate) template_size: Option<u64>,
    template_digest: u64,
}

impl WrittenFile {
    /// Replaces each range of `template` that `holes` name with the one of `values` that they name.
    pub fn new(
        name: String,
        template: &[u8],
        holes: &[(Range<usize>, usize)],
        values: &[String],
    ) -> Self {
        let mut text = Vec::with_capacity(template.len());
        let mut end = 0;
        for (hole, value) in holes {
            text.extend_from_slice(&template[end..hole.start]);
            text.extend_from_slice(values[*value].as_bytes());
            end = hole.end;
        }
        text.extend_from_slice(&template[end..]);
        let template_size = (text != template).then_some(template.len() as u64);
        Self { name, text, template_size, template_digest: xxh3_64(template) }
    }

    pub(crate) fn is_made_from(&self, template: &[u8]) -> bool {
        xxh3_64(template) == self.template_digest
    }
}

/// The opened folder and files of a [`Start`].
#[derive(Default)]
pub(crate) struct Redirections {
    pub folder: Option<PathBuf>,
    /// The files for standard input, output and error.
    pub streams: [Option<File>; 3],
}

impl Start {
    /// Makes one with no arguments and no redirections.
    pub const fn new() -> Self {
        Self {
            words: Vec::new(),
            is_constant: false,
            workdir: None,
            stdout: None,
            stderr: None,
            stdin: None,
            timeout: None,
            gpus: None,
            env: Vec::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            launcher: Vec::new(),
            templates: Vec::new(),
            returns: false,
        }
    }

    /// Adds arguments that were known at build time, each followed by a NUL.
    #[inline(always)]
    pub fn fixed(&mut self, words: &str) {
        self.words.extend_from_slice(words.as_bytes());
    }

    /// Adds one argument.
    #[inline]
    pub fn word(&mut self, word: impl Display) -> Outcome {
        self.append(word)?;
        self.words.push(0);
        Ok(())
    }

    /// Adds the arguments that blanks separate in `text`.
    pub fn split(&mut self, text: impl Display) -> Outcome {
        self.line().split(text).map(Line::end)
    }

    /// Begins a line of arguments, of which some pieces are split and others are not.
    pub fn line(&mut self) -> Line<'_> {
        Line { start: self, is_in_word: false }
    }

    /// Removes the words so far, which were those of another list than the arguments.
    pub fn take_words(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.words)
    }

    /// Adds `text` to the current argument. A NUL in it is refused, since it would start another.
    fn append(&mut self, text: impl Display) -> Outcome {
        let start = self.words.len();
        write!(self.words, "{text}").expect("a vector takes every write");
        if self.words[start..].contains(&0) {
            bail!("an argument cannot hold a NUL, as {:?} does", text.to_string());
        }
        Ok(())
    }

    /// The first word.
    pub(crate) fn program(&self) -> &OsStr {
        words::each(&self.words).next().unwrap_or_default()
    }

    /// Its `launcher`, with `$hosts` replaced. The compiler leaves that name in place.
    pub(crate) fn launcher_on(&self, hosts: &str) -> Vec<u8> {
        String::from_utf8_lossy(&self.launcher).replace("$hosts", hosts).into()
    }

    pub(crate) fn time_limit(&self) -> Outcome<Option<Duration>> {
        self.timeout.as_deref().map(duration::parse).transpose().map_err(Failure::new)
    }

    pub(crate) fn has_files(&self) -> bool {
        !(self.templates.is_empty() && self.inputs.is_empty() && self.outputs.is_empty())
    }

    pub(crate) fn has_redirections(&self) -> bool {
        self.settings().iter().any(|setting| setting.is_some())
            || !self.env.is_empty()
            || self.has_files()
    }

    fn settings(&self) -> [&Option<String>; 6] {
        [&self.workdir, &self.stdout, &self.stderr, &self.stdin, &self.timeout, &self.gpus]
    }

    /// Leaves out the files that a run reads and writes, for a program that only runs its destructors.
    pub(crate) fn forget_files(&mut self) {
        (self.stdin, self.inputs, self.outputs, self.templates) = Default::default();
        self.is_constant = false;
    }

    /// Its encoding, which is the same for two that start alike.
    pub(crate) fn encoded(&self) -> Vec<u8> {
        let mut writer = Writer::default();
        writer.put(self);
        writer.bytes
    }

    /// The same for its folder and the names of the files there.
    pub(crate) fn encoded_files(&self) -> Vec<u8> {
        let mut writer = Writer::default();
        writer.put(&self.workdir);
        [&self.inputs, &self.outputs].into_iter().for_each(|list| writer.put(list));
        self.templates.iter().for_each(|file| writer.put(&file.name));
        writer.bytes
    }

    pub(crate) fn create_folder(&self) -> Outcome<Option<PathBuf>> {
        let folder = self.workdir.as_ref().map(PathBuf::from);
        if let Some(folder) = &folder {
            fs::create_dir_all(folder).map_err(|error| cannot("create", folder, error))?;
        }
        Ok(folder)
    }

    pub(crate) fn open(&self) -> Outcome<Redirections> {
        let folder = self.create_folder()?;
        let open = |name: &Option<String>, verb, open: fn(&Path) -> std::io::Result<File>| {
            let path = name.as_ref().map(|name| folder.clone().unwrap_or_default().join(name));
            path.map(|path| open(&path).map_err(|error| cannot(verb, &path, error))).transpose()
        };
        let streams = [
            open(&self.stdin, "read", |path| File::open(path))?,
            open(&self.stdout, "write", logs::open)?,
            open(&self.stderr, "write", logs::open)?,
        ];
        Ok(Redirections { folder, streams })
    }
}

impl Encode for Start {
    fn put(&self, writer: &mut Writer) {
        let lists = [&self.words, &self.env, &self.inputs, &self.outputs, &self.launcher];
        lists.into_iter().for_each(|list| writer.put(list));
        self.settings().into_iter().for_each(|setting| writer.put(setting));
        writer.put(&self.templates);
        writer.put(&self.returns);
    }

    fn take(reader: &mut Reader) -> Self {
        let [words, env, inputs, outputs, launcher] = std::array::from_fn(|_| reader.take());
        let [workdir, stdout, stderr, stdin, timeout, gpus] =
            std::array::from_fn(|_| reader.take());
        Self {
            words,
            is_constant: false,
            workdir,
            stdout,
            stderr,
            stdin,
            timeout,
            gpus,
            env,
            inputs,
            outputs,
            launcher,
            templates: reader.take(),
            returns: reader.take(),
        }
    }
}

impl Encode for WrittenFile {
    fn put(&self, writer: &mut Writer) {
        writer.put(&self.name);
        writer.put(&self.text);
        writer.put(&self.template_size);
        writer.put(&self.template_digest);
    }

    fn take(reader: &mut Reader) -> Self {
        Self {
            name: reader.take(),
            text: reader.take(),
            template_size: reader.take(),
            template_digest: reader.take(),
        }
    }
}

/// A string of `args` while its pieces are added.
pub struct Line<'a> {
    start: &'a mut Start,
    /// Whether an argument has begun, even if it is still empty.
    is_in_word: bool,
}

impl Line<'_> {
    /// Adds text in which blanks separate arguments.
    pub fn split(mut self, text: impl Display) -> Outcome<Self> {
        let first = self.start.words.len();
        let mut end = first;
        self.start.append(text)?;
        let words = &mut self.start.words;
        for index in first..words.len() {
            let is_blank = words[index].is_ascii_whitespace();
            if !is_blank || self.is_in_word {
                words[end] = if is_blank { 0 } else { words[index] };
                end += 1;
            }
            self.is_in_word = !is_blank;
        }
        words.truncate(end);
        Ok(self)
    }

    /// Adds a value that stays in one argument.
    pub fn whole(self, value: impl Display) -> Outcome<Self> {
        self.start.append(value).map(|()| Self { is_in_word: true, ..self })
    }

    /// Adds one argument for each of `values`.
    pub fn each<T: Display>(self, values: &[T]) -> Outcome<Self> {
        let mut values = values.iter().enumerate();
        values.try_fold(self, |line, (index, value)| {
            line.split(if index == 0 { "" } else { " " })?.whole(value)
        })
    }

    /// Ends the last argument.
    pub fn end(self) {
        self.start.words.extend(self.is_in_word.then_some(0));
    }
}

pub(super) fn cannot(verb: &str, path: &Path, error: std::io::Error) -> Failure {
    Failure::new(format_args!("cannot {verb} `{}`: {error}", path.display()))
}

/// Shows a list with a blank between its elements.
pub struct Spaced<'a, T>(pub &'a [T]);

impl<T: Display> Display for Spaced<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (index, item) in self.0.iter().enumerate() {
            write!(f, "{}{item}", if index == 0 { "" } else { " " })?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blanks_split_a_string_but_not_a_word() {
        let mut start = Start::default();
        let added = [start.word("a b"), start.split("  c \t d"), start.split(""), start.word("")];
        assert!(added.iter().all(Result::is_ok));
        assert_eq!(start.take_words(), b"a b\0c\0d\0\0");
        let line = start.line().split(" -f=").and_then(|line| line.whole("x y")?.split(".in "));
        line.and_then(|line| line.whole("")?.split(" ")?.each(&["p q", "r"])).unwrap().end();
        assert_eq!(start.words, b"-f=x y.in\0\0p q\0r\0");
    }
}
