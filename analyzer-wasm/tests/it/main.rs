//! The engine, through bytes, as users reach it.
#![cfg(test)]

mod json;
