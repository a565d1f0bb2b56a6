//! Line drawings on a 16-pixel grid.

use yew::prelude::*;

use crate::logic::results::Mark;

pub const ARROW: &str = "M3 8h10M9 4l4 4-4 4";
pub const BACK: &str = "M10 3.5 5.5 8l4.5 4.5";
pub const FORWARD: &str = "M6 3.5 10.5 8 6 12.5";
pub const DOWN: &str = "M3.5 6 8 10.5 12.5 6";
pub const COPY: &str = "M5.5 5.5h8v8h-8zM10.5 5.5v-3h-8v8h3";
pub const DONE: &str = "M3 8.5 6.5 12 13 4.5";
pub const DOWNLOAD: &str = "M8 2.5v8M4.5 7.5 8 11l3.5-3.5M3 13.5h10";
pub const FOLDER: &str = "M2 12.5v-9h4l1.5 2H14v7z";
pub const LEAVE: &str = "M9 3h4v4M13 3 7.5 8.5M11.5 10v3H3V4.5h3";
pub const SEARCH: &str = "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.5 10.5 14 14";
pub const PLUS: &str = "M8 3.5v9M3.5 8h9";
pub const MINUS: &str = "M3.5 8h9";
pub const CLOSE: &str = "M4 4l8 8M12 4l-8 8";
pub const PULSE: &str = "M1.5 8h2.5l2.3 4.5L10 3l1.7 5h2.8";

const MOON: &str = "M13.5 9.5A6 6 0 1 1 6.5 2.5a5 5 0 0 0 7 7z";
const SUN: &str = "M8 5.2a2.8 2.8 0 1 0 0 5.6 2.8 2.8 0 0 0 0-5.6zM8 1.2v1.4M8 13.4v1.4M1.2 8h1.4M13.4 8h1.4\
                   M3.2 3.2l1 1M11.8 11.8l1 1M3.2 12.8l1-1M11.8 4.2l1-1";
const RING: &str = "M8 1.5a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13z";
const SQUARE: &str =
    "M4 1.5h8a2.5 2.5 0 0 1 2.5 2.5v8a2.5 2.5 0 0 1-2.5 2.5H4A2.5 2.5 0 0 1 1.5 12V4A2.5 2.5 0 0 1 4 1.5z";
const TRIANGLE: &str = "M8 1.8 15 14H1z";
const SHIELD: &str = "M8 1.5 13.5 3.5v4.5c0 3-2.5 5.5-5.5 6.5C5 13.5 2.5 11 2.5 8V3.5z";
const CROSS: &str = "M5.5 5.5l5 5M10.5 5.5l-5 5";

pub fn icon(path: &'static str) -> Html {
    html! { <svg class="icon" viewBox="0 0 16 16" aria-hidden="true"><path d={path} /></svg> }
}

/// The theme that is not in use. The stylesheet hides the other.
pub fn other_theme() -> Html {
    html! {
        <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
            <path class="moon" d={MOON} /><path class="sun" d={SUN} />
        </svg>
    }
}

pub fn mark(mark: Mark) -> Html {
    let (frame, class, sign) = match mark {
        Mark::Fail => (SQUARE, "solid", CROSS),
        Mark::Broken => (SQUARE, "solid", "M8 4.5v4M8 11.3v.1"),
        Mark::Quarantined => (SQUARE, "", CROSS),
        Mark::Flaky => (RING, "", "M4.5 9c1-3 2.5-3 3.5-1s2.5 2 3.5-1"),
        Mark::Waived => (SHIELD, "", "M5.8 7.5h4.4"),
        Mark::Warn => (TRIANGLE, "", "M8 6.3v3M8 11.7v.1"),
        Mark::Unchecked => (RING, "dashed", "M6.3 6.3c.3-1.9 3.5-1.7 3.4.2C9.6 7.7 8 7.7 8 9M8 11.2v.1"),
        Mark::Skip => (RING, "dashed", "M5.5 8h5"),
        Mark::Pass => (RING, "", "M5.2 8.2 7.2 10.2l3.6-4.2"),
    };
    html! {
        <svg class={classes!("icon", "mark", mark.tone(), class)} viewBox="0 0 16 16" role="img"
            aria-label={mark.word()}>
            <path d={frame} /><path d={sign} />
        </svg>
    }
}

/// The mark with its word, which a screen reader then says once.
pub fn worded(kind: Mark) -> Html {
    html! { <><span class="icon" aria-hidden="true">{ mark(kind) }</span><span>{ kind.word() }</span></> }
}
