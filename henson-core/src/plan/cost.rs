//! The cost matrix.

/// A row of the cost matrix.
#[derive(Debug)]
pub struct Machine {
    pub name: String,
    pub hosts: Vec<String>,
}

/// Milliseconds on each machine and then on other hosts, infinite for "never". Empty without a `cost`.
pub type Costs = Vec<f64>;
