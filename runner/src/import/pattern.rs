//! CMake's regular expressions, in Rust's syntax.

use std::iter::Peekable;
use std::str::Chars;

/// CTest ends each line with one `\n` before it searches, whereas a log keeps what was printed.
const LINE_END: &str = r"\r*\n";
/// As in a progress bar. In this mode no line starts between `\r` and `\n`.
const LONE_RETURN: &str = r"\r(?mR:^)";

/// In CMake's, a dot matches a newline, `^` and `$` are the ends of the whole text, braces are plain text, and a
/// backslash makes the next character plain, so that `\d` is a `d`.
pub fn translate(pattern: &str) -> String {
    let (mut rest, mut translated, mut has_dot) = (pattern.chars().peekable(), String::new(), false);
    let mut is_inside_line = false;
    while let Some(character) = rest.next() {
        let is_repeated = matches!(rest.peek(), Some('*' | '+'));
        let (character, is_plain) = match character {
            '\\' => (rest.next().unwrap_or('\\'), true),
            _ => (character, !"^$.[()|?*+".contains(character)),
        };
        let mut is_text = is_plain && character != '\n' || character == '+' && is_inside_line;
        match character {
            // CTest also ends a last line that the program left open.
            '\n' if is_inside_line => translated += &format!(r"(?:{LINE_END}|\z)"),
            '\n' => translated += &format!("(?:{LINE_END})"),
            _ if is_plain => translated += &plain(character),
            '.' if is_repeated => {
                has_dot = true;
                translated.push('.');
            }
            '.' => translated += &format!(r"(?:{LINE_END}|{LONE_RETURN}|[^\r])"),
            '^' => translated += r"\A",
            '$' => translated += r"\z",
            '[' => match class(&mut rest) {
                class if class.contains('\n') && !class.starts_with("[^") => {
                    translated += &format!("(?:{LINE_END}|{class})");
                }
                class => {
                    is_text = !class.starts_with("[^");
                    translated += &class;
                }
            },
            _ => translated.push(character),
        }
        is_inside_line = is_text;
    }
    if has_dot { format!("(?s){translated}") } else { translated }
}

/// Whether it holds an escape character, or the rest of a code such as `[32m`.
pub fn names_colour(pattern: &str) -> bool {
    let is_code = |after: &str| {
        let rest = after.trim_start_matches(|character: char| character.is_ascii_digit() || character == ';');
        rest.len() < after.len() && rest.starts_with('m')
    };
    pattern.contains('\x1b') || pattern.split(r"\[").skip(1).any(is_code)
}

/// Reads up to the closing bracket. In a class a backslash is plain, and so is a `]` or a `-` that comes first.
fn class(rest: &mut Peekable<Chars<'_>>) -> String {
    let mut class = String::from(if rest.next_if_eq(&'^').is_some() { "[^" } else { "[" });
    class.extend(rest.next().map(plain));
    while let Some(character) = rest.next() {
        match character {
            ']' => return class + "]",
            '-' if rest.peek() != Some(&']') => class.push('-'),
            _ => class += &plain(character),
        }
    }
    class
}

fn plain(character: char) -> String {
    regex::escape(character.encode_utf8(&mut [0; 4]))
}
