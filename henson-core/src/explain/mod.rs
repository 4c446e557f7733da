//! Puts the schedule into words: the listing that `henson explain` prints, the reasons in it, and
//! the errors that scheduling finds.

mod errors;
mod listing;
mod reasons;
mod text;

pub use errors::scheduling_errors;
pub use listing::explain;
pub use reasons::Wording;
