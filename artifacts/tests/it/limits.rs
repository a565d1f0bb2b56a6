//! Inputs past a limit are refused by its name, and large honest ones are not.

use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use tracevet_artifacts::output::OutputFolder;
use tracevet_artifacts::secrets::Secrets;
use tracevet_artifacts::{File, FileTree};

use crate::support::{find, find_in_bytes, finish_test, intact_tests, noise, plan, shell};

fn refusal(script: &str) -> String {
    let scratch = tempfile::tempdir().unwrap();
    shell(scratch.path(), script);
    FileTree::from_paths(&[scratch.path().join("input")]).err().unwrap().cause.to_string()
}

/// A zip of `count` small members that each claim `size` bytes.
fn zip_claiming(count: u32, size: u64) -> String {
    format!(
        "python3 -c \"
import zipfile
with zipfile.ZipFile('input', 'w', zipfile.ZIP_DEFLATED) as z:
    for n in range({count}):
        z.writestr(str(n), bytes(1000))
        z.getinfo(str(n)).file_size = {size}\""
    )
}

#[test]
fn a_zip_bomb_is_refused_before_it_is_unpacked() {
    assert!(refusal(&zip_claiming(1, 1 << 40)).contains("expansion limit"));
    assert!(refusal(&zip_claiming(100, 100 << 20)).contains("expansion limit"));
}

#[test]
fn a_gzip_bomb_stops_at_the_expansion_limit() {
    let mut member = GzEncoder::new(Vec::new(), Compression::default());
    member.write_all(&vec![0; 8 << 20]).unwrap();
    let mut content = File::from_bytes("bomb.gz", member.finish().unwrap().repeat(1000)).open().unwrap();
    let (mut buffer, mut total) = (vec![0; 1 << 20], 0);
    let error: io::Error = loop {
        match content.read(&mut buffer) {
            Ok(count) => total += std::num::NonZero::new(count).unwrap().get(),
            Err(error) => break error,
        }
    };
    assert!(error.to_string().contains("expansion limit") && total < 700 << 20, "{error} after {total}");
}

#[test]
fn deep_nesting_is_refused() {
    assert!(
        refusal("echo > input; for n in {1..9}; do tar cf outer input; mv outer input; done").contains("nesting limit")
    );
    assert!(
        refusal("echo > input; for n in {1..20}; do gzip input; mv input.gz input; done").contains("nesting limit")
    );
}

#[test]
fn an_endless_name_in_a_tar_is_refused() {
    let script = "python3 -c \"import tarfile
with tarfile.open('input', 'w:gz') as t: t.addfile(tarfile.TarInfo('a/' * 2**20))\"";
    assert!(refusal(script).contains("path limit"));
}

#[test]
fn members_that_share_their_bytes_are_damage() {
    let scratch = tempfile::tempdir().unwrap();
    let script = "python3 -c \"import zipfile
with zipfile.ZipFile('input', 'w') as z:
    z.writestr('a', 'shared')
    z.filelist *= 3\"";
    shell(scratch.path(), script);
    let found = find_in_bytes(&std::fs::read(scratch.path().join("input")).unwrap()).unwrap();
    assert_eq!((found.loose.files().len(), found.loose.damage().len()), (1, 2));
}

#[test]
fn our_own_zip_stays_within_the_expansion_limit_and_suits_unzip() {
    let scratch = tempfile::tempdir().unwrap();
    let mut folder = OutputFolder::open(scratch.path()).unwrap();
    let mut plan = plan(&["large"]);
    folder.begin(&mut plan, &Secrets::default()).unwrap();
    let (zeros, mixed) = (vec![0; 4 << 20], noise(70_000, 1).repeat(40));
    finish_test(&folder, &plan.tests[0], &[("zeros", &zeros), ("mixed", &mixed)]);
    folder.zip_run(&plan).unwrap();

    shell(scratch.path(), "unzip -tq bundle.zip; zipinfo -l bundle.zip '*zeros' | awk '{ exit $4 / $6 > 200 }'");
    assert!(intact_tests(&find(scratch.path().join("bundle.zip")))["large"]["output/mixed"] == mixed);
}
