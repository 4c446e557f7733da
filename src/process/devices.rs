//! The GPUs that the job was given on this host, and which of them are taken.
//!
//! A process takes a device by binding an abstract socket with its name. So ranks and members need
//! no messages to agree, and a process that is killed gives its devices back.

use crate::diagnostics::failure::{Failure, Outcome, bail};
use crate::system::{host, words};
use std::io::ErrorKind;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::Path;
use std::sync::LazyLock;

const CUDA: &str = "CUDA_VISIBLE_DEVICES";
const HIP: &str = "HIP_VISIBLE_DEVICES";
const ROCR: &str = "ROCR_VISIBLE_DEVICES";
const LEVEL_ZERO: &str = "ZE_AFFINITY_MASK";

/// Each variable that selects devices, with its entries. The lists name the same devices in the same order.
static GIVEN: LazyLock<Vec<(&str, Vec<String>)>> = LazyLock::new(|| {
    let listed = |name| {
        let list = std::env::var(name).ok()?;
        let is_device = |entry: &&str| !matches!(*entry, "" | "-1" | "NoDevFiles");
        Some((name, list.split(',').map(str::trim).take_while(is_device).map(Into::into).collect()))
    };
    let mut given: Vec<_> = [CUDA, HIP, ROCR, LEVEL_ZERO].into_iter().filter_map(listed).collect();
    // On AMD's devices the first two count within the third, which must then stay whole.
    if given.first().is_some_and(|(name, _)| [CUDA, HIP].contains(name)) {
        given.retain(|(name, _)| *name != ROCR);
    }
    if given.is_empty() { vec![installed()] } else { given }
});

/// All of the host's devices, by their files.
fn installed() -> (&'static str, Vec<String>) {
    let numbered = |folder, prefix| {
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        let number = |name: &str| name.strip_prefix(prefix)?.parse::<u32>().ok();
        entries.filter_map(|entry| number(entry.file_name().to_str()?)).count()
    };
    let (name, count) = match numbered("/dev", "nvidia") {
        0 if Path::new("/dev/kfd").exists() => (ROCR, numbered("/dev/dri", "renderD")),
        0 => (LEVEL_ZERO, numbered("/dev/dri", "renderD")),
        count => (CUDA, count),
    };
    (name, (0..count).map(|number| number.to_string()).collect())
}

/// Devices that no other lease of this job has, until it is dropped.
pub(crate) struct DeviceLease(Vec<(usize, UnixDatagram)>);

impl DeviceLease {
    /// Takes `count` devices, unless fewer are free now.
    pub fn try_take(count: usize) -> Outcome<Option<Self>> {
        let total = GIVEN.iter().map(|(_, list)| list.len()).min().unwrap_or_default();
        if count > total {
            let (name, host) = (GIVEN[0].0, host::name());
            let source = if std::env::var_os(name).is_some() { name } else { "/dev" };
            bail!("it needs {count} `gpus`, but on `{host}` the job has {total}, by `{source}`");
        }
        // A batch system may number each job's devices from 0.
        let job = ["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"].into_iter().flat_map(std::env::var);
        // SAFETY: `geteuid` has no precondition.
        let owner = format!("{}-{}", unsafe { libc::geteuid() }, job.collect::<String>());
        let mut taken = Vec::new();
        for (position, device) in GIVEN[0].1[..total].iter().enumerate() {
            let name = xxhash_rust::xxh3::xxh3_64(format!("{owner}-{device}").as_bytes());
            let address = SocketAddr::from_abstract_name(format!("henson-gpu-{name:x}"));
            match address.and_then(|address| UnixDatagram::bind_addr(&address)) {
                Ok(socket) => taken.push((position, socket)),
                Err(error) if error.kind() == ErrorKind::AddrInUse => {}
                Err(error) => return Err(Failure::new(format_args!("cannot take a GPU: {error}"))),
            }
            if taken.len() == count {
                return Ok(Some(Self(taken)));
            }
        }
        Ok(None)
    }

    /// The variables that show a program only these devices.
    pub fn variables(&self) -> Vec<u8> {
        words::join(GIVEN.iter().map(|(name, list)| {
            let own: Vec<_> = self.0.iter().map(|(position, _)| list[*position].as_str()).collect();
            format!("{name}={}", own.join(","))
        }))
    }
}

/// The variables that show a program no device.
pub(crate) fn none() -> Vec<u8> {
    words::join([CUDA, HIP, ROCR, LEVEL_ZERO].map(|name| format!("{name}=")))
}
