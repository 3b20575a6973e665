//! The error type of compilation and of reading code objects.

use std::fmt::{self, Display};

use crate::target::Bank;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error, with the function in which it occurred.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<(ErrorKind, Option<String>)>);

/// The category of an [`Error`], with its data.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Text that does not parse. The message starts with the file and the line.
    #[error("{0}")]
    Syntax(String),
    /// An invalid input or option.
    #[error("{0}")]
    Invalid(String),
    /// A valid construct that gcnc cannot compile.
    #[error("unsupported: {0}")]
    Unsupported(String),
    /// A register limit under which the function cannot be allocated.
    #[error("a limit of {limit} {}s cannot be kept; the smallest that works is {smallest}{remark}", .bank.name())]
    #[non_exhaustive]
    ImpossibleLimit {
        /// The bank that the limit applies to. [`Bank::Vgpr`] covers the AGPRs too.
        bank: Bank,
        /// The bound on `.sgpr_count` or `.vgpr_count`.
        limit: u32,
        /// The smallest such bound under which the function compiles.
        smallest: u32,
        /// The end of the message: what else must change, or the equivalent attribute value.
        remark: String,
    },
    /// A bug in gcnc, detected before it could produce wrong code.
    #[error("internal error: {0}")]
    Internal(String),
}

impl Error {
    /// The category of the error.
    pub fn kind(&self) -> &ErrorKind {
        &self.0.0
    }

    /// The function that was being compiled, if any.
    pub fn function(&self) -> Option<&str> {
        self.0.1.as_deref()
    }

    pub(crate) fn invalid(message: impl Display) -> Error {
        ErrorKind::Invalid(message.to_string()).into()
    }

    pub(crate) fn unsupported(construct: impl Display) -> Error {
        ErrorKind::Unsupported(construct.to_string()).into()
    }

    pub(crate) fn unsupported_inline_asm(message: impl Display) -> Error {
        Error::unsupported(format_args!("inline assembly: {message}"))
    }

    pub(crate) fn internal(message: impl Display) -> Error {
        ErrorKind::Internal(message.to_string()).into()
    }

    /// The error of a pass for which the limit on `bank` is too low. The driver computes `limit` and `smallest`.
    pub(crate) fn limit_too_low(bank: Bank) -> Error {
        ErrorKind::ImpossibleLimit { bank, limit: 0, smallest: 0, remark: String::new() }.into()
    }

    pub(crate) fn get_exceeded_bank(&self) -> Option<Bank> {
        match *self.kind() {
            ErrorKind::ImpossibleLimit { bank, .. } => Some(bank),
            _ => None,
        }
    }

    /// Sets the function to `name`, unless the error already has one.
    pub(crate) fn with_function(mut self, name: &str) -> Error {
        self.0.1.get_or_insert_with(|| name.to_owned());
        self
    }
}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Error {
        Error(Box::new((kind, None)))
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = self.function() {
            write!(f, "in function '{}': ", name.escape_debug())?;
        }
        self.kind().fmt(f)
    }
}

impl std::error::Error for Error {}
