//! What a slice is for, whatever its format calls it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{LabelId, SliceId, Trace, TrackId};

/// A slice can have several roles: an NCCL kernel is a kernel and a collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// A host call that gives a device a kernel, a graph, a copy or a memset.
    Launch,
    Kernel,
    Copy,
    Memset,
    /// A host call that waits for a device.
    Sync,
    Collective,
    Step,
    /// A range or mark that the program named itself.
    Marker,
    /// A frame of a sampled call stack.
    Sample,
    Compilation,
}

impl Role {
    pub const ALL: [Self; 10] = [
        Self::Launch,
        Self::Kernel,
        Self::Copy,
        Self::Memset,
        Self::Sync,
        Self::Collective,
        Self::Step,
        Self::Marker,
        Self::Sample,
        Self::Compilation,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Launch => "launch",
            Self::Kernel => "kernel",
            Self::Copy => "copy",
            Self::Memset => "memset",
            Self::Sync => "sync",
            Self::Collective => "collective",
            Self::Step => "step",
            Self::Marker => "marker",
            Self::Sample => "sample",
            Self::Compilation => "compilation",
        }
    }
}

/// The roles that a slice has by its category and name alone: sync, marker, sample and compilation.
/// They are kept for each label, so they cost nothing for each slice.
#[derive(Default)]
pub struct LabelRoles {
    roles: Vec<Option<Role>>,
    /// See [`Trace::is_echo`]. Each is sorted.
    pub echoes: Vec<LabelId>,
    pub echo_tracks: Vec<TrackId>,
}

impl LabelRoles {
    pub fn set(&mut self, label: LabelId, role: Role) {
        self.roles.resize(self.roles.len().max(label.index() + 1), None);
        self.roles[label.index()] = Some(role);
    }

    #[inline]
    pub fn get(&self, label: LabelId) -> Option<Role> {
        *self.roles.get(label.index())?
    }
}

impl Trace {
    /// Whether the slice is nothing that the program did: the profiler's own span or overhead, or its copy of other slices.
    pub fn is_echo(&self, slice: SliceId) -> bool {
        let LabelRoles { echoes, echo_tracks, .. } = &self.label_roles;
        echoes.binary_search(&self.slices.label(slice)).is_ok()
            || !echo_tracks.is_empty() && echo_tracks.binary_search(&self.slices.track(slice)).is_ok()
    }

    pub fn has_role(&self, slice: SliceId, role: Role) -> bool {
        match role {
            Role::Launch => self.gpu.launch(slice).is_some(),
            Role::Kernel | Role::Copy | Role::Memset => self.gpu.op(slice).is_some_and(|op| op.kind.role() == role),
            Role::Collective => self.collective(slice).is_some(),
            Role::Step => self.steps.binary_search_by_key(&slice, |step| step.slice).is_ok(),
            Role::Sync | Role::Marker | Role::Sample | Role::Compilation => {
                self.label_roles.get(self.slices.label(slice)) == Some(role)
            }
        }
    }

    pub fn roles(&self, slice: SliceId) -> impl Iterator<Item = Role> {
        Role::ALL.into_iter().filter(move |&role| self.has_role(slice, role))
    }

    /// The host call that a launch was made for, such as `aten::mm`.
    pub fn operation_of(&self, launch: SliceId) -> Option<SliceId> {
        self.callers(launch).find(|&caller| !self.has_role(caller, Role::Launch))
    }

    /// The nearest slices around `slice`, up to the step, which is the same for every call and so tells nothing.
    pub fn callers(&self, slice: SliceId) -> impl Iterator<Item = SliceId> {
        const MOST: usize = 64;
        let all = std::iter::successors(self.slices.parent(slice), |&caller| self.slices.parent(caller));
        all.take(MOST).take_while(|&caller| !self.has_role(caller, Role::Step))
    }

    /// In the order of their ids. It is quicker than asking each slice.
    pub fn slices_with(&self, role: Role) -> Vec<SliceId> {
        match role {
            Role::Launch => self.gpu.launches.iter().map(|launch| launch.slice).collect(),
            Role::Kernel | Role::Copy | Role::Memset => {
                self.gpu.ops.iter().filter(|op| op.kind.role() == role).map(|op| op.slice).collect()
            }
            Role::Collective => self.collectives.iter().map(|collective| collective.slice).collect(),
            Role::Step => self.steps.iter().map(|step| step.slice).collect(),
            _ if !self.label_roles.roles.contains(&Some(role)) => Vec::new(),
            _ => self.slices.ids().filter(|&slice| self.has_role(slice, role)).collect(),
        }
    }
}

/// One pass of a training or serving loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub slice: SliceId,
    pub number: i64,
}
