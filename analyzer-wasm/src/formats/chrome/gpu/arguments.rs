//! The few arguments that the model needs. They are read even when no check asks for arguments.

use super::references::Reference;
use crate::formats::chrome::event::Tables;
use crate::model::builder::{Placed, Tag};
use crate::model::gpu::Readings;
use crate::model::{ArgSpan, ArgValue, LabelId, Ns, SliceId, StrId, Strings, Trace};

/// PyTorch's events in counter mode, each of whose arguments is a reading.
pub const COUNTER_RANGE: &str = "cuda_profiler_range";
/// PyTorch gives the size of such a collective only as the shape of its input.
const GLOO_CALL: &str = "gloo:";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Field {
    KinetoKey,
    XlaKey,
    Device,
    Stream,
    Graph,
    Step,
    Collective,
    Group,
    Elements,
    Sequence,
}

impl Field {
    #[inline]
    fn named(key: &[u8]) -> Option<Self> {
        Some(match key {
            b"correlation" => Self::KinetoKey,
            b"correlation_id" => Self::XlaKey,
            b"device" => Self::Device,
            b"stream" => Self::Stream,
            b"graph id" => Self::Graph,
            b"step_num" => Self::Step,
            b"Collective name" => Self::Collective,
            b"Process Group Name" => Self::Group,
            b"In msg nelems" => Self::Elements,
            b"Seq" => Self::Sequence,
            _ => return None,
        })
    }
}

#[inline]
pub fn is_wanted(key: &[u8]) -> bool {
    Field::named(key).is_some()
}

#[inline]
pub fn needs_all_arguments(category: &str, name: &str) -> bool {
    category == COUNTER_RANGE || name.starts_with(GLOO_CALL) || Reference::is_in(category, name)
}

/// What one parser's keys and labels mean, worked out when each is first met.
#[derive(Default)]
pub struct Wanted {
    fields: Vec<Option<Option<Field>>>,
    classes: Vec<Option<Class>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    /// See [`needs_all_arguments`].
    Special,
    KinetoCallOrKernel,
    Other,
}

impl Wanted {
    #[inline]
    fn field(&mut self, key: StrId, strings: &Strings) -> Option<Field> {
        known(&mut self.fields, key.index(), || Field::named(strings.get(key).strip_prefix("args.")?.as_bytes()))
    }

    #[inline]
    fn class(&mut self, label: LabelId, tables: &Tables) -> Class {
        known(&mut self.classes, label.index(), || match tables.labels.get(label).texts(&tables.strings) {
            [category, name] if needs_all_arguments(category, name) => Class::Special,
            ["cuda_runtime" | "cuda_driver" | "kernel", _] => Class::KinetoCallOrKernel,
            _ => Class::Other,
        })
    }
}

#[inline]
fn known<T: Copy>(answers: &mut Vec<Option<T>>, index: usize, work_out: impl FnOnce() -> T) -> T {
    if answers.len() <= index {
        answers.resize(index + 1, None);
    }
    *answers[index].get_or_insert_with(work_out)
}

/// What most calls and operations have.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Facts {
    /// 0 for none.
    pub key: u64,
    pub device: Option<i32>,
    pub stream: Option<u32>,
    /// Its row of [`Gatherer::rare`].
    rare: Option<Tag>,
}

/// What few events have.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Rare {
    pub graph: Option<u32>,
    pub step: Option<i64>,
    pub collective: Option<StrId>,
    pub group: Option<StrId>,
    pub elements: Option<u64>,
    pub sequence: Option<u64>,
    pub reference: Option<Reference>,
}

#[derive(Default)]
pub struct Gatherer {
    /// By tag.
    facts: Vec<Facts>,
    rare: Vec<Rare>,
    pub readings: Readings,
    has_kineto_keys: bool,
}

impl Gatherer {
    pub fn tag_count(&self) -> usize {
        self.facts.len()
    }

