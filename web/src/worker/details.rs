//! All that is known about one slice: its neighbours, its GPU work, and its part in a collective.

use tracevet_analyzer::model::gpu::{Fate, GpuOp, Launch, Source};
use tracevet_analyzer::model::{ArgValue, Ns, SliceId, Trace};

use super::arrivals::Arrivals;
use super::board::Board;
use super::timeline::Timeline;
use crate::protocol::{GpuDetail, Picked, SliceDetail, Window};

const LINKS_LISTED: usize = 50;
/// A launch that lost its kernels is shown with this many launches on either side, to see where kernels stop.
const LAUNCHES_AROUND: usize = 2;

pub fn describe(board: &Board, timeline: &Timeline, id: SliceId, has_quick_arguments: bool) -> SliceDetail {
    let (trace, spot) = (timeline.trace(), timeline.spot(id));
    let (slices, end) = (&trace.slices, timeline.end(id));
    let later = (id.0 + 1..trace.track(slices.track(id)).rows.end).map(SliceId);
    let inside = later.take_while(|&other| slices.start(other) <= end);
    let children = inside.filter(|&other| slices.parent(other) == Some(id));
    let in_children = children.clone().filter_map(|child| slices.duration(child)).sum();
    let lane = timeline.lane(spot.row).map_or(&[][..], |lane| &lane.ids);
    let position = lane.partition_point(|&other| other < id);

    // A flow from a launch to its work is told as GPU work already.
    let flows = trace.flows.iter().filter(|flow| flow.from == id || flow.to == id);
    let flows = flows.filter(|flow| trace.gpu.op(flow.to).and_then(GpuOp::launch) != Some(flow.from));
    let picked = |others: &mut dyn Iterator<Item = SliceId>| -> Vec<Picked> {
        others.take(LINKS_LISTED).map(|other| timeline.picked(other)).collect()
    };
    let Arrivals { arrivals, clocks_differ } = Arrivals::at(board, timeline, id);
    let context = arrivals.iter().map(|arrival| arrival.slice.spot.window).chain(around_loss(timeline, id));
    SliceDetail {
        spot,
        context: context.fold(spot.window, Window::union),
        name: timeline.label(id),
        whole_name: timeline.name(id).to_owned(),
        category: trace.slice_category(id).map(str::to_owned),
        track: trace.track_title(slices.track(id)),
        start: slices.start(id),
        duration: slices.duration(id),
        self_time: slices.duration(id).map(|whole| (whole - in_children).max(Ns::ZERO)),
        depth: slices.depth(id),
        offset: slices.origin(id),
        parent: slices.parent(id).map(|parent| timeline.picked(parent)),
        first_child: children.clone().next().map(|child| timeline.reference(child)),
        previous: position.checked_sub(1).map(|before| timeline.reference(lane[before])),
        next: lane.get(position + 1).map(|&next| timeline.reference(next)),
        flows_in: picked(&mut flows.clone().filter(|flow| flow.to == id).map(|flow| flow.from)),
        flows_out: picked(&mut flows.filter(|flow| flow.from == id).map(|flow| flow.to)),
        gpu: match (trace.gpu.op(id), trace.gpu.launch(id)) {
            (Some(op), _) => of_op(timeline, op),
            (None, Some(launch)) => of_launch(timeline, launch),
            (None, None) => GpuDetail::default(),
        },
        arrivals,
        clocks_differ,
        files_read: board.timelines().count(),
        has_quick_arguments,
    }
}

fn of_op(timeline: &Timeline, op: &GpuOp) -> GpuDetail {
    let trace = timeline.trace();
    let order = |op: &GpuOp| (trace.slices.start(op.slice), op.slice);
    let earlier = trace.gpu.ops.iter().filter(|other| other.queue == op.queue && order(other) < order(op));
    let since = |time: Ns| (trace.slices.start(op.slice) - time).max(Ns::ZERO);
    let remark = match op.source {
        Source::Launch(_) => None,
        Source::BeforeWindow => Some("It was launched before the recording began."),
        Source::NotTraced | Source::PerhapsNotTraced => Some("The profiler did not record its launch."),
        Source::Lost => Some("Its launch is missing from the trace."),
    };
    GpuDetail {
        launch: op.launch().map(|launch| timeline.picked(launch)),
        operation: op.launch().and_then(|launch| trace.operation_of(launch)).map(|id| timeline.picked(id)),
        queued: op.launch().map(|launch| since(timeline.end(launch))),
        idle_before: earlier.map(|other| timeline.end(other.slice)).max().map(since),
        remark: remark.map(str::to_owned),
        ..GpuDetail::default()
    }
}

fn of_launch(timeline: &Timeline, launch: &Launch) -> GpuDetail {
    let mut work: Vec<_> = timeline.trace().gpu.ops_of(launch.slice).map(|op| op.slice).collect();
    work.sort_by_key(|&id| timeline.trace().slices.start(id));
    let remark = match launch.fate {
        Fate::Ran => None,
        Fate::Captured => Some("It went into a graph that was being captured, so it ran nothing."),
        Fate::Failed => Some("It returned an error, so it ran nothing."),
        Fate::NoWork => Some("The trace holds no GPU work for this call."),
        Fate::Unknown => Some("The profiler does not link calls of this kind to their GPU work."),
    };
    GpuDetail {
        launched_count: work.len(),
        launched: work.into_iter().take(LINKS_LISTED).map(|id| timeline.picked(id)).collect(),
        remark: remark.map(str::to_owned),
        ..GpuDetail::default()
    }
}

fn around_loss(timeline: &Timeline, id: SliceId) -> Option<Window> {
    let (slices, launches) = (&timeline.trace().slices, &timeline.trace().gpu.launches);
    let at =
        launches.binary_search_by_key(&id, |launch| launch.slice).ok().filter(|&at| launches[at].lacks_kernels())?;
    let near = launches.iter().take(at + LAUNCHES_AROUND + 1).skip(at.saturating_sub(LAUNCHES_AROUND));
    let on_track = near.filter(|other| slices.track(other.slice) == slices.track(id));
    on_track.map(|other| timeline.window(other.slice)).reduce(Window::union)
}

pub fn arguments(trace: &Trace, id: SliceId) -> Vec<(String, String)> {
    let strings = &trace.strings;
    let shown = |value| match value {
        ArgValue::Int(number) => number.to_string(),
        ArgValue::Uint(number) => number.to_string(),
        ArgValue::Pointer(address) => format!("{address:#x}"),
        ArgValue::Bool(flag) => flag.to_string(),
        ArgValue::Real(number) => number.to_string(),
        ArgValue::Text(text) => strings.get(text).to_owned(),
        ArgValue::Null => "null".to_owned(),
    };
    trace.args.of(id).map(|(key, value)| (strings.get(key).to_owned(), shown(value))).collect()
}
