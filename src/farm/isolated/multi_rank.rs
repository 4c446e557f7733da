//! An isolated item of several ranks, which the job's launcher makes into a job of its own.
//!
//! 1. The item's rank 0 starts the launcher, which starts a placeholder for each rank.
//! 2. Each rank forks a member when its placeholder connects.
//! 3. Each rank tells rank 0 how its member has ended. If one has ended without a report, rank 0
//!    has the others killed.
//! 4. Rank 0 tells every rank how the item has ended.

use super::assignment::Assignment;
use super::launcher_process::LauncherProcess;
use super::member_process::{MemberExit, MemberProcess};
use crate::comm::collective::gather;
use crate::comm::link::Link;
use crate::comm::packet::{Packet, SentPacket};
use crate::comm::{self, Backoff};
use crate::diagnostics::status::{self, TERMINATING};
use crate::farm::placement;
use crate::launcher::nested::{self, Host, Launcher};
use crate::launcher::placeholder::{Handoff, Listener};
use crate::process::socket;
use crate::value::{Encode, Reader, Writer};
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::Ordering::Relaxed;

/// A message between an item's rank 0 and another of its ranks.
enum ControlMessage {
    /// Run this command of the launcher's.
    Daemon(String),
    Kill,
    /// To rank 0, how one member has ended. From rank 0, how the item has ended.
    Ended(MemberExit),
}

impl Encode for ControlMessage {
    fn put(&self, writer: &mut Writer) {
        match self {
            Self::Daemon(command) => {
                writer.put(&0_u8);
                writer.put(command);
            }
            Self::Kill => writer.put(&1_u8),
            Self::Ended(exit) => {
                writer.put(&2_u8);
                writer.put(exit);
            }
        }
    }

    fn take(reader: &mut Reader) -> Self {
        match reader.take::<u8>() {
            0 => Self::Daemon(reader.take()),
            1 => Self::Kill,
            _ => Self::Ended(reader.take()),
        }
    }
}

fn link(rank: usize) -> Link {
    Link::within(&comm::team().private, rank, 0)
}

fn send(message: &ControlMessage, ranks: impl IntoIterator<Item = usize>) {
    let mut writer = Writer::default();
    writer.put(message);
    // SAFETY: the writer borrows nothing.
    drop(unsafe { SentPacket::new(writer, ranks.into_iter().map(link)) });
}

fn receive() -> Option<(usize, ControlMessage)> {
    let packet = Packet::poll(link(0).anyone())?;
    Some((packet.from.rank as usize, packet.read(|reader| reader.take())))
}

/// Gives every rank the values of all. Collective over the item's ranks.
fn all_gather<T: Encode>(own: &T) -> Vec<T> {
    let mut writer = Writer::default();
    writer.put(own);
    T::take_all(status::size() as usize, &mut Reader::new(&gather(&writer.bytes), None))
}

/// Runs the item's members. Collective over the item's ranks.
pub(super) fn run(assignment: &Assignment, is_cancelled: &dyn Fn() -> bool) -> MemberExit {
    let Some(launcher) = nested::launcher() else {
        return MemberExit::failed(
            "an item of several ranks gets its processes from srun, or from MPICH's or Open MPI's \
             mpiexec, and none of them has started this job; `isolate = false` on the fan runs it in \
             the job's own processes"
                .into(),
        );
    };
    let names = all_gather(&launcher.name_of_host(placement::host()));
    let own = status::rank() as usize;
    let mut hosts = Vec::<Host>::new();
    let mut first_ranks = Vec::new();
    for (rank, name) in names.iter().enumerate() {
        match hosts.iter_mut().rfind(|host| host.0 == *name) {
            Some(host) => host.1 += 1,
            None => {
                hosts.push((name.clone(), 1));
                first_ranks.push(rank);
            }
        }
    }
    // The launcher numbers its processes host by host.
    let before: usize =
        hosts.iter().take_while(|host| host.0 != names[own]).map(|host| host.1).sum();
    let number = before + names[..own].iter().filter(|name| **name == names[own]).count();
    let launch = format!("{:x}", all_gather(&RandomState::new().hash_one(own))[0]);
    let listener = Listener::new(&launch, number);
    let errors = all_gather(&listener.as_ref().err().map(ToString::to_string));
    let (Ok(listener), None) = (listener, errors.iter().flatten().next()) else {
        let error = errors.into_iter().flatten().next().unwrap_or_default();
        return MemberExit::failed(format!("cannot wait for its launcher: {error}"));
    };
    let state = MemberState::Waiting(listener);
    let supervisor = Supervisor {
        assignment,
        launcher,
        state,
        handoff: None,
        daemon: None,
        backoff: Backoff::new(),
    };
    if own == 0 {
        supervisor.lead(&hosts, &first_ranks, &launch, is_cancelled)
    } else {
        supervisor.follow()
    }
}

