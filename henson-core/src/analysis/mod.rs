//! What statements do: their effects, the memory that they use, and whether a loop's items depend
//! on each other. The rewriter and the scheduler both ask these questions, and nothing here changes
//! the plan.

mod access;
mod bounds;
mod branches;
mod carried;
mod effects;
mod items;
mod needs;
mod polynomial;
mod prover;
mod sharing;
mod violation;

pub use access::{Access, Accesses, Analysis, Dependence, Extent, Resource, conflicts, reads};
pub use branches::branches_on_rank;
pub use carried::StageAccesses;
pub use effects::{EffectSummary, Effects, Runner};
pub use items::{ItemDependences, Obstacle};
pub use needs::{Need, needs};
pub use prover::Definitions;
pub use sharing::{Sharing, sharing};
pub use violation::Violation;
