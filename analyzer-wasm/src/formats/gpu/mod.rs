//! What decoders share to fill the model's roles, GPU work and collectives.
//!
//! A decoder hands its calls and its devices' work to a [`Linker`], and calls [`conclude`] when its
//! trace has all its slices. Writers that share a vocabulary, whatever their formats, have a module here.

mod calls;
mod captures;
mod collectives;
mod errors;
mod flow_keys;
mod joined;
pub mod kineto;
mod labels;
mod ledger;
mod linker;
mod orphans;
mod per_label;
pub mod rocm;
mod scope;
pub mod xla;

pub use calls::CallKind;
pub use collectives::Described;
pub use flow_keys::FlowKeys;
pub use joined::Joined;
pub use labels::STEP_PREFIX;
pub use ledger::{Ledger, Placement};
pub use linker::{Keys, Linker, Work};
pub use per_label::PerLabel;

use crate::model::Trace;

/// Gives slices the roles that their names tell. `described` is what the writer says of its collectives.
pub fn conclude(trace: &mut Trace, described: Vec<Described>) {
    let named = labels::assign_roles(trace);
    labels::add_steps(trace, &named.steps);
    collectives::find(trace, &named.collectives, described);
}
