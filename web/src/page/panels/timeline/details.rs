//! All that is known about one slice.

use std::rc::Rc;

use tracevet_analyzer::model::Ns;
use tracevet_analyzer::model::text::{duration, number};
use wasm_bindgen_futures::spawn_local;
use yew::prelude::*;

use crate::logic::numbers::exact;
use crate::logic::route::{Route, View};
use crate::page::answers::use_answer;
use crate::page::hooks::{setting, use_session};
use crate::page::host;
use crate::page::icons::{self, icon};
use crate::page::lists::{Lists, use_lists};
use crate::page::widgets::{count, fact, link, prose};
use crate::protocol::{Arguments, Arrival, ExpectationFor, Picked, SliceDetail, Traces};

const LINKS_SHOWN: usize = 8;

#[derive(Properties, PartialEq)]
pub struct DetailsProps {
    pub traces: Traces,
    pub route: Rc<Route>,
    pub detail: Rc<SliceDetail>,
    /// What checks say of the slice.
    pub notes: Vec<String>,
    pub close: Html,
}

#[component]
pub fn SliceDetails(props: &DetailsProps) -> Html {
    let DetailsProps { traces, route, detail, .. } = props;
    let (subject, slice) = (traces.subject(detail.spot.slice.file), detail.spot.slice.id);
    // In a large file, arguments take a second pass, during which the timeline stands still.
    let (is_asked, lists) = (use_state(|| false), use_lists());
    let wants_arguments = *is_asked || detail.has_quick_arguments;
    let arguments = use_answer(wants_arguments.then(|| Arguments { subject: subject.clone(), slice }));

    let (viewer, query, editor) =
        (use_session().viewer.clone(), ExpectationFor { subject, slice }, route.with_view(View::RULES));
    let expect = move |_| {
        let (viewer, query, editor) = (viewer.clone(), query.clone(), editor.clone());
        spawn_local(async move {
            if let Ok(check) = viewer.get(query).await {
                host::keep_draft(format!("{}\n\n{check}", host::draft().trim_end()).trim_start());
                host::go(&editor);
            }
        });
    };
    let facts = Facts { props, lists };
    html! {
        <>
            <header>
                <h2 class="mono" title={detail.whole_name.clone()}>{ &detail.name }</h2>
                if let Some(category) = &detail.category { <span class="tag skip hint">{ category }</span> }
                <span class="grow" />
                <button onclick={expect}>{ icon(icons::PLUS) }{ "Expect this" }</button>
                { props.close.clone() }
            </header>
            <div class="columns" tabindex="0" role="group" aria-label="Slice details">
                <dl class="facts">
                    { for props.notes.iter().map(|note| fact("Evidence", html! { <p class="sentence">{ prose(note) }</p> })) }
                    { facts.collective() }{ facts.gpu() }{ facts.times() }{ facts.place() }
                </dl>
                <div>
                    if !wants_arguments { <button onclick={setting(&is_asked, true)}>{ "Load arguments" }</button> }
                    { arguments.view(|arguments| html! {
                        if arguments.is_empty() {
                            <p class="quiet">{ "No arguments" }</p>
                        } else {
                            <dl class="facts mono">{ for arguments.iter().map(|(key, value)| fact(key, value)) }</dl>
                        }
                    }) }
                </div>
            </div>
        </>
    }
}

struct Facts<'a> {
    props: &'a DetailsProps,
    lists: Lists,
}

fn with_aside(content: impl Into<Html>, aside: &str) -> Html {
    html! { <>{ content.into() }<span class="quiet">{ ", " }{ aside }</span></> }
}

impl Facts<'_> {
    fn link(&self, slice: &Picked, text: &str) -> Html {
        let slice = slice.spot.slice;
        link(&self.props.route.selecting(self.props.traces.name(slice.file), Some(slice.id)), text)
    }

    fn list(&self, name: &str, items: impl ExactSizeIterator<Item = Html>) -> Html {
        html! {
            if items.len() > 0 { { fact(name, html! { <div class="names">{ self.lists.capped(name, LINKS_SHOWN, items) }</div> }) } }
        }
    }

    fn slices(&self, name: &str, slices: &[Picked]) -> Html {
        self.list(name, slices.iter().map(|slice| self.link(slice, &slice.name)))
    }

    fn collective(&self) -> Html {
        let DetailsProps { detail, traces, .. } = self.props;
        let wait = |Arrival { who, slice, waited }: &Arrival| {
            html! { <span>{ self.link(slice, who) }{ " " }{ duration(*waited) }</span> }
        };
        let read =
            format!("the {} of {} files that have been read", count(detail.files_read), count(traces.files.len()));
        html! {
            <>
                if let Some((last, others)) = detail.arrivals.split_first() {
                    { fact("Last to arrive", self.link(&last.slice, &last.who)) }
                    { self.list("Waited for it", others.iter().rev().map(wait)) }
                    if detail.files_read < traces.files.len() { { fact("Among", read) } }
                }
                if detail.clocks_differ { { fact("Clocks", "The ranks' clocks differ, so their rows do not line up.") } }
            </>
        }
    }

    fn gpu(&self) -> Html {
        let gpu = &self.props.detail.gpu;
        let launch = gpu.launch.as_ref().map(|launch| {
            let operation = gpu.operation.as_ref().map(|it| html! { <>{ " in " }{ self.link(it, &it.name) }</> });
            fact("Launched by", html! { <>{ self.link(launch, &launch.name) }{ operation }</> })
        });
        let launched = match gpu.launched_count {
            0 | 1 => "Launched".to_owned(),
            all if all > gpu.launched.len() => format!("Launched {}, first", count(all)),
            all => format!("Launched {}", count(all)),
        };
        html! {
            <>
                { gpu.remark.as_ref().map(|remark| fact("GPU work", remark)) }
                { launch }{ self.slices(&launched, &gpu.launched) }
                { gpu.queued.map(|time| fact("Queued for", with_aside(exact(time), "after its launch returned"))) }
                { gpu.idle_before.map(|time| fact("Idle before", with_aside(exact(time), "on its stream"))) }
            </>
        }
    }

    fn times(&self) -> Html {
        let detail = &self.props.detail;
        let time = |position: f64, ts: Ns| with_aside(exact(Ns(position as i64)), &format!("ts {}", ts.0));
        let length = |whole| with_aside(exact(whole), &format!("self {}", exact(detail.self_time.unwrap_or(whole))));
        html! {
            <>
                { fact("Duration", detail.duration.map_or(html! { <span class="tag fail">{ "never ends" }</span> }, length)) }
                { fact("Start", time(detail.spot.window.from, detail.start)) }
                { detail.duration.map(|whole| fact("End", time(detail.spot.window.from + whole.as_f64(), detail.start + whole))) }
            </>
        }
    }

    fn place(&self) -> Html {
        let DetailsProps { detail, route, .. } = self.props;
        let bytes = Route { offset: Some(detail.offset), length: Some(1), ..route.with_view(View::FILES) };
        html! {
            <>
                { fact("Track", with_aside(&detail.track, &format!("depth {}", detail.depth))) }
                { self.slices("Parent", detail.parent.as_slice()) }
                { self.slices("Flows from", &detail.flows_in) }
                { self.slices("Flows to", &detail.flows_out) }
                if detail.offset > 0 { { fact("Written at", link(&bytes, format!("byte {}", number(detail.offset)))) } }
                if detail.whole_name != detail.name { { fact("Whole name", html! { <code>{ &detail.whole_name }</code> }) } }
            </>
        }
    }
}
