//! The engine, through bytes, as users reach it.
#![cfg(test)]

mod json;
mod perfetto_corpus;
mod support;
mod trace_builder;
