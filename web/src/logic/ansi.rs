//! A log line as a terminal would colour it.

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Style {
    /// One of the eight basic colours; the theme decides how each looks.
    pub colour: Option<u8>,
    pub is_bold: bool,
}

/// Carries the style from one line to the next.
#[derive(Default)]
pub struct Painter {
    style: Style,
    runs: Vec<(Style, String)>,
}

impl Painter {
    pub fn line(&mut self, line: &str) -> Vec<(Style, String)> {
        let mut parser = Parser::<DefaultCharAccumulator>::new();
        line.bytes().for_each(|byte| parser.advance(self, byte));
        std::mem::take(&mut self.runs)
    }
}

impl Perform for Painter {
    fn print(&mut self, character: char) {
        match self.runs.last_mut() {
            Some((style, text)) if *style == self.style => text.push(character),
            _ => self.runs.push((self.style, character.into())),
        }
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\t' => self.print('\t'),
            b'\r' => self.print(' '),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, parameters: &Params, _: &[u8], _: bool, action: u8) {
        let mut codes = parameters.iter().flatten().copied().filter(|_| action == b'm');
        while let Some(code) = codes.next() {
            match code {
                0 => self.style = Style::default(),
                1 | 22 => self.style.is_bold = code == 1,
                30..=37 | 90..=97 => self.style.colour = Some((code % 10) as u8),
                39 => self.style.colour = None,
                38 | 48 => {
                    let colour = extended_colour(&mut codes);
                    self.style.colour = if code == 38 { colour } else { self.style.colour };
                }
                _ => {}
            }
        }
    }
}

/// The basic colour nearest to one of 256, or to one given as red, green and blue.
fn extended_colour(codes: &mut impl Iterator<Item = u16>) -> Option<u8> {
    let basic = |red: bool, green: bool, blue: bool| u8::from(red) + 2 * u8::from(green) + 4 * u8::from(blue);
    match (codes.next()?, codes.next()?) {
        (5, index @ 0..16) => Some(index as u8 % 8),
        (5, index @ 16..232) => Some(basic((index - 16) / 36 > 1, (index - 16) / 6 % 6 > 1, (index - 16) % 6 > 1)),
        (2, red) => Some(basic(red > 127, codes.next()? > 127, codes.next()? > 127)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_apply_and_other_escapes_vanish() {
        let mut painter = Painter::default();
        let runs = painter.line("a\x1b[2K\x1b[01;31mé\x1b]0;title\x07\x1b[0;48;5;31;38;2;0;200;0mc");
        let shown: Vec<_> = runs.iter().map(|(style, text)| (style.colour, style.is_bold, text.as_str())).collect();
        assert_eq!(shown, [(None, false, "a"), (Some(1), true, "é"), (Some(2), false, "c")]);
        assert_eq!(painter.line("next")[0].0.colour, Some(2));
    }
}
