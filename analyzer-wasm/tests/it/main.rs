//! The engine, through bytes, as users reach it.
#![cfg(test)]

mod expectations;
mod json;
mod perfetto;
mod perfetto_corpus;
mod rules;
mod sql;
mod support;
mod trace_builder;