/// Supervises one rank's member, and any daemon of the launcher that the rank runs.
struct Supervisor<'a> {
    assignment: &'a Assignment,
    launcher: &'static Launcher,
    state: MemberState,
    /// This is declared before `daemon` so that it is dropped first: the daemon ends only after its
    /// placeholders.
    handoff: Option<Handoff>,
    daemon: Option<LauncherProcess>,
    backoff: Backoff,
}

enum MemberState {
    Waiting(Listener),
    MemberProcess(Box<MemberProcess>),
    /// Holds how the member has ended, until [`Supervisor::advance`] has returned that.
    Ended(Option<MemberExit>),
}

impl Supervisor<'_> {
    fn follow(mut self) -> MemberExit {
        loop {
            if let (Some(exit), _) = self.advance([-1; 2]) {
                send(&ControlMessage::Ended(exit), [0]);
            }
            match receive().map(|(_, message)| message) {
                Some(ControlMessage::Daemon(command)) => self.start_daemon(&command),
                Some(ControlMessage::Kill) => self.end("another rank has failed".into()),
                Some(ControlMessage::Ended(exit)) => return exit,
                None => {}
            }
        }
    }

    /// Supervises the item on its rank 0. `first_ranks` has the first rank on each of `hosts`.
    fn lead(
        mut self,
        hosts: &[Host],
        first_ranks: &[usize],
        name: &str,
        is_cancelled: &dyn Fn() -> bool,
    ) -> MemberExit {
        let size = status::size() as usize;
        let launcher = self.launcher;
        let cannot =
            |error| format!("cannot start it with `{}`: {error}", launcher.program().display());
        let mut launch = LauncherProcess::start(launcher, &launcher.command(hosts, name))
            .map_err(|error| self.end(cannot(error.to_string())))
            .ok();
        let mut exits: Vec<Option<MemberExit>> = (0..size).map(|_| None).collect();
        let mut first_crash = None;
        let mut has_killed = false;
        while exits.iter().any(Option::is_none) {
            let (own, ready) =
                self.advance(launch.as_ref().map_or([-1; 2], LauncherProcess::descriptors));
            let mut launcher_error = None;
            if let Some(launch) = &mut launch {
                let outcome = launch.advance(&ready, |line| {
                    let daemon = launcher.daemon(line, hosts);
                    if let Some((host, command)) = daemon {
                        match first_ranks[host] {
                            0 => self.start_daemon(command),
                            first => send(&ControlMessage::Daemon(command.into()), [first]),
                        }
                    }
                    daemon.is_some()
                });
                launcher_error =
                    launch.has_ended().then(|| outcome.err().unwrap_or("it has ended".into()));
            }
            let theirs = std::iter::from_fn(receive).filter_map(|(rank, message)| match message {
                ControlMessage::Ended(exit) => Some((rank, exit)),
                _ => None,
            });
            for (rank, exit) in own.map(|own| (0, own)).into_iter().chain(theirs) {
                if exit.report.is_none() && first_crash.is_none() {
                    let cause =
                        exit.cause.as_ref().map(|cause| format!("on its rank {rank}: {cause}"));
                    let attempt = exit.attempt.clone();
                    let tail = exit.tail.clone();
                    first_crash = Some(MemberExit { report: None, cause, attempt, tail });
                }
                exits[rank] = Some(exit);
                self.backoff = Backoff::new();
            }
            if first_crash.is_none() && is_cancelled() {
                first_crash = Some(MemberExit::failed("an earlier item has failed".into()));
            }
            // After SIGTERM the others may be writing their checkpoints.
            let must_kill =
                launcher_error.is_some() || (first_crash.is_some() && !TERMINATING.load(Relaxed));
            first_crash =
                first_crash.or(launcher_error.map(|error| MemberExit::failed(cannot(error))));
            if must_kill && !std::mem::replace(&mut has_killed, true) {
                send(&ControlMessage::Kill, 1..size);
                self.end("another rank has failed".into());
            }
        }
        let mut exits = exits.into_iter().flatten();
        let mut exit = first_crash.or_else(|| exits.next()).unwrap_or_default();
        // The member that failed first may have printed nothing, if it was only waiting for the one
        // that had the real error.
        if exit.tail.is_empty() {
            exit.tail =
                exits.map(|other| other.tail).find(|tail| !tail.is_empty()).unwrap_or_default();
        }
        if TERMINATING.load(Relaxed) {
            exit.attempt.clear();
        }
        let message = ControlMessage::Ended(exit);
        send(&message, 1..size);
        // The launcher ends after its placeholders.
        self.state = MemberState::Ended(None);
        self.handoff = None;
        let ControlMessage::Ended(exit) = message else { unreachable!("it was made as one") };
        exit
    }

    /// Polls this rank's own processes and the descriptors in `others` for a moment. Returns the
    /// member's exit, once, and which of `others` are ready.
    fn advance(&mut self, others: [i32; 2]) -> (Option<MemberExit>, Vec<bool>) {
        let own = match &self.state {
            MemberState::Waiting(listener) => [listener.descriptor(), -1, -1],
            MemberState::MemberProcess(member) => member.descriptors(),
            MemberState::Ended(_) => [-1; 3],
        };
        let daemon = self.daemon.as_ref().map_or([-1; 2], LauncherProcess::descriptors);
        let all = own.into_iter().chain(daemon).chain(others);
        let ready = socket::wait_for(all, Some(self.backoff.sleep_time()));
        match &mut self.state {
            MemberState::Waiting(listener) if ready[0] => {
                let handoff = listener.accept();
                if let Err(error) = handoff
                    .and_then(|handoff| handoff.map_or(Ok(()), |handoff| self.start(handoff)))
                {
                    self.end(format!("cannot start its process: {error}"));
                }
            }
            MemberState::MemberProcess(member) => {
                if let Some(exit) = member.advance(&ready) {
                    self.state = MemberState::Ended(Some(exit));
                    self.backoff = Backoff::new();
                }
            }
            _ => {}
        }
        if let Some(Err(error)) =
            self.daemon.as_mut().map(|daemon| daemon.advance(&ready[3..], |_| false))
        {
            self.end(format!("its launcher's daemon has failed: {error}"));
        }
        let exit = if let MemberState::Ended(exit) = &mut self.state { exit.take() } else { None };
        (exit, ready[5..].into())
    }

    fn start(&mut self, handoff: Handoff) -> std::io::Result<()> {
        let socket = handoff.socket.as_ref().map(std::os::fd::AsRawFd::as_raw_fd);
        self.state = MemberState::MemberProcess(
            MemberProcess::start(self.assignment, &handoff.variables, socket)?.into(),
        );
        self.handoff = Some(handoff);
        Ok(())
    }

    fn start_daemon(&mut self, command: &str) {
        match LauncherProcess::start(self.launcher, format!("/bin/sh\0-c\0{command}\0").as_bytes())
        {
            Ok(daemon) => self.daemon = Some(daemon),
            Err(error) => self.end(format!("cannot start its launcher's daemon: {error}")),
        }
    }

    /// Kills the member. If it has not started, it counts as failed with `cause`.
    fn end(&mut self, cause: String) {
        match &self.state {
            MemberState::Waiting(_) => {
                self.state = MemberState::Ended(Some(MemberExit::failed(cause)))
            }
            MemberState::MemberProcess(member) => member.child.kill(),
            MemberState::Ended(_) => {}
        }
    }
}