    /// Gives a tag to an event that has any of the arguments. `label` and `args` are of `tables`, and `strings` is the trace's.
    #[inline(never)]
    pub fn read(
        &mut self,
        (start, label, args): (Ns, LabelId, ArgSpan),
        tables: &Tables,
        wanted: &mut Wanted,
        strings: &mut Strings,
    ) -> Option<Tag> {
        let (mut facts, mut rare, class) = (Facts::default(), None::<Rare>, wanted.class(label, tables));
        if class == Class::Special {
            rare = Some(self.read_special((start, label, args), tables)?);
        }
        for (key, value) in args.rows().map(|row| tables.args.row(row)) {
            let Some(field) = wanted.field(key, &tables.strings) else { continue };
            let number = || integer(value, &tables.strings);
            let mut text =
                || if let ArgValue::Text(text) = value { Some(strings.intern(tables.strings.get(text))) } else { None };
            self.has_kineto_keys |= field == Field::KinetoKey && class == Class::KinetoCallOrKernel;
            match field {
                Field::KinetoKey | Field::XlaKey => facts.key = number().unwrap_or_default() as u64,
                Field::Device => facts.device = number().and_then(|device| device.try_into().ok()),
                Field::Stream => facts.stream = number().and_then(|stream| stream.try_into().ok()),
                Field::Graph if rare.is_none() && number() == Some(0) => {}
                Field::Graph => {
                    rare.get_or_insert_default().graph =
                        number().and_then(|graph| graph.try_into().ok()).filter(|&graph| graph != 0)
                }
                Field::Step => rare.get_or_insert_default().step = number(),
                Field::Collective => rare.get_or_insert_default().collective = text(),
                Field::Group => rare.get_or_insert_default().group = text(),
                Field::Elements => {
                    rare.get_or_insert_default().elements = number().and_then(|count| count.try_into().ok())
                }
                Field::Sequence => {
                    rare.get_or_insert_default().sequence = number().and_then(|place| place.try_into().ok())
                }
            }
        }
        if let Some(rare) = rare.filter(|rare| *rare != Rare::default()) {
            facts.rare = Some(Tag::new(self.rare.len()));
            self.rare.push(rare);
        } else if facts == Facts::default() {
            return None;
        }
        self.facts.push(facts);
        Some(Tag::new(self.facts.len() - 1))
    }

    /// `None` for an event that holds only readings.
    #[inline(never)]
    fn read_special(&mut self, (start, label, args): (Ns, LabelId, ArgSpan), tables: &Tables) -> Option<Rare> {
        let rows = || args.rows().map(|row| tables.args.row(row));
        let ([category, name], mut rare) = (tables.labels.get(label).texts(&tables.strings), Rare::default());
        if category == COUNTER_RANGE {
            rows().filter_map(|(_, value)| real(value)).for_each(|value| self.readings.add(value, Some(start)));
            return None;
        }
        if name.starts_with(GLOO_CALL) {
            let dimensions = rows().filter(|&(key, _)| tables.strings.get(key).starts_with("args.Input Dims[0]["));
            rare.elements = dimensions
                .filter_map(|(_, size)| integer(size, &tables.strings))
                .map(|size| size as u64)
                .reduce(u64::saturating_mul);
        }
        if Reference::is_in(category, name) {
            let value =
                |wanted: &str| rows().find(|&(key, _)| tables.strings.get(key).strip_prefix("args.") == Some(wanted));
            rare.reference = Reference::read(name, |key| value(key).map(|(_, value)| integer(value, &tables.strings)));
        }
        Some(rare)
    }

    pub fn by_slice(self, placed: &Placed, trace: &Trace) -> BySlice {
        let mut tags = vec![None; if self.facts.is_empty() { 0 } else { trace.slices.len() }];
        for tag in (0..self.facts.len()).map(Tag::new) {
            placed.slice(tag).into_iter().for_each(|slice| tags[slice.index()] = Some(tag));
        }
        BySlice { tags, facts: self.facts, rare: self.rare, has_kineto_keys: self.has_kineto_keys }
    }
}

/// XLA writes its numbers as text, and a script that rewrites a trace may turn 7 into 7.0.
#[inline]
fn integer(value: ArgValue, strings: &Strings) -> Option<i64> {
    match value {
        ArgValue::Int(value) => Some(value),
        ArgValue::Uint(value) => Some(value as i64),
        ArgValue::Real(value) if value.fract() == 0.0 => Some(value as i64),
        ArgValue::Text(text) => strings.get(text).parse().ok(),
        _ => None,
    }
}

fn real(value: ArgValue) -> Option<f64> {
    match value {
        ArgValue::Int(value) => Some(value as f64),
        ArgValue::Uint(value) => Some(value as f64),
        ArgValue::Real(value) => Some(value),
        _ => None,
    }
}

pub struct BySlice {
    tags: Vec<Option<Tag>>,
    facts: Vec<Facts>,
    rare: Vec<Rare>,
    pub has_kineto_keys: bool,
}

impl BySlice {
    #[inline]
    pub fn of(&self, slice: SliceId) -> Option<(&Facts, Option<&Rare>)> {
        let facts = &self.facts[(*self.tags.get(slice.index())?)?.index()];
        Some((facts, facts.rare.map(|row| &self.rare[row.index()])))
    }

    /// In the order of the slices' ids.
    pub fn iter(&self) -> impl Iterator<Item = (SliceId, &Facts, Option<&Rare>)> {
        let slices = (0..self.tags.len() as u32).map(SliceId);
        slices.filter_map(|slice| self.of(slice).map(|(facts, rare)| (slice, facts, rare)))
    }

    pub fn has_rare(&self) -> bool {
        !self.rare.is_empty()
    }
}
