//! Names from traces, cut down to what people read and to what stays the same from run to run.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// Parts of PyTorch's kernel names that only wrap the function that tells one kernel from another.
const WRAPPERS: [&str; 14] = [
    "vectorized_elementwise_kernel",
    "unrolled_elementwise_kernel",
    "elementwise_kernel",
    "gpu_kernel_impl",
    "gpu_kernel_impl_nocast",
    "reduce_kernel",
    "ReduceOp",
    "func_wrapper_t",
    "multi_tensor_apply_kernel",
    "TensorListMetadata",
    "AUnaryFunctor",
    "BUnaryFunctor",
    "BinaryFunctor",
    "Kernel2",
];
/// Types and keywords, which stand beside that function.
const TYPES: [&str; 12] =
    ["void", "float", "double", "int", "long", "bool", "char", "unsigned", "true", "false", "BFloat16", "Half"];

/// The number after the last `rank` in `text`: `rank3/trace.json` or `rank-3-4021.pftrace`.
pub fn rank_named_in(text: &str) -> Option<u32> {
    leading_rank(text.to_ascii_lowercase().rsplit_once("rank")?.1)
}

/// The number with which the text after a `rank` begins.
pub fn leading_rank(text: &str) -> Option<u32> {
    let number = text.trim_start_matches(['-', '_', ' ']);
    number.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}

/// A C++ kernel's own name, without its namespaces, template arguments and parameters. Other names stay whole.
pub fn short_name(name: &str) -> String {
    let plain = name.replace("(anonymous namespace)::", "");
    let is_in_path = |character: char| character.is_alphanumeric() || matches!(character, '_' | ':');
    let before_parameters = plain.split('(').next().unwrap_or_default();
    let is_signature = before_parameters.contains(['<', ':']) || plain.len() > before_parameters.trim_end().len();
    if !is_signature || before_parameters.ends_with(' ') {
        return name.to_owned();
    }
    let words = before_parameters.split(|character| !is_in_path(character)).filter_map(|path| path.rsplit("::").next());
    let mut words =
        words.filter(|word| word.starts_with(|first: char| !first.is_ascii_digit()) && !TYPES.contains(word));
    let own = words.clone().find(|word| !WRAPPERS.contains(word)).or_else(|| words.next());
    own.map_or(name, |word| word.strip_suffix("_cuda").unwrap_or(word)).to_owned()
}

/// A Python function's name without its line and folder, which an edit or another checkout changes.
pub fn lasting_name(name: &str) -> Cow<'_, str> {
    // VizTracer writes `solve (/src/app.py:12)`, PyTorch `src/app.py(12): solve`, and JAX `$app.py:12 solve`.
    static PLACE: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?:[^ (]*/)?([^ (/]+\.py)(?::[0-9]+|\([0-9]+\))").ok());
    match name.contains(".py").then(|| PLACE.as_ref()).flatten() {
        Some(place) => place.replace(name, "$1"),
        None => name.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_is_named_by_the_function_that_tells_it_from_others() {
        let cases = [
            (
                "void at::native::vectorized_elementwise_kernel<4, at::native::sqrt_kernel_cuda(B&)::{}>(int)",
                "sqrt_kernel",
            ),
            (
                "void at::native::elementwise_kernel<128, 2, BUnaryFunctor<float, x::MulFunctor<float> > >(int)",
                "MulFunctor",
            ),
            ("void (anonymous namespace)::softmax<float, 8>(float*)", "softmax"),
            ("transpose(int const*, int*) [clone .kd]", "transpose"),
            ("void reduce_kernel<512, 1>(int)", "reduce_kernel"),
            ("Memcpy DtoH (Device -> Pinned)", "Memcpy DtoH (Device -> Pinned)"),
            ("gemm_fusion_dot.1", "gemm_fusion_dot.1"),
        ];
        assert_eq!(cases.map(|(name, _)| short_name(name)), cases.map(|(_, short)| short));
    }

    #[test]
    fn a_python_function_keeps_its_name_when_it_moves_in_its_file() {
        let names = ["solve (/src/app.py:12)", "src/app.py(12): solve", "$app.py:12 solve", "tile(12)"];
        assert_eq!(names.map(lasting_name), ["solve (app.py)", "app.py: solve", "$app.py solve", "tile(12)"]);
    }
}
