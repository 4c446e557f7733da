//! An isolated item of several ranks, which the job's launcher makes into a job of its own. An
//! installed program runs in the same way, with its processes in the place of members.
//!
//! 1. The item's rank 0 starts the launcher, which starts a placeholder for each rank.
//! 2. Each rank forks a member when its placeholder connects.
//! 3. Each rank tells rank 0 how its member has ended. If one has ended without a report, rank 0
//!    has the others killed.
//! 4. Rank 0 tells every rank how the item has ended.

use super::assignment::Assignment;
use super::launcher_process::LauncherProcess;
use super::member_process::{MemberExit, MemberProcess};
use crate::comm::link::Link;
use crate::comm::meeting::all_gather;
use crate::comm::packet::{Packet, SentPacket};
use crate::comm::{self, Backoff};
use crate::diagnostics::failure::{Failure, Outcome};
use crate::diagnostics::status::{self, TERMINATING};
use crate::launcher::nested::{self, Host, Launcher};
use crate::launcher::placeholder::{Handoff, Listener};
use crate::process::socket;
use crate::system::host;
use crate::value::{Encode, Reader, Writer};
use std::hash::{BuildHasher, RandomState};
use std::os::fd::{AsRawFd, RawFd};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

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

/// One process of the job, as the rank that has started it sees it.
pub(in crate::farm) trait Supervised {
    /// The descriptors to poll. [`Self::advance`] is then told which are ready.
    fn descriptors(&self) -> [RawFd; 3];

    /// Reads what has arrived, and says how the process has ended once it has.
    fn advance(&mut self, ready: &[bool]) -> Option<MemberExit>;

    fn kill(&self);
}

impl Supervised for MemberProcess {
    fn descriptors(&self) -> [RawFd; 3] {
        Self::descriptors(self)
    }

    fn advance(&mut self, ready: &[bool]) -> Option<MemberExit> {
        Self::advance(self, ready)
    }

    fn kill(&self) {
        self.child.kill();
    }
}

/// Starts this rank's process, with what its placeholder has handed over and its rank in the new job.
type Starter<'a, P> = &'a dyn Fn(&Handoff, usize) -> Outcome<P>;

/// When rank 0 has the processes killed.
#[derive(Clone, Copy)]
pub(in crate::farm) struct Limits<'a> {
    /// How long they may go on after one has failed.
    pub patience: Duration,
    /// It gives a cause once they are to end.
    pub cancellation: &'a dyn Fn() -> Option<String>,
}

/// Where the team's ranks are.
pub(in crate::farm) struct Placement {
    pub hosts: Vec<Host>,
    /// The first rank on each of them.
    first_ranks: Vec<usize>,
    /// The number that a launcher gives to this rank's process, as it counts host by host.
    number: usize,
}

impl Placement {
    /// Names the hosts as `launcher` does. Collective over the team.
    pub fn find(launcher: Option<&Launcher>) -> Self {
        let name = launcher.map_or_else(host::name, |known| known.name_of_host(host::name()));
        let names = all_gather(&name);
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
        let before: usize = hosts.iter().take_while(|host| host.0 != name).map(|host| host.1).sum();
        let earlier = &names[..status::rank() as usize];
        let number = before + earlier.iter().filter(|other| **other == name).count();
        Self { hosts, first_ranks, number }
    }
}

/// Runs the item's members. Collective over the item's ranks.
pub(super) fn run_members(assignment: &Assignment, is_cancelled: &dyn Fn() -> bool) -> MemberExit {
    let Some(launcher) = nested::launcher() else {
        return MemberExit::failed(
            "an item of several ranks gets its processes from srun, or from MPICH's or Open MPI's \
             mpiexec, and none of them has started this job; `isolate = false` on the fan runs it in \
             the job's own processes"
                .into(),
        );
    };
    let cancellation = &|| is_cancelled().then(|| "an earlier item has failed".into());
    run(launcher, Limits { patience: Duration::ZERO, cancellation }, &|handoff, _| {
        let socket = handoff.socket.as_ref().map(AsRawFd::as_raw_fd);
        MemberProcess::start(assignment, &handoff.variables, socket).map_err(cannot_start)
    })
}

fn cannot_start(error: std::io::Error) -> Failure {
    Failure::new(format_args!("cannot start its process: {error}"))
}

