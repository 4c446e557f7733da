//! What steps and puppets cost on each kind of machine.

/// A class of hosts on which a step or puppet has one cost.
#[derive(Debug)]
pub struct Machine {
    pub name: String,
    pub hosts: Vec<String>,
}

/// A time in milliseconds for each machine, and a last one for all other hosts. Infinity stands for
/// "never". The list is empty for a step or puppet that has no `cost`.
pub type Costs = Vec<f64>;
