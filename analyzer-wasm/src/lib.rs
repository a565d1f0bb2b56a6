//! tracevet's engine: decodes profiler output into one model and checks it.
//!
//! The same source is built natively and for a Web Worker, so it uses no processes, paths or DOM.

pub mod catalogue;
pub mod checker;
pub mod diagnosis;
pub mod diff;
pub mod expect;
pub mod formats;
pub mod health;
pub mod learn;
pub mod log_search;
pub mod model;
mod outline;
mod profiler_log;
mod reconcile;
pub mod report;
pub mod rules;
pub mod run_checks;
pub mod settings;
pub mod sql;
pub mod text;
pub mod verdict;
