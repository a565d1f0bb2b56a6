//! How a component asks a worker, and keeps what the user types.

use std::rc::Rc;

use gloo_events::{EventListener, EventListenerOptions};
use gloo_timers::callback::{Interval, Timeout};
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlInputElement};
use yew::prelude::*;

use super::link::{Failure, Link};
use super::session::Session;
use super::widgets::{Waiting, notice};
use crate::protocol::Query;

const TICK_MS: u32 = 150;

#[hook]
pub fn use_session() -> Session {
    use_context().unwrap_or_default()
}

#[derive(Clone, PartialEq)]
enum State {
    Settled,
    Waiting { link: Link },
    Failed { failure: Failure, retry: Callback<MouseEvent> },
}

pub struct Load<T> {
    /// While a new answer is awaited this is the last one, so that views do not flicker.
    pub value: Option<Rc<T>>,
    state: State,
}

impl<T> Load<T> {
    /// The answer to the present question only.
    pub fn fresh(&self) -> Option<Rc<T>> {
        self.value.clone().filter(|_| self.state == State::Settled)
    }

    /// The answer as `draw` shows it, with any progress or failure.
    pub fn view(&self, draw: impl FnOnce(&Rc<T>) -> Html) -> Html {
        framed(self.value.as_ref().map(draw).unwrap_or_default(), &self.state)
    }
}

fn framed(content: Html, state: &State) -> Html {
    let status = match state {
        State::Settled => Html::default(),
        State::Waiting { link } => html! { <Waiting link={link.clone()} /> },
        State::Failed { failure: Failure::Refused(reason), .. } => html! {
            <pre class="notice fail" role="alert">{ reason }</pre>
        },
        State::Failed { failure, retry } => {
            notice("fail", &failure.to_string(), html! { <button onclick={retry}>{ "Try again" }</button> })
        }
    };
    html! { <>{ status }{ content }</> }
}

#[hook]
pub fn use_answer<Q: Query>(query: Option<Q>) -> Load<Q::Answer> {
    let session = use_session();
    use_answer_from(session.viewer.clone(), query)
}

#[hook]
pub fn use_answer_from<Q: Query>(link: Link, query: Option<Q>) -> Load<Q::Answer> {
    let attempt = use_state(|| 0_u32);
    let reply = use_state(|| None::<((Link, Option<Q>, u32), Result<Rc<Q::Answer>, Failure>)>);
    let question = (link, query, *attempt);
    let setter = reply.setter();
    use_effect_with(question.clone(), move |question| {
        let asked = question.clone();
        let done = move |answer: Result<Q::Answer, Failure>| setter.set(Some((asked, answer.map(Rc::new))));
        let ticket = question.1.clone().map(|query| question.0.ask(query, done));
        move || drop(ticket)
    });
    let value = reply.as_ref().filter(|_| question.1.is_some()).and_then(|(_, answer)| answer.clone().ok());
    let state = match reply.as_ref().filter(|(asked, _)| *asked == question) {
        None if question.1.is_some() => State::Waiting { link: question.0 },
        Some((_, Err(failure))) => {
            State::Failed { failure: failure.clone(), retry: Callback::from(move |_| attempt.set(*attempt + 1)) }
        }
        _ => State::Settled,
    };
    Load { value, state }
}

/// Draws the component again and again, for progress that nothing announces.
#[hook]
pub fn use_ticks() {
    let redraw = use_force_update();
    use_effect_with((), |()| {
        let interval = Interval::new(TICK_MS, move || redraw.force_update());
        move || drop(interval)
    });
}

/// `text`, once the user has stopped typing for `delay_ms`.
#[hook]
pub fn use_settled(text: String, delay_ms: u32) -> String {
    let settled = use_state_eq(|| text.clone());
    let setter = settled.setter();
    use_effect_with(text, move |text| {
        let text = text.clone();
        let timeout = Timeout::new(delay_ms, move || setter.set(text));
        move || drop(timeout)
    });
    (*settled).clone()
}

/// A test's edited rules. They outlive the editor, so that a look at another view loses no typing.
#[hook]
pub fn use_draft(test: &str) -> (Option<String>, Callback<String>) {
    let (session, redraw) = (use_session(), use_force_update());
    let key = test.to_owned();
    let text = session.drafts.borrow().get(&key).cloned();
    let set = move |text| {
        session.drafts.borrow_mut().insert(key.clone(), text);
        redraw.force_update();
    };
    (text, set.into())
}

/// Keys pressed outside any field. `on_key` says whether it used the key.
#[hook]
pub fn use_keys(on_key: Callback<String, bool>) {
    use_effect(move || {
        let options = EventListenerOptions::enable_prevent_default();
        let listener = web_sys::window().map(|window| {
            EventListener::new_with_options(&window, "keydown", options, move |event| {
                let Some(event) = event.dyn_ref::<KeyboardEvent>() else { return };
                let tag = event.target_dyn_into::<Element>().map(|target| target.tag_name()).unwrap_or_default();
                let is_typing = ["INPUT", "TEXTAREA", "SELECT"].contains(&tag.as_str());
                if !(is_typing || event.ctrl_key() || event.meta_key() || event.alt_key()) && on_key.emit(event.key()) {
                    event.prevent_default();
                }
            })
        });
        move || drop(listener)
    });
}

/// The value of the field, of any kind, in which `event` happened.
pub fn value_of(event: &Event) -> String {
    event.target().map(|field| field.unchecked_into::<HtmlInputElement>().value()).unwrap_or_default()
}

pub fn on_text(set: impl Fn(String) + 'static) -> Callback<InputEvent> {
    Callback::from(move |event: InputEvent| set(value_of(&event)))
}

/// A click that sets `state` to `value`.
pub fn setting<T: Clone + 'static>(state: &UseStateHandle<T>, value: T) -> Callback<MouseEvent> {
    let setter = state.setter();
    Callback::from(move |_| setter.set(value.clone()))
}
