//! PyTorch's operations that show by themselves that they ran on a GPU, and yet have no launch.

use super::unread_part;
use crate::formats::gpu::PerLabel;
use crate::model::verdict::{Evidence, Violations};
use crate::model::{Ns, Role, SliceId, Trace, Writer};

/// What each of [`PRODUCTS`] calls on the CPU, unless its matrices are empty.
const CPU_SIGN: &str = "aten::resolve_conj";
/// It often takes less than this, and scripts that shrink a trace drop what is short.
const CPU_SIGN_LENGTH: Ns = Ns::from_micros(2);
const PRODUCTS: [&str; 2] = ["aten::mm", "aten::addmm"];
/// These exist only for GPUs. They call other operations, so only a trace with no call at all tells of their launches.
const GPU_LIBRARIES: [&str; 6] = [
    "aten::cudnn_convolution",
    "aten::miopen_convolution",
    "aten::_cudnn_rnn",
    "aten::_flash_attention_forward",
    "aten::_efficient_attention_forward",
    "aten::_cudnn_attention_forward",
];
const MEMORY_EVENT: &str = "[memory]";

/// In the order of their ids.
pub fn without_launch(trace: &Trace) -> Vec<SliceId> {
    if trace.recording.writer != Some(Writer::Kineto)
        || trace.recording.devices.is_empty()
        || unread_part(trace).is_some()
    {
        return Vec::new();
    }
    let (mut is_product, mut is_library) = (PerLabel::default(), PerLabel::default());
    let ran_on_a_gpu = |&slice: &SliceId| {
        is_product.get(trace, slice, |_, name| PRODUCTS.contains(&name)) && calls_nothing(trace, slice)
            || !trace.gpu.has_events() && is_library.get(trace, slice, |_, name| GPU_LIBRARIES.contains(&name))
    };
    trace.slices.ids().filter(ran_on_a_gpu).filter(|&slice| !may_be_pretended(trace, slice)).collect()
}

pub fn violations(trace: &Trace, operations: &[SliceId], fault: &str) -> Violations {
    Violations::of(operations, |&slice| {
        Evidence::slice(trace, slice, format!("`{}` {fault}", trace.slice_name(slice).unwrap_or_default()))
    })
}

/// Whether no product ran on the CPU, in a trace that would show one.
pub fn lacks_cpu_products(trace: &Trace) -> bool {
    let is_short_operation = |slice| {
        trace.slices.duration(slice).is_some_and(|length| length < CPU_SIGN_LENGTH)
            && trace.slice_name(slice).is_some_and(|name| name.starts_with("aten::"))
    };
    trace.strings.find(CPU_SIGN).is_none() && trace.slices.ids().any(is_short_operation)
}

pub fn quickest_launching_product(trace: &Trace) -> Option<Ns> {
    let callers = trace.gpu.launches.iter().filter_map(|launch| trace.slices.parent(launch.slice));
    let products = callers.filter(|&caller| trace.slice_name(caller).is_some_and(|name| PRODUCTS.contains(&name)));
    products.filter_map(|product| trace.slices.duration(product)).min()
}

fn calls_nothing(trace: &Trace, slice: SliceId) -> bool {
    let later = (slice.0 + 1..trace.slices.len() as u32).map(SliceId);
    let mut inner = later.take_while(|&other| trace.slices.depth(other) > trace.slices.depth(slice));
    inner.all(|other| trace.slice_name(other) == Some(MEMORY_EVENT))
}

/// Compilers and modes such as `PythonDispatchMode` run operations on tensors that hold no data.
fn may_be_pretended(trace: &Trace, slice: SliceId) -> bool {
    trace.callers(slice).any(|caller| {
        trace.has_role(caller, Role::Compilation)
            || trace.slice_name(caller).is_some_and(|name| name.starts_with("Python"))
    })
}