/// Has `launcher` make one job of a process on each rank. Collective over the team.
pub(in crate::farm) fn run<P: Supervised>(
    launcher: &Launcher,
    limits: Limits,
    start: Starter<P>,
) -> MemberExit {
    let Placement { hosts, first_ranks, number } = Placement::find(Some(launcher));
    let own = status::rank() as usize;
    let launch = format!("{:x}", all_gather(&RandomState::new().hash_one(own))[0]);
    let listener = Listener::new(&launch, number);
    let errors = all_gather(&listener.as_ref().err().map(ToString::to_string));
    let (Ok(listener), None) = (listener, errors.iter().flatten().next()) else {
        let error = errors.into_iter().flatten().next().unwrap_or_default();
        return MemberExit::failed(format!("cannot wait for its launcher: {error}"));
    };
    let state = MemberState::Waiting(listener);
    let supervisor = Supervisor {
        start,
        number,
        launcher,
        state,
        handoff: None,
        daemon: None,
        backoff: Backoff::new(),
    };
    if own == 0 {
        supervisor.lead(&hosts, &first_ranks, &launch, limits)
    } else {
        supervisor.follow()
    }
}

/// Supervises one rank's member, and any daemon of the launcher that the rank runs.
struct Supervisor<'a, P> {
    start: Starter<'a, P>,
    number: usize,
    launcher: &'a Launcher,
    state: MemberState<P>,
    /// This is declared before `daemon` so that it is dropped first: the daemon ends only after its
    /// placeholders.
    handoff: Option<Handoff>,
    daemon: Option<LauncherProcess>,
    backoff: Backoff,
}

enum MemberState<P> {
    Waiting(Listener),
    Running(Box<P>),
    /// Holds how the member has ended, until [`Supervisor::advance`] has returned that.
    Ended(Option<MemberExit>),
}

impl<P: Supervised> Supervisor<'_, P> {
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
        limits: Limits,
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
        let mut failed_at = None;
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
                if launch.has_ended() {
                    let (code, error) = outcome.err().unwrap_or((None, "it has ended".into()));
                    // A program's `MPI_Abort` ends its launcher, with the program's code.
                    launcher_error = Some(match self.handoff {
                        Some(_) => {
                            let cause = format!("its launcher has ended the job: {error}");
                            MemberExit { code, ..MemberExit::failed(cause) }
                        }
                        None => MemberExit::failed(cannot(error)),
                    });
                }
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
                    first_crash =
                        Some(MemberExit { report: None, cause, code: exit.code, attempt, tail });
                }
                exits[rank] = Some(exit);
                self.backoff = Backoff::new();
            }
            let cancellation = first_crash.is_none().then(limits.cancellation).flatten();
            let is_due = cancellation.is_some()
                || first_crash.is_some()
                    && failed_at.get_or_insert_with(Instant::now).elapsed() >= limits.patience;
            // After SIGTERM the others may be writing their checkpoints.
            let must_kill = launcher_error.is_some() || (is_due && !TERMINATING.load(Relaxed));
            first_crash = first_crash.or(cancellation.map(MemberExit::failed)).or(launcher_error);
            if must_kill && !std::mem::replace(&mut has_killed, true) {
                send(&ControlMessage::Kill, 1..size);
                self.end("another rank has failed".into());
            }
        }
        let code =
            exits.iter().flatten().filter_map(|exit| exit.code).max_by_key(|code| *code != 0);
        let mut exits = exits.into_iter().flatten();
        let success = || exits.next().map(|exit| MemberExit { code, ..exit });
        let mut exit = first_crash.or_else(success).unwrap_or_default();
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
            MemberState::Running(member) => member.descriptors(),
            MemberState::Ended(_) => [-1; 3],
        };
        let daemon = self.daemon.as_ref().map_or([-1; 2], LauncherProcess::descriptors);
        let all = own.into_iter().chain(daemon).chain(others);
        let ready = socket::wait_for(all, Some(self.backoff.sleep_time()));
        match &mut self.state {
            MemberState::Waiting(listener) if ready[0] => {
                let handoff = listener.accept().map_err(cannot_start);
                if let Err(failure) = handoff
                    .and_then(|handoff| handoff.map_or(Ok(()), |handoff| self.start(handoff)))
                {
                    self.end(failure.to_string());
                }
            }
            MemberState::Running(member) => {
                if let Some(exit) = member.advance(&ready) {
                    self.state = MemberState::Ended(Some(exit));
                    self.backoff = Backoff::new();
                }
            }
            _ => {}
        }
        if let Some(Err((_, error))) =
            self.daemon.as_mut().map(|daemon| daemon.advance(&ready[3..], |_| false))
        {
            self.end(format!("its launcher's daemon has failed: {error}"));
        }
        let exit = if let MemberState::Ended(exit) = &mut self.state { exit.take() } else { None };
        (exit, ready[5..].into())
    }

    fn start(&mut self, handoff: Handoff) -> Outcome {
        self.state = MemberState::Running((self.start)(&handoff, self.number)?.into());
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
            MemberState::Running(member) => member.kill(),
            MemberState::Ended(_) => {}
        }
    }
}
