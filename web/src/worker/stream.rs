//! Reads a `Blob` as a stream, which is several times as fast as reading it in blocks.
//!
//! A stream gives promises, and the engine's readers block, so this needs a browser that can suspend WebAssembly.

use js_sys::{Promise, Reflect, Uint8Array};
use wasm_bindgen::prelude::{JsCast, JsValue, wasm_bindgen};
use web_sys::{Blob, ReadableStreamByobReader};

/// The most that one read gives.
const PART_BYTES: u32 = 2 << 20;

#[wasm_bindgen]
extern "C" {
    /// Set in `boot.js`, as is `waitFor`.
    #[wasm_bindgen(thread_local_v2, js_name = canWait)]
    static CAN_WAIT: bool;

    /// The promise's value, or `undefined` if it is rejected.
    #[wasm_bindgen(js_name = waitFor)]
    fn wait_for(promise: &Promise) -> JsValue;
}

pub struct Stream(ReadableStreamByobReader);

impl Stream {
    /// `None` in a browser that cannot wait for one.
    pub fn open(blob: &Blob) -> Option<Self> {
        CAN_WAIT.with(|&can_wait| can_wait).then(|| ReadableStreamByobReader::new(&blob.stream()).ok().map(Self))?
    }

    /// The next bytes, in the memory of `spent` if that is large enough. `None` at the end, and after a failure.
    pub fn next(&self, spent: &Uint8Array) -> Option<Uint8Array> {
        let memory = Some(spent.buffer()).filter(|memory| memory.byte_length() >= PART_BYTES);
        let room = memory.map_or_else(|| Uint8Array::new_with_length(PART_BYTES), |memory| Uint8Array::new(&memory));
        let result = wait_for(&self.0.read_with_array_buffer_view(&room));
        Reflect::get(&result, &"value".into()).ok()?.dyn_into().ok().filter(|bytes: &Uint8Array| bytes.length() > 0)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        wait_for(&self.0.cancel());
    }
}
