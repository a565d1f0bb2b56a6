/** Defined by the glue that wasm-bindgen writes. It starts the module. */
declare function wasm_bindgen(options: { module_or_path: WebAssembly.Module }): Promise<unknown>;

interface DataTransferItem {
  /** Only Chromium has it, and only in a secure context. */
  getAsFileSystemHandle?(): Promise<FileSystemHandle | null>;
}
