//! A suite's placeholders, and the colours of a log in the viewer.
#![no_main]

// Both are parts of binaries, so they cannot be imported.
#[path = "../../web/src/logic/ansi.rs"]
mod ansi;
#[path = "../../runner/src/template.rs"]
#[expect(dead_code, reason = "only its parser is under test")]
mod template;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut painter = ansi::Painter::default();
    assert!(text.lines().flat_map(|line| painter.line(line)).all(|(_, shown)| !shown.contains('\x1b')));

    assert_eq!(template::expand(text, |_| Ok::<_, ()>(None)).as_deref(), Ok(text));
    let expanded = template::expand(text, |name| Ok::<_, ()>(Some(name.to_owned())));
    assert_eq!(expanded.map(|text| text.replace(['{', '}'], "")), Ok(text.replace(['{', '}'], "")));
});
