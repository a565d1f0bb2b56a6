//! Any input as one sorted list of files.

use crate::File;

/// A fault of an archive itself, such as a cut download. What could be read is in the tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Damage {
    pub archive: String,
    pub offset: Option<u64>,
    pub message: String,
}

/// An input that cannot be read at all.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {path}")]
pub struct OpenError {
    pub path: String,
    #[source]
    pub cause: std::io::Error,
}

#[derive(Clone, Default)]
pub struct FileTree {
    files: Vec<File>,
    damage: Vec<Damage>,
}

impl FileTree {
    /// A tree of exactly these files; archives among them stay closed.
    pub fn from_files(files: impl IntoIterator<Item = File>) -> Self {
        let mut files: Vec<File> = files.into_iter().collect();
        files.sort_by(|a, b| a.path().cmp(b.path()));
        Self { files, damage: Vec::new() }
    }

    /// Paths start at each input's own name, as they do when it is dropped on the viewer.
    #[cfg(unix)]
    pub fn from_paths(paths: &[std::path::PathBuf]) -> Result<Self, OpenError> {
        let mut files = Vec::new();
        for root in paths {
            let error = |cause| OpenError { path: root.display().to_string(), cause };
            let root = root.canonicalize().map_err(error)?;
            for entry in walkdir::WalkDir::new(&root) {
                let entry = entry.map_err(|cause| error(cause.into()))?;
                if entry.file_type().is_file() {
                    let path = entry.path();
                    let name = path.strip_prefix(root.parent().unwrap_or(&root)).unwrap_or(path);
                    let source = std::sync::Arc::new(std::fs::File::open(path).map_err(error)?);
                    files.push(File::new(name.to_string_lossy(), source));
                }
            }
        }
        Ok(Self::from_files(files))
    }

    /// Sorted by path.
    pub fn files(&self) -> &[File] {
        &self.files
    }

    pub fn get(&self, path: &str) -> Option<&File> {
        let index = self.files.binary_search_by(|file| file.path().cmp(path)).ok()?;
        self.files.get(index)
    }

    /// The files whose paths start with `prefix`.
    pub fn below(&self, prefix: &str) -> &[File] {
        let rest = &self.files[self.files.partition_point(|file| file.path() < prefix)..];
        &rest[..rest.partition_point(|file| file.path().starts_with(prefix))]
    }

    pub fn damage(&self) -> &[Damage] {
        &self.damage
    }
}
