//! The worker's way to the page.

use js_sys::Array;
use wasm_bindgen::prelude::{JsCast, JsValue};
use web_sys::{Blob, DedicatedWorkerGlobalScope};

fn scope() -> DedicatedWorkerGlobalScope {
    js_sys::global().unchecked_into()
}

pub fn post(kind: &str, content: JsValue, blob: Option<Blob>) {
    // Posting fails only for what cannot be cloned; text, numbers and blobs can.
    let _ = scope().post_message(&Array::of3(&kind.into(), &content, &blob.into()));
}
