//! The crate as the runner and the viewer use it.

#![expect(clippy::unwrap_used, reason = "a test's helpers may panic as the test may")]

mod damage;
mod limits;
mod output;
mod secrets;
mod support;
mod wrappings;
