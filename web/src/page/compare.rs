//! A good run against a bad one.

use js_sys::Array;
use yew::prelude::*;

use super::app::choose;
use super::hooks::{setting, use_answer_from};
use super::icons::{self, icon, mark};
use super::link::Link;
use super::session::Input;
use super::widgets::{count, prose, table};
use crate::logic::results::Mark;
use crate::protocol::{Compare, Comparison, DiffRow, DiffSection};

#[derive(Properties, PartialEq)]
pub struct CompareProps {
    pub inputs: Vec<Input>,
}

#[component]
pub fn ComparePage(CompareProps { inputs }: &CompareProps) -> Html {
    let (chosen, is_swapped) = (use_state(|| None::<Vec<Input>>), use_state(|| false));
    let mut sides = match (&*chosen, &inputs[..]) {
        (Some(good), _) => Some([good.clone(), inputs.clone()]),
        (None, [a, b]) if sounds_good(&b.name) > sounds_good(&a.name) => Some([vec![b.clone()], vec![a.clone()]]),
        (None, [a, b]) => Some([vec![a.clone()], vec![b.clone()]]),
        (None, _) => None,
    };
    sides.iter_mut().filter(|_| *is_swapped).for_each(|sides| sides.reverse());
    let files = |side: &[Input]| side.iter().flat_map(|input| input.files.iter()).collect::<Vec<_>>();
    let link = use_memo(sides.clone(), |sides| Link::on(sides.iter().flatten().flat_map(|side| files(side)).collect()));
    let query = sides.as_ref().map(|[good, _]| Compare { good_files: files(good).len() });
    let comparison = use_answer_from((*link).clone(), query);

    let setter = chosen.setter();
    let on_chosen = Callback::from(move |files: Array| setter.set(Some(Input::all_in(&files))));
    let side = |role: &str, kind, inputs: &[Input]| {
        html! {
            <div class="card">
                <p class="eyebrow row">{ mark(kind) }{ role }</p>
                <b class="mono">{ inputs.iter().map(|input| input.name.as_str()).collect::<Vec<_>>().join(", ") }</b>
            </div>
        }
    };
    html! {
        <main class="overview">
            <div class="page">
                <div class="heading">
                    <h1 class="grow">{ "Good against bad" }</h1>
                    <button class={sides.is_none().then_some("primary")} onclick={choose(false, on_chosen.clone())}>{ "Choose a good run" }</button>
                    <button onclick={choose(true, on_chosen)}>{ icon(icons::FOLDER) }{ "or its folder" }</button>
                </div>
                if let Some([good, bad]) = &sides {
                    <div class="sides">
                        { side("Good", Mark::Pass, good) }
                        <button onclick={setting(&is_swapped, !*is_swapped)}>{ "Swap" }</button>
                        { side("Bad", Mark::Fail, bad) }
                    </div>
                    { comparison.view(|comparison| differences(comparison)) }
                } else {
                    <p class="card blank">
                        { "Choose an artifact of a run that passed, or drop two artifacts at once, to see which verdicts, \
                           calls, counters and settings changed. Pids, addresses and timing noise are left out." }
                    </p>
                }
            </div>
        </main>
    }
}

/// Only a first guess at which side is which; the user can swap them.
fn sounds_good(name: &str) -> i8 {
    let has = |words: &[&str]| i8::from(words.iter().any(|word| name.to_lowercase().contains(word)));
    has(&["good", "pass", "healthy", "clean", "base", "before"]) - has(&["bad", "fail", "broken", "after"])
}

fn differences(comparison: &Comparison) -> Html {
    let row = |row: &DiffRow| {
        html! {
            <tr>
                <td class="wide">{ prose(&row.what) }<small class="below">{ &row.place }</small></td>
                <td class="mono side-value">{ &row.good }</td>
                <td class="mono side-value">{ &row.bad }</td>
            </tr>
        }
    };
    let section = |section: &DiffSection| {
        html! {
            <section>
                <h2>{ &section.title }</h2>
                <div class="card">{ table(&section.title, ["Change", "Good", "Bad"], section.rows.iter().map(row).collect()) }</div>
                if section.omitted > 0 { <p class="quiet">{ format!("and {} more; tracevet diff --json has all of them", count(section.omitted)) }</p> }
            </section>
        }
    };
    let (tone, text) = if comparison.differs {
        ("warn", "The two runs differ in structure.")
    } else {
        ("pass", "The two runs have the same structure.")
    };
    html! { <>{ super::widgets::notice(tone, text, Html::default()) }{ for comparison.sections.iter().map(section) }</> }
}
