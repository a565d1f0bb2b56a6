//! One `[[check]]`: where it applies, and the expectation that it holds.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Glob, When};
use crate::expect::Expectation;

/// How a check combines several files, such as the ranks of one run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Over {
    /// It holds in every file.
    #[default]
    Each,
    /// It holds in at least one file.
    Any,
    /// The files' counts are added before they are compared.
    Sum,
}

/// Declares [`Check`] with one key for each kind of expectation.
macro_rules! check_with_kinds {
    ($($(#[doc = $doc:literal])+ $key:ident: $kind:ty,)*) => {
        #[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct Check {
            /// Shown in reports; a waiver can refer to it.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub name: Option<String>,
            /// The modes in which it applies; without it, all.
            #[serde(skip_serializing_if = "Vec::is_empty")]
            pub modes: Vec<String>,
            /// A condition on the host's facts.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub when: Option<When>,
            /// The files to read, as a glob.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub file: Option<Glob>,
            /// The format to read, such as `perfetto`.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub format: Option<String>,
            /// How several files combine.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub over: Option<Over>,
            $(
                $(#[doc = $doc])+
                #[serde(skip_serializing_if = "Option::is_none")]
                pub $key: Option<$kind>,
            )*
        }

        impl Check {
            /// Each kind's key and meaning.
            pub const KINDS: &[(&str, &str)] = &[$((stringify!($key), concat!($($doc),+)),)*];

            /// The expectations that were given, with their keys.
            pub fn expectations(&self) -> impl Iterator<Item = (&'static str, &dyn Expectation)> {
                let all: [Option<(&'static str, &dyn Expectation)>; _] =
                    [$(self.$key.as_ref().map(|kind| (stringify!($key), kind as &dyn Expectation)),)*];
                all.into_iter().flatten()
            }
        }
    };
}

check_with_kinds! {
    /// A Rust rule on the records of SDK JSON, called by its `id` with parameters.
    rule: crate::expect::call::Call,
}
