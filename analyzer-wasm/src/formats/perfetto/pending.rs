//! Each track's declaration and events, as they wait for the end of the file.

use hashbrown::HashMap;

use super::messages::{CounterDescriptor, TrackDescriptor};
use crate::model::builder::{Draft, Slot};
use crate::model::{CounterValue, Ns, Series, StrId, Strings, row_id};

row_id!(PendingId);

const RECENT: usize = 32;
// `TrackDescriptor.SiblingMergeBehavior`
const MERGE_NEVER: i32 = 2;
const MERGE_BY_KEY: i32 = 3;

/// What tells a machine's tracks apart. Only the first kind has descriptors; events imply the others.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    Uuid(u64),
    Process {
        pid: i32,
    },
    /// ftrace knows a thread by its tid alone.
    Thread {
        pid: Option<i32>,
        tid: i64,
    },
    Instants {
        process: Option<PendingId>,
    },
    Async {
        process: Option<PendingId>,
        scope: Option<StrId>,
        id: u64,
    },
    /// `unit` is the processor or GPU that it measures.
    Counter {
        parent: Option<PendingId>,
        name: StrId,
        unit: u32,
    },
    GpuQueue {
        gpu: i32,
        queue: u64,
        name: Option<StrId>,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Plain,
    Process {
        pid: i32,
    },
    Thread {
        pid: Option<i32>,
        tid: i64,
    },
    Counter(CounterDescriptor),
    /// Each sample tells of the time since the one before.
    BackwardCounter,
    GpuQueue,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Parent {
    None,
    Uuid(u64),
    Track(PendingId),
}

/// Which siblings may share a track.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Merging {
    ByName,
    Never,
    ByKey(StrId),
}

#[derive(Clone, Copy)]
pub struct Declaration {
    pub kind: Kind,
    pub parent: Parent,
    pub name: Option<StrId>,
    /// The name of the thread or process, for those kinds.
    pub owner_name: Option<StrId>,
    pub merging: Merging,
    pub is_apart_from_ftrace: bool,
    pub origin: u64,
}

impl Declaration {
    pub fn implied(kind: Kind, parent: Option<PendingId>, name: Option<StrId>) -> Self {
        let (parent, merging) = (parent.map_or(Parent::None, Parent::Track), Merging::ByName);
        Self { kind, parent, name, owner_name: None, merging, is_apart_from_ftrace: false, origin: 0 }
    }
}

pub struct PendingTrack {
    pub machine: u32,
    pub key: Key,
    pub declaration: Option<Declaration>,
    pub draft: Draft,
    pub samples: Series,
}

/// Where something waits, so that its time or name can be corrected later.
#[derive(Clone, Copy)]
pub enum Waiting {
    Event(PendingId, Slot),
    Sample(PendingId, usize),
    Switch(usize),
    Stack(usize),
}

#[derive(Default)]
pub struct PendingTracks {
    pub all: Vec<PendingTrack>,
    /// Those that have descriptors, in the order of these.
    pub declared: Vec<PendingId>,
    /// Of the packet in hand.
    machine: u32,
    by_key: HashMap<(u32, Key), PendingId>,
    /// By machine and tid, which hash far sooner than a [`Key`].
    system_threads: HashMap<(u32, i64), PendingId>,
    /// Tracks used lately, by the low bits of their uuids.
    recent: [Option<(u64, PendingId)>; RECENT],
}

impl std::ops::Index<PendingId> for PendingTracks {
    type Output = PendingTrack;

    #[inline(always)]
    fn index(&self, id: PendingId) -> &PendingTrack {
        &self.all[id.index()]
    }
}

impl std::ops::IndexMut<PendingId> for PendingTracks {
    #[inline(always)]
    fn index_mut(&mut self, id: PendingId) -> &mut PendingTrack {
        &mut self.all[id.index()]
    }
}

impl PendingTracks {
    pub fn enter_machine(&mut self, machine: u32) {
        if std::mem::replace(&mut self.machine, machine) != machine {
            self.recent = Default::default();
        }
    }

    pub fn find(&self, machine: u32, uuid: u64) -> Option<PendingId> {
        self.by_key.get(&(machine, Key::Uuid(uuid))).copied()
    }

    #[inline(always)]
    pub fn of_uuid(&mut self, uuid: u64) -> PendingId {
        match self.recent[uuid as usize % RECENT] {
            Some((recent, id)) if recent == uuid => id,
            _ => self.look_up(uuid),
        }
    }

