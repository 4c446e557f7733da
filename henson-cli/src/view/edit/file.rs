//! The one file that the editor may write.

use henson_build::{Context, Result, Script};
use henson_core::parse::{MAX_BYTES, Spelling};
use std::fs::{self, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

pub struct WorkflowFile {
    pub path: PathBuf,
    /// Its contents when it was last read or written, or `None` if it did not exist.
    on_disk: Option<String>,
    /// Those contents as the editor holds them: with plain line ends, and no byte order mark.
    saved: Option<String>,
}

pub enum SaveOutcome {
    Done,
    /// Something else has changed the file, which is left as it is.
    Refused,
}

pub fn too_large() -> String {
    format!("a workflow has at most {} MiB", MAX_BYTES >> 20)
}

impl WorkflowFile {
    /// Opens the file, and also returns its text.
    pub fn open(path: &Path) -> Result<(Self, String)> {
        let mut file = Self { path: path.into(), on_disk: None, saved: None };
        file.load().map(|text| (file, text))
    }

    pub fn script(&self, text: &str) -> Result<Script> {
        Script::new(&self.path, text, Some(Spelling::Toml))
    }

    pub fn holds(&self, text: &str) -> bool {
        self.saved.as_deref() == Some(text)
    }

    /// Reads the file again. A later save may overwrite what has been read.
    pub fn load(&mut self) -> Result<String> {
        let on_disk = self.read().cannot("read", &self.path)?;
        let text = self.script(on_disk.as_deref().unwrap_or_default())?.source.text;
        self.saved = on_disk.is_some().then(|| text.clone());
        self.on_disk = on_disk;
        Ok(text)
    }

    fn read(&self) -> io::Result<Option<String>> {
        match fs::metadata(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Ok(found) if !found.is_file() => {
                return Err(io::Error::other("it is no ordinary file"));
            }
            _ => {}
        }
        let mut text = String::new();
        if fs::File::open(&self.path)?.take(MAX_BYTES as u64 + 1).read_to_string(&mut text)?
            > MAX_BYTES
        {
            return Err(io::Error::other(too_large()));
        }
        Ok(Some(text))
    }

    pub fn save(&mut self, text: &str) -> Result<SaveOutcome> {
        let on_disk = self.on_disk.as_deref().unwrap_or_default();
        let mark = if on_disk.starts_with('\u{feff}') { "\u{feff}" } else { "" };
        let written = mark.to_owned()
            + &text.replace('\n', if on_disk.contains("\r\n") { "\r\n" } else { "\n" });
        let outcome = self.replace(&written).cannot("write", &self.path)?;
        if let SaveOutcome::Done = outcome {
            self.on_disk = Some(written);
            self.saved = Some(text.into());
        }
        Ok(outcome)
    }

    /// Writes beside the file and renames, so that it is never half written.
    fn replace(&self, text: &str) -> io::Result<SaveOutcome> {
        // A symbolic link is followed, so that it stays a link.
        let target = self.path.canonicalize().or_else(|_| std::path::absolute(&self.path))?;
        let folder = target.parent().unwrap_or(&target);
        let mut fresh = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        if let Ok(old) = fs::metadata(&target) {
            if old.permissions().readonly() {
                return Err(io::Error::other("it is read-only"));
            }
            // This fails unless the user is in the file's group, and the file then gets the user's
            // own.
            let _ = std::os::unix::fs::fchown(fresh.as_file(), None, Some(old.gid()));
            fresh.as_file().set_permissions(old.permissions())?;
        }
        fresh.write_all(text.as_bytes())?;
        fresh.as_file().sync_all()?;
        if self.read()? != self.on_disk {
            return Ok(SaveOutcome::Refused);
        }
        fresh.persist(&target)?;
        Ok(SaveOutcome::Done)
    }
}
