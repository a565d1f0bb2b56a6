//! Builds the viewer into one self-contained page, for `output::html` to embed.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use lzma_rust2::{LzmaOptions, LzmaWriter};
use sha2::{Digest, Sha256};
use wasm_bindgen_cli_support::Bindgen;

const TARGET: &str = "wasm32-unknown-unknown";
const PROFILE: &str = "viewer";

/// What the page is made from, relative to the workspace.
const SOURCES: &[&str] = &[
    ".cargo",
    "Cargo.lock",
    "Cargo.toml",
    "analyzer-wasm",
    "artifacts",
    "web/Cargo.toml",
    "web/boot.js",
    "web/index.html",
    "web/src",
    "web/style.css",
    "web/unpack",
];

/// What the outer build sets for the host, by prefix. None of it suits the viewer.
const HOST_SETTINGS: &[&str] = &[
    "CARGO_BUILD_RUSTFLAGS",
    "CARGO_BUILD_TARGET",
    "CARGO_CFG_",
    "CARGO_ENCODED_RUSTFLAGS",
    "CARGO_FEATURE_",
    "CARGO_PROFILE_RELEASE_",
    "CLIPPY_",
    "RUSTC_WORKSPACE_WRAPPER",
    "RUSTFLAGS",
];
const HOST_C_SETTINGS: &[&str] = &["AR", "CC", "CFLAGS"];

fn main() -> Result<()> {
    let package = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let workspace = package.join("..");

    println!("cargo::rerun-if-env-changed=TRACEVET_VIEWER");
    // A packaged crate has no `web` beside it, and carries its page instead.
    let packaged = (!workspace.join("web/index.html").exists()).then(|| package.join("viewer.html"));
    let page = match env::var_os("TRACEVET_VIEWER").filter(|path| !path.is_empty()).map(PathBuf::from).or(packaged) {
        Some(prebuilt) => {
            println!("cargo::rerun-if-changed={}", prebuilt.display());
            read(&prebuilt)?
        }
        None => {
            for source in SOURCES {
                println!("cargo::rerun-if-changed={}", workspace.join(source).display());
            }
            require_tools()?;
            assemble(&workspace.join("web"), &compile(&workspace, &out)?)?
        }
    };
    Ok(fs::write(out.join("viewer.html"), page)?)
}

fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

fn require_tools() -> Result<()> {
    let libraries = Command::new(env::var("RUSTC")?).args(["--print", "target-libdir", "--target", TARGET]).output()?;
    ensure!(
        Path::new(String::from_utf8_lossy(&libraries.stdout).trim()).is_dir(),
        "the viewer needs Rust's WebAssembly target. Install it with:\n\n    rustup target add {TARGET}\n"
    );
    let compiler = env::var_os("CC_wasm32_unknown_unknown").unwrap_or("clang".into());
    let install = if cfg!(target_os = "macos") { "brew install llvm" } else { "sudo apt-get install clang" };
    ensure!(
        Command::new(compiler).arg("--version").stdout(Stdio::null()).status().is_ok(),
        "the viewer needs clang to build SQLite for WebAssembly. Install it with:\n\n    {install}\n"
    );
    Ok(())
}

/// Builds `web` and returns the folder of its modules.
fn compile(workspace: &Path, out: &Path) -> Result<PathBuf> {
    // The outer build holds the lock on its own folder. One beside it serves every profile and clippy.
    let target_root = out.ancestors().find(|folder| folder.join("CACHEDIR.TAG").exists()).unwrap_or(out);
    let target_folder = target_root.join("wasm-viewer");

    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.current_dir(workspace).stdout(Stdio::null());
    cargo.args(["build", "--locked", "--target", TARGET, "--profile", PROFILE]);
    cargo.args(["--package", "tracevet-web", "--package", "tracevet-unpack"]);
    cargo.arg("--target-dir").arg(&target_folder);
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if HOST_SETTINGS.iter().any(|prefix| text.starts_with(prefix)) || HOST_C_SETTINGS.contains(&&*text) {
            cargo.env_remove(&name);
        }
    }
    ensure!(cargo.status().context("cannot run cargo")?.success(), "the viewer did not build; see the errors above");
    Ok(target_folder.join(TARGET).join(PROFILE))
}

/// Does with `index.html` what Trunk does, but leaves nothing outside the page.
fn assemble(web: &Path, modules: &Path) -> Result<String> {
    let (glue, module) = bind(&modules.join("tracevet-web.wasm"))?;
    let (unpacker_glue, unpacker) = bind(&modules.join("tracevet_unpack.wasm"))?;
    let packed = [
        ("unpacker-glue", gzip(unpacker_glue.as_bytes())?),
        ("unpacker", gzip(&unpacker)?),
        ("glue", gzip(glue.as_bytes())?),
        ("module", lzma(&module)?),
    ];
    let element = |(name, text)| format!("<script type=\"text/plain\" id=\"tracevet-{name}\">{text}</script>");
    let code = packed.map(element).join("\n");

    // Browsers hash a script after they have normalised its line ends.
    let boot = read(&web.join("boot.js"))?.replace("\r\n", "\n");
    let policy = format!(
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; base-uri 'none'; \
         form-action 'none'; img-src data:; style-src 'unsafe-inline'; worker-src blob:; \
         script-src 'sha256-{}' 'wasm-unsafe-eval' blob:\">",
        BASE64_STANDARD.encode(Sha256::digest(&boot)),
    );
    let style = format!("<style>{}</style>", read(&web.join("style.css"))?);
    let boot = format!("<script>{boot}</script>");

    let parts = [("tracevet:policy", policy), ("style.css", style), ("rel=\"rust\"", code), ("boot.js", boot)];
    let template = read(&web.join("index.html"))?;
    let lines = template.lines().map(|line| {
        parts.iter().find(|(marker, _)| line.contains(marker)).map_or(line, |(_, replacement)| replacement)
    });
    Ok(lines.collect::<Vec<_>>().join("\n") + "\n")
}

/// The glue and the module, as the `wasm-bindgen` tool would write them.
fn bind(module: &Path) -> Result<(String, Vec<u8>)> {
    let mut bindgen = Bindgen::new();
    bindgen.input_path(module).no_modules(true)?.remove_name_section(true).remove_producers_section(true);
    let mut bound = bindgen.generate_output()?;
    Ok((bound.js().to_owned(), bound.wasm_mut().emit_wasm()))
}

/// For what the browser unpacks by itself.
fn gzip(bytes: &[u8]) -> Result<String> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::best());
    packer.write_all(bytes)?;
    Ok(BASE64_STANDARD.encode(packer.finish()?))
}

/// For `web/unpack`. Z85 is denser than base64, and without `<` it cannot end its element.
fn lzma(bytes: &[u8]) -> Result<String> {
    // WebAssembly has no alignment, so the bits that model position are better spent on the byte before.
    let options = LzmaOptions { lc: 4, pb: 0, nice_len: 273, ..LzmaOptions::with_preset(6) };
    let mut packer = LzmaWriter::new_use_header(Vec::new(), &options, Some(bytes.len() as u64))?;
    packer.write_all(bytes)?;
    Ok(z85::encode(packer.finish()?).replace('<', "~"))
}
