//! The process settings that set-up steps change, and that must then hold wherever later work runs:
//! the working directory, the environment, the locale, `umask` and the floating-point modes.

use crate::exec::pool;
use crate::fatal;
use crate::host::floating::FloatEnvironment;
use crate::host::puppet;
use crate::system::sync::lock;
use crate::value::{Encode, Reader, Writer};
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, OsString};
use std::os::unix::ffi::OsStringExt;
use std::sync::Mutex;

#[derive(Clone)]
pub(crate) struct ProcessSettings {
    folder: Vec<u8>,
    /// Only the variables that steps have changed, since each rank has others of its own. `None`
    /// means that a variable is unset.
    variables: BTreeMap<Vec<u8>, Option<Vec<u8>>>,
    locale: Vec<u8>,
    mask: libc::mode_t,
    floating: FloatEnvironment,
}

/// The settings after the latest set-up step, or `None` if none has run.
static CURRENT: Mutex<Option<ProcessSettings>> = Mutex::new(None);

fn variables() -> BTreeMap<Vec<u8>, Vec<u8>> {
    std::env::vars_os().map(|(name, value)| (name.into_vec(), value.into_vec())).collect()
}

/// Runs a step that may change the settings, and records them. Nothing else runs meanwhile.
pub fn setting_up<T>(step: impl FnOnce() -> T) -> T {
    let before = variables();
    let result = step();
    let after = variables();
    let changed =
        before.keys().chain(after.keys()).filter(|name| before.get(*name) != after.get(*name));
    let earlier = current().map(|earlier| earlier.variables).unwrap_or_default();
    ProcessSettings::read(changed.chain(earlier.keys())).share();
    result
}

pub(crate) fn current() -> Option<ProcessSettings> {
    lock(&CURRENT).clone()
}

/// Runs `work` with another process's settings, if that has any, and then restores this one's.
#[cfg(feature = "mpi")]
pub(crate) fn adopting<T>(theirs: Option<ProcessSettings>, work: impl FnOnce() -> T) -> T {
    let Some(theirs) = theirs else { return work() };
    let own = ProcessSettings::read(theirs.variables.keys());
    let noted = current();
    theirs.install();
    let result = work();
    own.install();
    *lock(&CURRENT) = noted;
    result
}

impl ProcessSettings {
    /// Reads this thread's settings, with the variables that have these `names`.
    fn read<'a>(names: impl Iterator<Item = &'a Vec<u8>>) -> Self {
        let folder = std::env::current_dir().unwrap_or_default().into_os_string().into_vec();
        let mut all = variables();
        let names: std::collections::BTreeSet<_> = names.collect();
        let variables = names.into_iter().map(|name| (name.clone(), all.remove(name))).collect();
        // SAFETY: nothing else runs, and the locale's name is copied at once.
        let (locale, mask) = unsafe {
            let mask = libc::umask(0o077);
            libc::umask(mask);
            (
                CStr::from_ptr(libc::setlocale(libc::LC_ALL, std::ptr::null())).to_bytes().into(),
                mask,
            )
        };
        Self { folder, variables, locale, mask, floating: FloatEnvironment::current() }
    }

    pub fn install(self) {
        for (name, value) in self.variables.clone() {
            let name = OsString::from_vec(name);
            // SAFETY: no step or puppet is running, so no other thread reads the environment.
            unsafe {
                match value {
                    Some(value) => std::env::set_var(name, OsString::from_vec(value)),
                    None => std::env::remove_var(name),
                }
            }
        }
        let locale = CString::new(self.locale.clone()).unwrap_or_default();
        // SAFETY: `locale` is a C string, and no step or puppet is running that could use the
        // locale.
        if unsafe { libc::setlocale(libc::LC_ALL, locale.as_ptr()) }.is_null() {
            fatal::die(format_args!(
                "a step has chosen the locale {locale:?}, which this host lacks"
            ));
        }
        self.install_on_thread();
        self.share();
    }

    /// Installs the settings that each thread may have for itself: the working directory, `umask`
    /// and the floating-point modes.
    fn install_on_thread(&self) {
        let folder = std::path::PathBuf::from(OsString::from_vec(self.folder.clone()));
        if let Err(error) = std::env::set_current_dir(&folder) {
            fatal::die(format_args!(
                "cannot follow a step to the folder `{}`: {error}",
                folder.display()
            ));
        }
        // SAFETY: `umask` has no precondition.
        unsafe { libc::umask(self.mask) };
        self.floating.install();
    }

    /// Installs the main thread's settings on the worker threads, and keeps them for other
    /// processes.
    fn share(self) {
        pool::on_every_worker(|| self.install_on_thread());
        puppet::keep_floating_apart();
        *lock(&CURRENT) = Some(self);
    }
}

impl Encode for ProcessSettings {
    fn put(&self, writer: &mut Writer) {
        writer.put(&self.folder);
        writer.put(&self.variables.keys().cloned().collect::<Vec<_>>());
        writer.put(&self.variables.values().cloned().collect::<Vec<_>>());
        writer.put(&self.locale);
        writer.put(&self.mask);
        writer.put(&self.floating.to_bits());
    }

    fn take(reader: &mut Reader) -> Self {
        let folder = reader.take();
        let names: Vec<_> = reader.take();
        let values: Vec<_> = reader.take();
        let variables = names.into_iter().zip(values).collect();
        let locale = reader.take();
        let mask = reader.take();
        Self {
            folder,
            variables,
            locale,
            mask,
            floating: FloatEnvironment::from_bits(reader.take()),
        }
    }
}
