//! Lays bundles out as one zip, whole or cut down to fit in a page.

use std::io::{self, Seek, Write};

use super::{Bundle, BundledTest, LOGS_FOLDER, PLAN_FILE, RECORD_FILE, TESTS_FOLDER, folder_name, zip_writer};
use crate::archive::page;
use crate::{File, FileTree};

/// How much of `report.html` the bundle may take.
pub const PAGE_BUDGET_BYTES: u64 = 32 << 20;

/// Plans come first and each record ahead of its files, so that a cut zip keeps its first tests.
/// Several bundles each get a folder. A test with no record is left out: nothing masked its files.
pub fn write_zip(bundles: &[Bundle], out: impl Write + Seek + Send) -> io::Result<()> {
    let root = |index: usize| if bundles.len() == 1 { String::new() } else { format!("part-{:04}/", index + 1) };
    let plans = bundles
        .iter()
        .enumerate()
        .map(|(index, bundle)| Ok(File::from_bytes(root(index) + PLAN_FILE, serde_json::to_vec_pretty(&bundle.plan)?)));
    let tests = bundles.iter().enumerate().flat_map(|(index, bundle)| {
        let root = root(index);
        bundle.tests.iter().flat_map(move |test| members(&root, test))
    });
    zip_writer::write(plans.chain(tests), out)
}

fn members(root: &str, test: &BundledTest) -> Vec<io::Result<File>> {
    let Some(record) = &test.record else { return Vec::new() };
    let folder = format!("{root}{TESTS_FOLDER}/{}/", folder_name(&test.planned.name));
    let record = serde_json::to_vec(record).map(|json| File::from_bytes(format!("{folder}{RECORD_FILE}"), json));
    let files = test.files.files().iter().map(|file| Ok(file.renamed(format!("{folder}{}", file.path()))));
    std::iter::once(record.map_err(io::Error::from)).chain(files).collect()
}

/// Writes the HTML elements that make a page a bundle too. They hold every plan and record, and
/// the files of as many tests as fit in `budget` bytes, those that `is_urgent` picks first. Any
/// other test keeps its logs if they fit, and its record says that its verdict stands.
///
/// Files count at their stored size, so pass bundles that were read from their zip.
pub fn embed(
    out: &mut dyn Write,
    bundles: &[Bundle],
    is_urgent: impl Fn(&BundledTest) -> bool,
    budget: u64,
) -> io::Result<()> {
    let mut order: Vec<(usize, usize, &BundledTest)> = Vec::new();
    for (part, bundle) in bundles.iter().enumerate() {
        order.extend(bundle.tests.iter().enumerate().map(|(index, test)| (part, index, test)));
    }
    order.sort_by_key(|(.., test)| !is_urgent(test));
    // They are copied only if a test has to be cut down.
    let mut bundles = std::borrow::Cow::Borrowed(bundles);
    // Base64 takes four bytes for three.
    let mut room = budget / 4 * 3;
    let mut take_room = |files: &[File]| {
        const HEADER_BYTES: u64 = 256;
        let size = files.iter().map(|file| file.data.size() + HEADER_BYTES).sum();
        room.checked_sub(size).inspect(|left| room = *left).is_some()
    };
    for (part, index, test) in order {
        if test.record.is_none() || take_room(test.files.files()) {
            continue;
        }
        let test = &mut bundles.to_mut()[part].tests[index];
        let Some(record) = &mut test.record else { continue };
        let logs = test.files.below(&format!("{LOGS_FOLDER}/"));
        test.files = FileTree::from_files(if take_room(logs) { logs.to_vec() } else { Vec::new() });
        record.files.retain(|file| test.files.get(&file.path).is_some());
        record.outputs_removed = true;
    }
    let mut zip = io::Cursor::new(Vec::new());
    write_zip(&bundles, &mut zip)?;
    page::write(out, zip.get_ref())
}
