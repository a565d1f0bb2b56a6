//! Finds, in text, the credentials that we were not told of, such as those that a launcher adds.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::Secrets;
use super::names::{Likelihood, is_distinctive, is_identifier, is_launcher_key, is_placeholder, likelihood};

/// How far on either side of a clue a credential may reach.
pub const REACH_BYTES: usize = 8 * 1024;

/// Parts of the names that we look for. With the shapes, they are few enough for a vectorised search.
const NAME_CLUES: &str = "TOKEN|token|Token|SECRET|secret|Secret|PASS|passw|passph|Passw|CRED|credential|APIKEY|apikey|\
    _KEY|api_key|api-key|access_key|access-key|_JWT|_PWD|_PAT=|_PAT\"|_AUTH|_PSW|_COOKIE|_DSN|WEBHOOK|_precondition_|\
    uthorization|AUTHORIZ|_CONNECTION_|-Key|piKey";
const SHAPE_CLUES: [&str; 14] = [
    "://",
    "ghp_",
    "ghs_",
    "gho_",
    "ghu_",
    "github_pat_",
    "glpat-",
    "glcbt-",
    "AKIA",
    "eyJ",
    "xoxb-",
    "PRIVATE KEY",
    "&sig=",
    "-Signature=",
];

#[expect(clippy::expect_used, reason = "the patterns are fixed, and every test of masking builds them")]
static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| Patterns::new().expect("valid patterns"));

struct Patterns {
    clues: Regex,
    /// What stands between a name and its value.
    separator: Regex,
    /// A credential that shows itself by its shape, as the one group that takes part.
    shape: Regex,
}

impl Patterns {
    fn new() -> Result<Self, regex::Error> {
        let separator = r#"(?x-u) ^(?:
              \\?" \s{0,200} , \s{0,200} \\?"value\\?" \s? : \s? \\?"   # {"key": "NAME", "value": "…"}
            | (?: \\?["'] )? \x20{0,80} [=:] \x20{0,80} (?: \\?["'] )?  # NAME=…, "NAME": "…"
            | \\?["'] , \s{0,200} \\?["']                               # ["--name", "…"]
            | \x20                                                      # --name …
            ) (?: (?i: Bearer | Basic | token ) \x20 )?"#;
        let shape = r#"(?x-u) ^(?:
              :// [[:word:].%+-]{0,100} : ( [[:graph:]&&[^/@"'\\]]{1,512} (?: @ [[:graph:]&&[^/@"'\\,]]* )* ) @
            | ( (?: gh[psou]_ | github_pat_ ) [[:word:]]{36,} | gl(?: pat | cbt )- [[:word:]-]{20,} )
            | ( AKIA [A-Z0-9]{16} | xoxb- [[:alnum:]-]{20,} )
            | ( eyJ [[:word:]-]{10,} \. eyJ [[:word:]-]{10,} \. [[:word:]-]{20,} )
            | PRIVATE\x20KEY----- ( (?: [[:alnum:]+/=\s] | \\[rn] )+ ) -----END
            | :// ( [[:word:]-]{20,200} ) :? @
            | (?: &sig | -Signature ) = ( [[:alnum:]%+/]{16,} ) )"#;
        Ok(Self {
            clues: Regex::new(&format!("{NAME_CLUES}|{}", SHAPE_CLUES.join("|")))?,
            separator: Regex::new(separator)?,
            shape: Regex::new(shape)?,
        })
    }
}

/// Whether [`Secrets::discover`] could find anything in `bytes`.
pub fn has_clue(bytes: &[u8]) -> bool {
    PATTERNS.clues.is_match(bytes)
}

impl Secrets {
    /// Learns the credentials that `text` shows. It must be whole, such as one string of a trace.
    pub fn discover(&mut self, text: &[u8]) {
        self.discover_within(text, 0..text.len());
    }

    /// The same for the clues that start within `part` of `text`.
    pub(super) fn discover_within(&mut self, text: &[u8], part: Range<usize>) {
        let mut name_end = 0;
        for clue in PATTERNS.clues.find_iter(text).filter(|clue| part.contains(&clue.start())) {
            let near = &text[..text.len().min(clue.start() + REACH_BYTES)];
            if SHAPE_CLUES.iter().any(|shape| shape.as_bytes() == clue.as_bytes()) {
                self.discover_shape(&near[clue.start()..]);
            } else if clue.start() >= name_end {
                let name = name_around(near, clue.start());
                name_end = name.end;
                self.discover_assignment(near, name);
            }
        }
    }

    fn discover_shape(&mut self, text: &[u8]) {
        let Some(groups) = PATTERNS.shape.captures(text) else { return };
        let Some((group, value)) = groups.iter().enumerate().skip(1).find_map(|(at, group)| Some((at, group?))) else {
            return;
        };
        match group {
            1 if is_placeholder(value.as_bytes()) || starts_with_port(value.as_bytes()) => {}
            1 => self.add_in_context("a password in a URL", &text[..=value.end()], value.range(), Likelihood::Doubtful),
            5 => self.add_lines(
                "a private key",
                String::from_utf8_lossy(value.as_bytes()).replace("\\n", "\n").replace("\\r", "").as_bytes(),
            ),
            6 if !value.as_bytes().iter().any(u8::is_ascii_digit) => {}
            _ => self.add_value("an access token", value.as_bytes(), Likelihood::Telling),
        }
    }