    #[inline(never)]
    fn look_up(&mut self, uuid: u64) -> PendingId {
        let id = self.find_or_add(Key::Uuid(uuid), None);
        self.recent[uuid as usize % RECENT] = Some((uuid, id));
        id
    }

    /// `declaration` is for a track that is new.
    pub fn find_or_add(&mut self, key: Key, declaration: Option<Declaration>) -> PendingId {
        *self.by_key.entry((self.machine, key)).or_insert_with(|| {
            let (draft, samples) = Default::default();
            self.all.push(PendingTrack { machine: self.machine, key, declaration, draft, samples });
            PendingId(self.all.len() as u32 - 1)
        })
    }

    pub fn process(&mut self, pid: i32) -> PendingId {
        self.find_or_add(Key::Process { pid }, Some(Declaration::implied(Kind::Process { pid }, None, None)))
    }

    pub fn thread(&mut self, pid: Option<i32>, tid: i64) -> PendingId {
        self.find_or_add(Key::Thread { pid, tid }, Some(Declaration::implied(Kind::Thread { pid, tid }, None, None)))
    }

    /// The thread that ftrace knows as `tid`, which is of the process `pid` if that is given.
    pub fn system_thread(&mut self, pid: Option<i32>, tid: i64) -> PendingId {
        let known = self.system_threads.get(&(self.machine, tid)).copied();
        let id = known.unwrap_or_else(|| self.thread(None, tid));
        self.system_threads.extend(known.is_none().then_some(((self.machine, tid), id)));
        if let Some(declaration) = self[id].declaration.as_mut().filter(|_| pid.is_some()) {
            declaration.kind = Kind::Thread { pid, tid };
        }
        id
    }

    pub fn counter(&mut self, parent: Option<PendingId>, name: StrId, unit: u32) -> PendingId {
        let declaration = Declaration::implied(Kind::Counter(CounterDescriptor::default()), parent, Some(name));
        self.find_or_add(Key::Counter { parent, name, unit }, Some(declaration))
    }

    /// Names the thread or process whose track `id` is.
    pub fn name_owner(&mut self, id: PendingId, name: Option<StrId>) {
        if let Some(declaration) = &mut self[id].declaration {
            declaration.owner_name = name.or(declaration.owner_name);
        }
    }

    pub fn push_sample(&mut self, id: PendingId, ts: Ns, value: CounterValue) -> Waiting {
        self[id].samples.0.push((ts, value));
        Waiting::Sample(id, self[id].samples.0.len() - 1)
    }

    pub fn declare(&mut self, descriptor: &TrackDescriptor, strings: &mut Strings, origin: u64) -> Option<PendingId> {
        let id = self.of_uuid(descriptor.uuid?);
        let (kind, owner_name) = match (&descriptor.thread, &descriptor.process, descriptor.counter) {
            (Some(thread), ..) => (Kind::Thread { pid: Some(thread.pid), tid: thread.tid }, thread.name.as_ref()),
            (None, Some(process), _) => (Kind::Process { pid: process.pid }, process.name.as_ref()),
            (None, None, Some(counter)) => (Kind::Counter(counter), None),
            (None, None, None) => (Kind::Plain, None),
        };
        let key = descriptor.merge_key.clone().or(descriptor.merge_key_int.map(|key| format!("#{key}").into_bytes()));
        let merging = match (descriptor.sibling_merging, key) {
            (MERGE_NEVER, _) => Merging::Never,
            (MERGE_BY_KEY, Some(key)) => Merging::ByKey(strings.intern(key)),
            _ => Merging::ByName,
        };
        let name = descriptor.name.as_ref().or(descriptor.static_name.as_ref()).or(descriptor.atrace_name.as_ref());
        let [name, owner_name] = [name, owner_name].map(|name| name.map(|name| strings.intern(name)));
        let parent = if descriptor.parent_uuid == 0 { Parent::None } else { Parent::Uuid(descriptor.parent_uuid) };
        match &mut self.all[id.index()].declaration {
            empty @ None => {
                let is_apart_from_ftrace = descriptor.is_apart_from_ftrace;
                *empty = Some(Declaration { kind, parent, name, owner_name, merging, is_apart_from_ftrace, origin });
                self.declared.push(id);
            }
            Some(known) if known.kind == kind && known.parent == parent => {
                known.name = if merging == Merging::Never { name.or(known.name) } else { known.name.or(name) };
                known.owner_name = owner_name.or(known.owner_name);
            }
            // rocprofv3 declares its thread track again, without the thread.
            Some(_) => {}
        }
        Some(id)
    }
}
