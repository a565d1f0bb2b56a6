//! Credentials that stand after a telling name: in variables, options, headers, JSON, XML and `.netrc` files.

use std::ops::Range;

use super::Secrets;
use super::extent::{Entry, element_content, first_entry, leading_token, line};
use super::names::{Kind, is_launcher_key, kind_of};
use super::pattern::Pattern;
use super::values::{Reach, classify, is_blank, is_identifier, is_number, is_stand_in, is_words, reach};

/// Parts of the names that we look for. With those of the shapes they are at most 64, which a vectorised search can take.
pub(super) const CLUES: &str = "TOKEN oken SECRET ecret PASS assw assph _pass CRED redential KEY Key key \
    _JWT Pwd pwd PWD _PW PW_ PW= _pw PAT AUTH uth _PSW COOKIE ookie _DSN WEBHOOK _precondition_";

/// A file with more has a token for each request. Seeking each of them everywhere would outgrow the processor's cache.
const MOST_SOUGHT_EVERYWHERE: usize = 10_000;

/// What stands between a name and its value.
static SEPARATOR: Pattern = Pattern::new(
    r#"^(?: \\*" \s{0,200} , \s{0,200} \\*"value\\*" \s? : \s?   # {"key": "NAME", "value": "…"}
          | "\x20value=                                          # <property name="NAME" value="…"/>
          | \\*["'] \]? \x20* (?: => | [=:] ) \x20*              # "NAME": "…"
          | (?: \x1b\[[\d;]*m )*                                 # NAME=…, NAME: …, each perhaps in a colour
            (?: \x20+ (?: [:?]= | [=:] ) \x20* | = | : [\x20\t]* ) (?: \x1b\[[\d;]*m )*
          | \r?\n \x20+ value: \x20                              # - name: NAME, and value: … on the next line
          | \\*["'] , \s{0,200}                                  # ["--name", "…"]
          | (?: \x20 [\w:]+ = " [^"<>\n]* " )* > | &gt;          # <name>…
          | [\x20\t] )                                           # --name …
    "#,
);
/// The cell after a name in a table, a CSV row, a tuple or a command such as `setenv`.
static NEXT_CELL: Pattern = Pattern::new(
    r#"^["']? (?: \x20 (?: \.{3,} | -> ) \x20 | \x20* [|,] \x20* | [\x20\t]+ ) ["']? ( [[:graph:]&&[^"',|\\]]{12,} )"#,
);
static SCHEME: Pattern = Pattern::new(r"^(?i: Bearer | Basic | Token | Negotiate | NTLM | ApiKey ) \x20");
/// As in a traceback's `password = read(path)`, `secret::load` or `key == other`.
static CODE: Pattern = Pattern::new(r#"^(?: [a-z_.]{3,} [(\[] [\w"')] | :[A-Za-z_~]{2} | =\x20 | self\. )"#);
/// As in a list of packages: `tiktoken==0.9.0`.
static VERSION: Pattern = Pattern::new(r"^=? v? \d+ (?: \.\d+ )+ [\w.+-]* $");
static NETRC_LOGIN: Pattern = Pattern::new(r"(?: login | machine ) \s+ \S+ \s+ $");

/// The name of which the byte at `clue` is a part.
pub(super) fn name_around(text: &[u8], clue: usize) -> Range<usize> {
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

impl Secrets {
    pub(super) fn discover_assignment(&mut self, text: &[u8], name_range: Range<usize>) -> Option<()> {
        let rest = &text[name_range.end..];
        // Most clues are in the names of functions, which nothing assigns to.
        rest.first().filter(|byte| b"=:\"'\\ \t>&,|\r\n\x1b".contains(byte))?;
        let name = str::from_utf8(&text[name_range.clone()]).ok()?;
        let kind = kind_of(name)?;
        if let Some(cell) = place_in_row(name, kind, rest) {
            let value = name.len() + cell.start..name.len() + cell.end;
            self.add_assigned(name, &text[name_range.start..][..value.end], value);
        }
        let separator = SEPARATOR.find(rest)?.as_bytes();
        let is_cookie = name.to_ascii_lowercase().ends_with("cookie");
        let is_header = is_cookie && separator.contains(&b':');
        // Outside a header, programs call any opaque value a cookie.
        let kind = if is_cookie && !is_header { Kind::Token } else { kind };
        let entry =
            Entry { before: &text[..name_range.start], separator, after: &rest[separator.len()..], kind, is_header };
        let mut value = place_of_value(name, &entry)?;
        if is_chance(name, &entry, &entry.after[value.clone()]) {
            return None;
        }
        if entry.after[value.clone()].contains(&b'=') || !is_header {
            value = value.start + name.len() + separator.len()..value.end + name.len() + separator.len();
            self.add_assigned(name, &text[name_range.start..][..value.end], value);
        }
        Some(())
    }

    /// Learns the part `value` of `context`, which begins with its name.
    pub(super) fn add_assigned(&mut self, name: &str, context: &[u8], value: Range<usize>) -> bool {
        let text = &context[value.clone()];
        let Some((kind, reach_of_whole)) = classify(name, text).filter(|_| !is_stand_in(text)) else { return false };
        let name = name.trim_start_matches('-');
        let is_one_of_many = kind != Kind::Password && self.texts.len() >= MOST_SOUGHT_EVERYWHERE;
        // Programs print the names of their kernels after all kinds of names.
        let reach_of_whole = if is_identifier(text) || is_one_of_many { Reach::BesideName } else { reach_of_whole };
        self.add_found(name, context, value, reach_of_whole);
        // The value may have taken in what follows it, and the credential alone may stand elsewhere.
        let cookies = text.split(|&byte| byte == b';').filter_map(|pair| pair.splitn(2, |&byte| byte == b'=').nth(1));
        let is_cookies = kind == Kind::Password && name.to_ascii_lowercase().ends_with("cookie");
        for part in [first_word(text), leading_token(text)].into_iter().chain(cookies.filter(|_| is_cookies)) {
            if part != text && reach(Kind::Doubtful, part).is_some() {
                self.add_found(name, part, 0..part.len(), Reach::Everywhere);
            }
        }
        let first = first_entry(text);
        if first != text && reach(kind, first) == Some(Reach::Everywhere) && !is_identifier(first) {
            self.add_found(name, first, 0..first.len(), Reach::Everywhere);
        }
        true
    }

    /// Learns from two strings that a file keeps apart, such as a key and a value. Returns whether they are a credential.
    pub fn discover_pair(&mut self, name: &[u8], value: &[u8]) -> bool {
        let Some((name, kind)) = str::from_utf8(name).ok().and_then(|name| Some((name, kind_of(name)?))) else {
            return false;
        };
        let context = [name.as_bytes(), b"=", value].concat();
        !name.contains([' ', '=', '('])
            && is_convincing(name, kind, value)
            && self.add_assigned(name, &context, name.len() + 1..context.len())
    }
}

/// Weights and packed data spell `bPW=` or `Pwd=` every few hundred megabytes, but with no text beside it.
fn is_chance(name: &str, entry: &Entry<'_>, value: &[u8]) -> bool {
    const AROUND: usize = 128;
    const TEXT_BYTES: usize = 6;
    let near = entry.before.iter().rev().take(AROUND).chain(entry.after.iter().take(AROUND));
    let is_binary = || near.filter(|byte| matches!(byte, 1..=8 | 14..=26 | 28..=31)).count() >= 8;
    let is_text = |bytes: &[u8; TEXT_BYTES]| bytes.iter().all(|byte| matches!(byte, b' '..=b'~'));
    // A short or foreign password still follows the rest of its connection string.
    let has_text = value.first_chunk().is_some_and(is_text) || entry.before.last_chunk().is_some_and(is_text);
    !has_text && !name.contains('_') && name.to_ascii_lowercase().contains("pw") && is_binary()
}

/// The value's place after the separator, if the text is an assignment of a credential.
fn place_of_value(name: &str, entry: &Entry<'_>) -> Option<Range<usize>> {
    let &Entry { before, separator, after, kind, .. } = entry;
    let value = match separator {
        b">" | b"&gt;" | [.., b'"', b'>'] => {
            let opens_element = [&b"<"[..], b"&lt;", b":"].iter().any(|start| before.ends_with(start));
            element_content(after).filter(|_| opens_element)?
        }
        b" " | b"\t" if name == "password" => place_in_netrc(entry)?,
        _ => {
            let scheme_length = |text: &[u8]| SCHEME.find(text).map_or(0, |scheme| scheme.end());
            let skipped = scheme_length(after);
            let value = Entry { after: &after[skipped..], ..*entry }.value();
            let is_quoted = value.start > 0;
            let start = skipped + value.start + scheme_length(&after[skipped..][value.clone()]);
            Some(start..skipped + value.end).filter(|value| is_assigned(name, entry, value.clone(), is_quoted))?
        }
    };
    is_convincing(name, kind, &after[value.clone()]).then_some(value)
}

/// Nothing there says that the next cell is the name's value, so it must look like a credential and like no symbol.
fn place_in_row(name: &str, kind: Kind, after_name: &[u8]) -> Option<Range<usize>> {
    let is_telling = kind != Kind::Doubtful && name.contains('_') && !name.starts_with('-');
    let cell = NEXT_CELL.captures(is_telling.then_some(after_name)?)?.get(1)?;
    (looks_generated(cell.as_bytes()) && !cell.as_bytes().contains(&b'_')).then(|| cell.range())
}

/// The word `password` follows a login there, or shares its line with its value alone.
fn place_in_netrc(entry: &Entry<'_>) -> Option<Range<usize>> {
    let (quoted, word) = (entry.value(), first_word(line(entry.after)));
    let is_alone = entry.starts_line() && line(entry.after).trim_ascii_end() == word;
    (is_alone || NETRC_LOGIN.is_match(entry.just_before())).then_some(if quoted.start > 0 {
        quoted
    } else {
        0..word.len()
    })
}

/// Whether the text gives the name a value, and is no sentence, code or usage text.
fn is_assigned(name: &str, entry: &Entry<'_>, value: Range<usize>, is_quoted: bool) -> bool {
    let word = first_word(&entry.after[value.clone()]);
    let is_count = entry.kind != Kind::Password && is_number(word) && word.len() < 12;
    match entry.separator {
        // What follows a switch, a stand-in or a count is the rest of the line.
        _ if !is_quoted && (is_count || word.len() >= 3 && (is_blank(word) || is_stand_in(word))) => false,
        // A usage text has `--password PASSWORD`.
        separator if !separator.iter().any(|byte| b"=:".contains(byte)) => {
            let is_usage = word.iter().all(|byte| matches!(byte, b'A'..=b'Z' | b'_'));
            name.starts_with("--") && !word.starts_with(b"-") && !is_usage
        }
        _ if is_quoted || entry.is_header => true,
        // In JSON, what follows a quoted name without quotes of its own is no string.
        separator if separator.iter().any(|byte| b"\"'".contains(byte)) => false,
        b"=" if is_variable(name) => true,
        _ if CODE.is_match(entry.after) || entry.before.ends_with(b"self.") => false,
        // A sentence has `password: not given`.
        separator if separator.contains(&b':') => {
            let is_alone = entry.starts_line() && line(&entry.after[value.start..]).trim_ascii_end() == word;
            is_alone || !is_words(word) || word.iter().any(u8::is_ascii_digit)
        }
        _ => true,
    }
}

fn first_word(text: &[u8]) -> &[u8] {
    text.split(|&byte| byte == b' ').next().unwrap_or_default()
}

fn is_variable(name: &str) -> bool {
    is_launcher_key(name) || !name.contains(|letter: char| letter.is_ascii_lowercase())
}

fn looks_generated(value: &[u8]) -> bool {
    let token = leading_token(value);
    token.len() >= 12 && token.iter().any(u8::is_ascii_digit) && reach(Kind::Doubtful, token).is_some()
}

/// Programs print `token=hello` and `cache_key=3fa9c2d1` too, so under a name that is no variable's a value must look
/// more like a secret.
fn is_convincing(name: &str, kind: Kind, value: &[u8]) -> bool {
    match kind {
        _ if !is_variable(name) && VERSION.is_match(value) => false,
        Kind::Password => !name.ends_with("pass") || reach(Kind::Doubtful, value).is_some(),
        _ if is_variable(name) && name.contains('_') => true,
        Kind::Doubtful => {
            (name.starts_with('-') || ["PW", "PASS", "PAT", "_USER"].iter().any(|part| name.contains(part)))
                && looks_generated(value)
        }
        Kind::Token if ["token", "Token", "TOKEN"].contains(&name) => looks_generated(value),
        Kind::Token => {
            reach(kind, value) == Some(Reach::Everywhere)
                && (!is_words(value) || value.iter().any(u8::is_ascii_digit) || !name.ends_with("oken"))
        }
    }
}
