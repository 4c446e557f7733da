//! What a failed statement hands to `retry`, `choice` or the final report.

use std::fmt;

/// The result of a statement.
pub type Outcome<T = ()> = Result<T, Failure>;

/// Why a statement failed. It is one pointer wide, so that success stays cheap to return.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure(Box<Detail>);

#[derive(Clone, Debug, PartialEq)]
struct Detail {
    message: String,
    line: Option<u32>,
    is_catchable: bool,
}

impl Failure {
    /// Makes a failure with this message and no line yet.
    #[cold]
    pub fn new(message: impl fmt::Display) -> Self {
        Self(Box::new(Detail { message: message.to_string(), line: None, is_catchable: false }))
    }

    /// The line of the workflow that failed.
    pub fn line(&self) -> Option<u32> {
        self.0.line
    }

    #[cold]
    pub(crate) fn on_line(mut self, line: u32) -> Self {
        self.0.line.get_or_insert(line);
        self
    }

    /// Marks the failure of a reduction that has a `choice` around it.
    #[cold]
    pub fn catchable(mut self) -> Self {
        self.0.is_catchable = true;
        self
    }

    /// Whether [`Self::catchable`] has marked it. If such a failure is seen outside its `choice`,
    /// it comes from a reduction whose operand was deferred.
    pub(crate) fn is_catchable(&self) -> bool {
        self.0.is_catchable
    }

    /// Adds `note` after the message.
    #[cold]
    pub(crate) fn noting(mut self, note: &str) -> Self {
        self.0.message = format!("{}; {note}", self.0.message);
        self
    }

    /// Puts `subject`, such as the step that failed, before the message.
    #[cold]
    pub(crate) fn within(mut self, subject: fmt::Arguments) -> Self {
        self.0.message = format!("{subject}: {}", self.0.message);
        self
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

/// The outcome of a `fail`.
#[inline]
pub fn fail(message: fmt::Arguments) -> Outcome {
    Err(Failure::new(message))
}

/// Ties a failure to a line of the workflow.
pub trait At {
    /// Records `line`, unless a statement further in has recorded its own.
    #[must_use]
    fn at(self, line: u32) -> Self;
}

impl<T> At for Outcome<T> {
    #[inline(always)]
    fn at(self, line: u32) -> Self {
        self.map_err(|failure| failure.on_line(line))
    }
}

/// Returns a formatted [`Failure`].
macro_rules! bail {
    ($($format:tt)*) => { return Err($crate::diagnostics::failure::Failure::new(format_args!($($format)*))) };
}
pub(crate) use bail;
