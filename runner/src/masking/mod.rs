//! Masks credentials in the formats where a search of the bytes is not enough.

mod protobuf;
mod sqlite;

use tracevet_artifacts::secrets::Masking;

pub const FORMATS: &[&dyn Masking] = &[&sqlite::Sidecar, &sqlite::Database, &protobuf::Protobuf];
