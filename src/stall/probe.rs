//! What a rank that waits for a step sends to the one that it waits for.

#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub(super) struct Probe {
    /// Which wait of which rank started it.
    pub wait: u64,
    pub origin: u64,
    /// What the rank that sent it waits for.
    pub channel: u64,
    pub step: u64,
    /// Whether that rank has asked for the communicator with the receiver's group.
    pub has_asked: u64,
    /// Each wait on its way so far, in words.
    pub trail: [u8; 400],
}

impl Default for Probe {
    fn default() -> Self {
        Self { wait: 0, origin: 0, channel: 0, step: 0, has_asked: 0, trail: [0; _] }
    }
}

impl Probe {
    pub fn trail(&self) -> &[u8] {
        self.trail.split(|byte| *byte == 0).next().unwrap_or_default()
    }
}