    fn discover_assignment(&mut self, text: &[u8], name_range: Range<usize>) {
        let rest = &text[name_range.end..];
        // Most clues are in the names of functions, which nothing assigns to.
        if !rest.first().is_some_and(|byte| b"=:\"'\\ ".contains(byte)) {
            return;
        }
        let name = String::from_utf8_lossy(&text[name_range.clone()]);
        let (Some(likelihood), Some(separator)) = (likelihood(&name), PATTERNS.separator.find(rest)) else { return };
        let start = name_range.end + separator.end();
        let (separator, before) = (separator.as_bytes(), &text[..name_range.start]);
        let opens_string = |text: &[u8]| text.ends_with(b"\"") && !text.ends_with(b"\\\"");
        let starts_entry = matches!(before.last(), None | Some(b'\n' | 0)) || opens_string(before);
        let stands_alone = separator == b"=" && starts_entry || opens_string(separator);
        let lengths =
            [Some(value_length(&text[start..], separator)), stands_alone.then(|| entry_length(&text[start..]))];
        for end in lengths.into_iter().flatten().map(|length| start + length) {
            if is_credential(&name, likelihood, separator, &text[start..end]) {
                let (context, hidden) =
                    (&text[name_range.start..end], start - name_range.start..end - name_range.start);
                let name = name.trim_start_matches('-');
                if likelihood == Likelihood::Doubtful && is_identifier(&text[start..end]) {
                    self.add_only_in_context(name, context, hidden);
                } else {
                    self.add_in_context(name, context, hidden, likelihood);
                }
            }
        }
    }
}

/// In `https://host:8080,me@example.org` the `@` belongs to the next item of a list.
fn starts_with_port(text: &[u8]) -> bool {
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (1..=5).contains(&digits) && text.get(digits) == Some(&b',')
}

fn name_around(text: &[u8], clue: usize) -> Range<usize> {
    const LONGEST: usize = 128;
    let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    let mut start = clue - text[..clue].iter().rev().take(LONGEST).take_while(is_part).count();
    // The letter of an escape such as `\n` is no part of the name.
    if start < clue && text[..start].ends_with(b"\\") {
        start += 1;
    }
    // Nor is the end of a colour code, such as the `0m` of `ESC[0m`.
    let digits = text[start..clue].iter().take_while(|byte| byte.is_ascii_digit()).count();
    if matches!(text[..start].last(), Some(b'[' | b';')) && digits > 0 && text[start + digits..clue].starts_with(b"m") {
        start += digits + 1;
    }
    start..clue + text[clue..].iter().take(LONGEST).take_while(is_part).count()
}

/// Stops before anything that gives JSON, CSV or XML its structure.
fn value_length(text: &[u8], separator: &[u8]) -> usize {
    let is_quoted = matches!(separator.last(), Some(b'"' | b'\''));
    let ends: &[u8] = if is_quoted { b"\"'\\<&," } else { b"\"'\\<&, ;>)]}" };
    text.iter().take_while(|byte| !byte.is_ascii_control() && !ends.contains(byte)).count()
}

/// The same where a line or a string holds only this value, which may then have any punctuation.
fn entry_length(text: &[u8]) -> usize {
    let mut rest = text;
    loop {
        rest = match rest {
            [b'\\', b'"' | b'\\' | b'/', after @ ..] => after,
            [b'"' | b'\\', ..] | [b'<', b'/', ..] | [b']', b']', b'>', ..] => break,
            [byte, after @ ..] if byte.is_ascii_graphic() || !byte.is_ascii() => after,
            _ => break,
        };
    }
    text.len() - rest.len()
}

/// Programs print `token=42` and `KEY: name` too, so the less a text looks like a dump of the
/// environment or a command line, the more its value must look like a secret.
fn is_credential(name: &str, likelihood: Likelihood, separator: &[u8], value: &[u8]) -> bool {
    let is_option = name.starts_with("--");
    let is_variable = is_launcher_key(name) || name.contains('_') && !name.contains(|c: char| c.is_ascii_lowercase());
    let is_assigned = separator.iter().any(|byte| b"=:".contains(byte));
    let is_quoted = matches!(separator.last(), Some(b'"' | b'\''));
    // In JSON, what follows a quoted name without quotes of its own is a number or a keyword.
    let is_bare_json = separator.starts_with(b"\"") && !is_quoted;
    if is_placeholder(value)
        || value.starts_with(b"-")
        || value.starts_with(b"$")
        || is_bare_json
        || !is_assigned && !is_option
    {
        return false;
    }
    let lower = name.to_ascii_lowercase();
    let is_plain_secret =
        ["password", "passwd", "secret", "key", "authorization"].iter().any(|end| lower.ends_with(end));
    let is_number = value.iter().all(u8::is_ascii_digit);
    match likelihood {
        Likelihood::Telling if is_launcher_key(name) => true,
        Likelihood::Telling if is_variable && (separator.contains(&b'=') || is_quoted) => {
            !is_number || value.len() >= 16
        }
        Likelihood::Telling if is_plain_secret && is_assigned => {
            is_distinctive(value, Likelihood::Telling) || separator == b"=" && lower.ends_with("password")
        }
        _ => is_distinctive(value, Likelihood::Doubtful) && value.iter().any(u8::is_ascii_digit) && value.len() >= 12,
    }
}
