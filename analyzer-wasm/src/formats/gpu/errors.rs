//! Launches that returned an error, as the calls after them show. Most formats do not record what a call returned.

use hashbrown::HashSet;

use crate::model::gpu::{Fate, Launch, LaunchKind};
use crate::model::{SliceId, Trace};

/// A program asks for an error's text after a launch that failed. Some operations ask after good ones too.
pub fn excuse(trace: &Trace, launches: &mut [Launch]) {
    let is_asked_about = |launch: &Launch, fate| launch.fate == fate && precedes_error_text(trace, launch.slice);
    let has_good_kernel =
        || launches.iter().any(|launch| launch.fate == Fate::Ran && launch.kind == LaunchKind::Kernel);
    if !launches.iter().any(|launch| is_asked_about(launch, Fate::NoWork)) || !has_good_kernel() {
        return;
    }
    let caller = |launch: &Launch| trace.slices.parent(launch.slice).map(|parent| trace.slices.label(parent));
    let always_ask: HashSet<_> =
        launches.iter().filter(|launch| is_asked_about(launch, Fate::Ran)).map(caller).collect();
    for launch in launches {
        if is_asked_about(launch, Fate::NoWork) && !always_ask.contains(&caller(launch)) {
            launch.fate = Fate::Failed;
        }
    }
}

fn precedes_error_text(trace: &Trace, launch: SliceId) -> bool {
    let later = (launch.0 + 1..trace.track(trace.slices.track(launch)).rows.end).map(SliceId);
    let mut names = later.map(|slice| trace.slice_name(slice).unwrap_or_default());
    let next = names.find(|name| !name.ends_with("LastError"));
    next.is_some_and(|name| name.ends_with("GetErrorString") || name.ends_with("GetErrorName"))
}
