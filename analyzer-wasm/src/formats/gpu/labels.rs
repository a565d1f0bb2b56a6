//! The roles that a category and a name tell, in any format.

use hashbrown::HashMap;

use super::CallKind;
use super::collectives::Named;
use crate::model::noise::is_sampled_category;
use crate::model::{LabelId, Role, Step, Trace};

/// What PyTorch's profiler repeats of the host's annotations on a GPU's tracks.
const ECHO: &str = "gpu_user_annotation";
/// How PyTorch's profiler names each step of its schedule, before the step's number.
pub const STEP_PREFIX: &str = "ProfilerStep#";
/// In lower case, without `rocm_`.
const MARKER_CATEGORIES: [&str; 8] =
    ["user_annotation", "nvtx", "user", "roctx", "marker_api", "marker_core_api", "marker_core_range_api", "roctx_api"];

/// The labels whose slices get a row of their own.
#[derive(Default)]
pub struct Rows {
    pub steps: HashMap<LabelId, i64>,
    pub collectives: HashMap<LabelId, Named>,
}

pub fn assign_roles(trace: &mut Trace) -> Rows {
    let mut rows = Rows::default();
    let mut role_of_category = HashMap::new();
    for (index, label) in trace.labels.all().iter().enumerate() {
        let id = LabelId(index as u32);
        let [category, name] = label.texts(&trace.strings);
        let by_category = *role_of_category.entry(label.category).or_insert_with(|| role_by_category(category));
        if category == ECHO {
            trace.label_roles.echoes.push(id);
        } else if by_category == Some(Role::Sample) {
            trace.label_roles.set(id, Role::Sample);
        } else if let Some(number) = name.strip_prefix(STEP_PREFIX).and_then(|number| number.parse().ok()) {
            rows.steps.insert(id, number);
        } else if let Some(collective) = Named::of_call(category, name) {
            rows.collectives.insert(id, collective);
        } else if let Some(role) = role_by_name(name).or(by_category) {
            trace.label_roles.set(id, role);
        }
    }
    trace.label_roles.echoes.sort();
    rows
}

fn role_by_category(category: &str) -> Option<Role> {
    let category = category.to_ascii_lowercase();
    if is_sampled_category(&category) {
        return Some(Role::Sample);
    }
    MARKER_CATEGORIES.contains(&category.trim_start_matches("rocm_")).then_some(Role::Marker)
}

fn role_by_name(name: &str) -> Option<Role> {
    // The outermost ranges of JAX's compiler, and each of `torch.compile`'s.
    if name.starts_with("backend_compile") || name.ends_with("(dynamo_timed)") {
        return Some(Role::Compilation);
    }
    matches!(CallKind::of(name)?, CallKind::DeviceSync | CallKind::Sync).then_some(Role::Sync)
}

/// Adds to the steps that the decoder found by their arguments.
pub fn add_steps(trace: &mut Trace, numbers: &HashMap<LabelId, i64>) {
    if !numbers.is_empty() {
        let step = |slice| Some(Step { slice, number: *numbers.get(&trace.slices.label(slice))? });
        trace.steps.extend(trace.slices.ids().filter_map(step));
    }
    trace.steps.sort_by_key(|step| step.slice);
    trace.steps.dedup_by_key(|step| step.slice);
}
