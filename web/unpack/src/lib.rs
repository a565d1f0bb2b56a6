//! Unpacks the viewer's module. LZMA makes the page a third smaller than gzip, the best that browsers unpack alone.

use std::io::Read;

use lzma_rust2::LzmaReader;
use wasm_bindgen::prelude::{JsError, wasm_bindgen};

/// `text` is Z85, with `~` in place of `<`.
#[wasm_bindgen]
pub fn unpack(text: &str) -> Result<Vec<u8>, JsError> {
    let packed = z85::decode(text.trim().replace('~', "<"))?;
    let mut module = Vec::new();
    LzmaReader::new_mem_limit(&packed[..], u32::MAX, None)?.read_to_end(&mut module)?;
    Ok(module)
}
