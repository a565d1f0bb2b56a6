//! A query's rows as a table, JSON or CSV, written as they come.

use std::io::{self, Write};

use tracevet_analyzer::model::Cell;
use tracevet_analyzer::sql::{to_csv, to_json, to_text};
use unicode_width::UnicodeWidthStr;

use super::style::inert;

pub trait RowWriter {
    fn row(&mut self, out: &mut dyn Write, columns: &[String], cells: &[Cell<'_>]) -> io::Result<()>;

    /// Called once, after the rows, if any.
    fn finish(self, out: &mut dyn Write, columns: &[String]) -> io::Result<()>;
}

#[derive(Default)]
pub struct Json {
    has_begun: bool,
}

impl Json {
    fn begin(out: &mut dyn Write, columns: &[String]) -> io::Result<()> {
        write!(out, "{{\"columns\": {}, \"rows\": [", serde_json::to_string(columns)?)
    }
}

impl RowWriter for Json {
    fn row(&mut self, out: &mut dyn Write, columns: &[String], cells: &[Cell<'_>]) -> io::Result<()> {
        if std::mem::replace(&mut self.has_begun, true) { out.write_all(b",") } else { Self::begin(out, columns) }?;
        out.write_all(b"\n")?;
        let values = cells.iter().copied().map(to_json);
        Ok(serde::Serializer::collect_seq(&mut serde_json::Serializer::new(out), values)?)
    }

    fn finish(self, out: &mut dyn Write, columns: &[String]) -> io::Result<()> {
        if !self.has_begun {
            Self::begin(out, columns)?;
        }
        out.write_all(b"]}\n")
    }
}

/// A `csv::Writer` owns its sink, so this one fills a buffer that is passed on now and then.
#[derive(Default)]
pub struct Csv {
    batch: Option<csv::Writer<Vec<u8>>>,
}

impl Csv {
    const BATCH_BYTES: usize = 256 * 1024;

    fn batch(&mut self, columns: &[String]) -> io::Result<&mut csv::Writer<Vec<u8>>> {
        let is_first = self.batch.is_none();
        let batch = self.batch.get_or_insert_with(|| csv::Writer::from_writer(Vec::new()));
        if is_first {
            batch.write_record(columns)?;
        }
        Ok(batch)
    }

    fn pass_on(batch: &mut csv::Writer<Vec<u8>>, out: &mut dyn Write) -> io::Result<()> {
        batch.flush()?;
        out.write_all(std::mem::replace(batch, csv::Writer::from_writer(Vec::new())).get_ref())
    }
}

impl RowWriter for Csv {
    fn row(&mut self, out: &mut dyn Write, columns: &[String], cells: &[Cell<'_>]) -> io::Result<()> {
        let batch = self.batch(columns)?;
        for &cell in cells {
            batch.write_field(&*to_csv(cell))?;
        }
        batch.write_record(None::<&[u8]>)?;
        if batch.get_ref().len() < Self::BATCH_BYTES { Ok(()) } else { Self::pass_on(batch, out) }
    }

    fn finish(mut self, out: &mut dyn Write, columns: &[String]) -> io::Result<()> {
        Self::pass_on(self.batch(columns)?, out)
    }
}

/// Aligned columns, with numbers to the right. The first rows decide the widths.
#[derive(Default)]
pub struct Table {
    held: Vec<Vec<(String, Align)>>,
    widths: Option<Vec<usize>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Align {
    Left,
    Right,
}

impl Table {
    const ROWS_HELD: usize = 1000;
    /// One long C++ name must not push every other row's numbers off the screen.
    const WIDEST: usize = 80;

    fn write_held(&mut self, out: &mut dyn Write, columns: &[String]) -> io::Result<()> {
        if self.widths.is_none() {
            let align = |index: usize| self.held.first().map_or(Align::Left, |row| row[index].1);
            let header: Vec<_> = columns.iter().enumerate().map(|(index, name)| (inert(name), align(index))).collect();
            let widest = |index: usize| self.held.iter().chain([&header]).map(|row| row[index].0.width()).max();
            let widths: Vec<_> = (0..columns.len()).map(|index| widest(index).unwrap_or(0).min(Self::WIDEST)).collect();
            let rule = widths.iter().map(|&width| ("─".repeat(width), Align::Left)).collect();
            self.held.splice(..0, [header, rule]);
            self.widths = Some(widths);
        }
        for row in self.held.drain(..) {
            let mut line = String::new();
            for ((text, align), width) in row.iter().zip(self.widths.iter().flatten()) {
                let padding = " ".repeat(width.saturating_sub(text.width()));
                line.extend(if *align == Align::Right { [&padding, text, "  "] } else { [text, &*padding, "  "] });
            }
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

impl RowWriter for Table {
    fn row(&mut self, out: &mut dyn Write, columns: &[String], cells: &[Cell<'_>]) -> io::Result<()> {
        let shown = |cell: &Cell<'_>| {
            let align = if matches!(cell, Cell::Int(_) | Cell::Real(_)) { Align::Right } else { Align::Left };
            (inert(to_text(*cell).as_deref().unwrap_or("NULL")), align)
        };
        self.held.push(cells.iter().map(shown).collect());
        if self.held.len() < Self::ROWS_HELD { Ok(()) } else { self.write_held(out, columns) }
    }

    fn finish(mut self, out: &mut dyn Write, columns: &[String]) -> io::Result<()> {
        self.write_held(out, columns)
    }
}
