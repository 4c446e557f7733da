//! What a rank that waits for a step or an agreement sends to the one that it waits for.

#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub(super) struct Probe {
    /// The number of the wait that started the probe, and the rank of that wait.
    pub wait: u64,
    pub origin: u64,
    /// The channel and the step that the latest sender waits for.
    pub channel: u64,
    pub step: u64,
    /// Whether that rank has asked for the communicator with the receiver's group.
    pub has_asked: u64,
    /// Describes each wait that the probe has passed, as text that is padded with zeros.
    pub description: [u8; 400],
}

impl Default for Probe {
    fn default() -> Self {
        Self { wait: 0, origin: 0, channel: 0, step: 0, has_asked: 0, description: [0; _] }
    }
}

impl Probe {
    pub fn description(&self) -> &[u8] {
        self.description.split(|byte| *byte == 0).next().unwrap_or_default()
    }
}
