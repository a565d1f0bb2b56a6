//! Launches that returned an error, as the calls after them show. Most formats do not record what a call returned.

use crate::model::gpu::{Fate, Launch, LaunchKind};
use crate::model::{SliceId, Trace};

/// A program asks for an error's text after a launch that failed, unless it does so after good ones too.
pub fn excuse(trace: &Trace, launches: &mut [Launch]) {
    let has_failed = |launch: &Launch| launch.fate == Fate::NoWork && precedes_error_text(trace, launch.slice);
    let mut good =
        launches.iter().filter(|launch| launch.fate == Fate::Ran && launch.kind == LaunchKind::Kernel).peekable();
    if launches.iter().any(has_failed) && good.peek().is_some() && !good.any(|it| precedes_error_text(trace, it.slice))
    {
        launches.iter_mut().filter(|launch| has_failed(launch)).for_each(|launch| launch.fate = Fate::Failed);
    }
}

fn precedes_error_text(trace: &Trace, launch: SliceId) -> bool {
    let later = (launch.0 + 1..trace.track(trace.slices.track(launch)).rows.end).map(SliceId);
    let mut names = later.map(|slice| trace.slice_name(slice).unwrap_or_default());
    let next = names.find(|name| !name.ends_with("LastError"));
    next.is_some_and(|name| name.ends_with("GetErrorString") || name.ends_with("GetErrorName"))
}
