//! Keeps templates, and guesses which one the next event will fit.
//!
//! A large trace records a loop, so the best guess is what came after the same events the last time.

use hashbrown::HashMap;

use super::template::{Signature, Template};

/// How far each event moves those before it out of the 64 bits that remember them.
const HISTORY_SHIFT: u32 = 4;
const SLOT_BITS: u32 = 15;
/// Past this many bytes of templates, they are forgotten.
const MAX_BYTES: usize = 8 << 20;
/// A trace whose events are all different must not pay for a template of each. These many are made freely,
const FREE_TEMPLATES: usize = 8192;
/// and then one for each run of this many events.
const EVENTS_PER_TEMPLATE: usize = 32;

pub type TemplateId = u16;
const _: () = assert!(MAX_BYTES / size_of::<Template>() <= TemplateId::MAX as usize);

pub struct Guesses {
    /// Each with the row of its outline in `followers`.
    templates: Vec<(Template, usize)>,
    by_signature: HashMap<Signature, TemplateId>,
    outlines: HashMap<u32, usize>,
    /// The templates that came after one with each outline, the latest first. Their own outlines differ.
    followers: Vec<[Option<TemplateId>; 2]>,
    last_outline: usize,
    /// A hash of the latest events' templates.
    history: u64,
    /// By some bits of a history: more of its bits, which are never 0, and the template that came next.
    slots: Vec<(u16, TemplateId)>,
    events: usize,
    bytes: usize,
}

impl Default for Guesses {
    fn default() -> Self {
        let (templates, by_signature, outlines) = Default::default();
        let (followers, slots) = (vec![[None; 2]], vec![(0, 0); 1 << SLOT_BITS]);
        Self { templates, by_signature, outlines, followers, last_outline: 0, history: 0, slots, events: 0, bytes: 0 }
    }
}

impl Guesses {
    #[inline(always)]
    fn slot(&self) -> (usize, u16) {
        let hash = spread(self.history);
        ((hash >> (64 - SLOT_BITS)) as usize, (hash >> 32) as u16 | 1)
    }

    /// The likeliest first.
    #[inline(always)]
    pub fn for_next_event(&mut self) -> [Option<TemplateId>; 3] {
        self.events += 1;
        let ((slot, check), [latest, earlier]) = (self.slot(), self.followers[self.last_outline]);
        [Some(self.slots[slot]).filter(|slot| slot.0 == check).map(|slot| slot.1), latest, earlier]
    }

    #[inline(always)]
    pub fn get(&self, id: TemplateId) -> &Template {
        &self.templates[usize::from(id)].0
    }

    pub fn find(&self, signature: Signature) -> Option<TemplateId> {
        self.by_signature.get(&signature).copied()
    }

    /// The template that stands for an event which fitted `guess`. `None` if the event should get a new one.
    #[inline(always)]
    pub fn stand_in(&self, signature: Signature, guess: TemplateId) -> Option<TemplateId> {
        if signature == self.get(guess).signature {
            return Some(guess);
        }
        self.find(signature).or((!self.can_afford_more()).then_some(guess))
    }

    /// Notes that the event in hand is like the template `id`.
    #[inline(always)]
    pub fn follow_with(&mut self, id: TemplateId) {
        let ((slot, check), outline) = (self.slot(), self.templates[usize::from(id)].1);
        let last = std::mem::replace(&mut self.last_outline, outline);
        if std::mem::replace(&mut self.slots[slot], (check, id)) != (check, id) {
            let [latest, earlier] = self.followers[last];
            let other = latest.filter(|&latest| self.templates[usize::from(latest)].1 != outline);
            self.followers[last] = [Some(id), other.or(earlier)];
        }
        self.history = (self.history << HISTORY_SHIFT) ^ spread(id.into()) >> 32;
    }

    pub fn can_afford_more(&self) -> bool {
        self.templates.len() < FREE_TEMPLATES + self.events / EVENTS_PER_TEMPLATE
    }

    pub fn add(&mut self, template: Template) -> TemplateId {
        if self.bytes + template.size() > MAX_BYTES {
            *self = Self::default();
        }
        self.bytes += template.size();
        let outline = *self.outlines.entry(template.signature.outline).or_insert_with(|| {
            self.followers.push([None; 2]);
            self.followers.len() - 1
        });
        let id = self.templates.len() as TemplateId;
        self.by_signature.insert(template.signature, id);
        self.templates.push((template, outline));
        id
    }
}

/// Fibonacci hashing: the high bits of the result depend on all of `value`.
#[inline(always)]
fn spread(value: u64) -> u64 {
    (value ^ value >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
