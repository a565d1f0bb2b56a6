//! One test's folder, from its start to its record.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::{WriteError, at, remove, unfinished_in, write_buffered};
use crate::archive::is_litter;
use crate::bundle::{BundledTest, FileRecord, LOGS_FOLDER, Masked, OUTPUT_FOLDER, PlannedTest, RECORD_FILE, Record};
use crate::disk::{self, Listing};
use crate::secrets::{Masker, Masking, Secrets, masking_for};
use crate::{File, FileTree};

pub struct TestFolder {
    path: PathBuf,
    name: String,
    run_id: String,
}

impl TestFolder {
    pub(super) fn create(path: PathBuf, name: &str, run_id: &str) -> Result<Self, WriteError> {
        remove(&path)?;
        for folder in [OUTPUT_FOLDER, LOGS_FOLDER] {
            fs::create_dir_all(path.join(folder)).map_err(at(&path))?;
        }
        Ok(Self { path, name: name.to_owned(), run_id: run_id.to_owned() })
    }

    /// Absolute. Only what is in [`Self::output`] and the logs are bundled.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn output(&self) -> PathBuf {
        self.path.join(OUTPUT_FOLDER)
    }

    pub fn log(&self, phase: &str) -> PathBuf {
        self.path.join(LOGS_FOLDER).join(format!("{phase}.log"))
    }

    /// Copies as much of `file` as can be read to `path`, which is relative to the test's folder.
    pub fn add(&self, path: &str, file: &File) -> Result<(), WriteError> {
        let parts = path.split('/').filter(|part| !matches!(*part, "" | "." | ".."));
        let path = parts.fold(self.path.clone(), |path, part| path.join(part));
        let copy = || {
            fs::create_dir_all(path.parent().unwrap_or(&self.path))?;
            // Nothing here edits a file in place, so a link is as good as a copy.
            let original = file.data.local_path().and_then(|original| original.canonicalize().ok());
            if original.is_some_and(|original| fs::hard_link(original, &path).is_ok()) {
                return Ok(());
            }
            let mut content = crate::compression::UntilError::new(file.open_raw()?);
            disk::copy(&mut content, &fs::File::create_new(&path)?)?;
            content.error.filter(|error| error.raw_os_error().is_some()).map_or(Ok(()), Err)
        };
        copy().map_err(at(&path))
    }

    /// Call it once the test's processes have ended. Masks credentials in the files and in
    /// `record`, and lists each file there with its hash. The result is ready to be checked.
    ///
    /// `formats` mask the kinds of file in which replacing bytes is not enough.
    pub fn seal(
        &self,
        planned: &PlannedTest,
        mut record: Record,
        secrets: &Secrets,
        formats: &[&dyn Masking],
    ) -> Result<BundledTest, WriteError> {
        let files = self.files()?;
        let mut secrets = secrets.clone();
        secrets.learn_from_record(&record);
        record.masked = self.mask_all(&files, &mut secrets, formats)?;
        let files = if record.masked.is_empty() { files } else { self.files()? };
        let describe = |file: &File| file.to_record().map_err(at(&self.path.join(file.path())));
        record.files = files.par_iter().map(describe).collect::<Result<Vec<FileRecord>, _>>()?;

        let mut record = secrets.mask_fields(&record).map_err(at(&self.path))?;
        (record.run_id, record.test) = (self.run_id.clone(), planned.name.clone());
        let files =
            FileTree::from_files(files.iter().zip(&record.files).map(|(file, listed)| file.renamed(&listed.path)));
        Ok(BundledTest { planned: planned.clone(), record: Some(record), record_fault: None, files })
    }

    /// Masks what a test left in its folder, `path`, unless it got its record. CI may upload the folder all the same.
    pub fn mask_unfinished(path: &Path, secrets: &Secrets, formats: &[&dyn Masking]) -> Result<(), WriteError> {
        if path.is_symlink() || path.join(RECORD_FILE).exists() {
            return Ok(());
        }
        let folder = Self { path: path.to_owned(), name: String::new(), run_id: String::new() };
        folder.mask_all(&folder.files()?, &mut secrets.clone(), formats).map(drop)
    }

    /// Adds the credentials that `files` show to `secrets`.
    fn mask_all(
        &self,
        files: &[File],
        secrets: &mut Secrets,
        formats: &[&dyn Masking],
    ) -> Result<Vec<Masked>, WriteError> {
        let discover = |file: &File| {
            let mut found = Secrets::default();
            // A file that cannot be read is met again below.
            let _ = masking_for(file, formats).discover(file, &mut found);
            found
        };
        files.par_iter().map(discover).collect::<Vec<_>>().into_iter().for_each(|found| secrets.extend(found));
        let masker = secrets.masker().map_err(at(&self.path))?;
        // One file's failure, as on a full disk, must not leave the others unmasked.
        let masked: Vec<_> = files.par_iter().map(|file| self.mask(file, &masker, formats)).collect();
        masked.into_iter().filter_map(Result::transpose).collect()
    }

    fn files(&self) -> Result<Vec<File>, WriteError> {
        let mut listing = Listing::default();
        for name in [LOGS_FOLDER, OUTPUT_FOLDER] {
            let folder = self.path.join(name);
            if fs::symlink_metadata(&folder).is_ok_and(|metadata| metadata.is_dir()) {
                listing.add_folder(&folder, name, None)?;
            }
        }
        listing.files.retain(|file| !is_litter(file.path()));
        listing.files.sort_by(|a, b| a.path().cmp(b.path()));
        Ok(listing.files)
    }

    /// Replaces the file rather than editing it, since it may be a hard link to one of the user's.
    fn mask(&self, file: &File, masker: &Masker, formats: &[&dyn Masking]) -> Result<Option<Masked>, WriteError> {
        let (Some(location), false) = (file.data.local_path(), masker.is_empty()) else { return Ok(None) };
        let masking = masking_for(file, formats);
        let names = masking.find(file, masker).map_err(at(location))?;
        if names.is_empty() {
            return Ok(None);
        }
        let replace = || -> io::Result<()> {
            let copy = unfinished_in(&self.path)?;
            masking.write_masked(file, masker, copy.path())?;
            if !masking.find(&File::on_disk(file.path(), copy.path())?, masker)?.is_empty() {
                return Err(io::Error::other("a credential was still in it after masking"));
            }
            fs::set_permissions(copy.path(), fs::metadata(location)?.permissions())?;
            Ok(copy.persist(location).map(drop)?)
        };
        let left_out = match replace() {
            Ok(()) => None,
            Err(error) => {
                remove(location)?;
                if error.raw_os_error().is_some() {
                    return Err(at(location)(error));
                }
                Some(error.to_string())
            }
        };
        Ok(Some(Masked { path: file.path().to_owned(), names: names.into_iter().collect(), left_out }))
    }

    /// Deletes the outputs of a test that was checked, but for those whose names `keep` accepts. Its verdict then stands.
    pub fn remove_outputs(&self, record: &mut Record, keep: impl Fn(&str) -> bool) -> Result<(), WriteError> {
        let prefix = format!("{OUTPUT_FOLDER}/");
        let is_unwanted = |file: &mut FileRecord| file.path.strip_prefix(&prefix).is_some_and(|name| !keep(name));
        let unwanted: Vec<_> = record.files.extract_if(.., is_unwanted).collect();
        record.outputs_removed = true;
        // The record goes first, so that a kill in between loses nothing.
        self.finish(record)?;
        if record.files.iter().all(|file| file.path.starts_with(LOGS_FOLDER)) {
            return remove(&self.output());
        }
        unwanted.iter().try_for_each(|file| remove(&self.path.join(&file.path)))
    }

    /// From here on the test counts as finished, whatever happens to the run.
    pub fn finish(&self, record: &Record) -> Result<(), WriteError> {
        let record = Record { run_id: self.run_id.clone(), test: self.name.clone(), ..record.clone() };
        write_buffered(&self.path.join(RECORD_FILE), |out| Ok(serde_json::to_writer(out, &record)?))
    }
}
