//! Replaces each folder among the sources with the files in it.

use std::{fs, io, path::Path};

use anyhow::{Context, Result};

use super::account::Account;
use crate::source::Source;

const ENDINGS: [&str; 4] = [".json", ".jsonl", ".ndjson", ".jsonl.zst"];

pub struct Listed {
    pub source: Source,
    /// Whether it is an argument, and not a file that was found in one.
    pub is_named: bool,
}

pub fn expand(sources: &[Source], account: &mut Account) -> Result<Vec<Listed>> {
    let mut listed = Vec::new();
    for source in sources {
        match source.path().filter(|path| path.is_dir()) {
            Some(folder) => walk(folder, true, &mut listed, account)?,
            None => listed.push(Listed { source: source.clone(), is_named: true }),
        }
    }
    Ok(listed)
}

/// It goes in the order of names, and leaves out hidden ones and links to folders.
fn walk(
    folder: &Path,
    is_named: bool,
    listed: &mut Vec<Listed>,
    account: &mut Account,
) -> Result<()> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut entries = match entries.with_context(|| folder.display().to_string()) {
        Ok(entries) => entries,
        Err(error) => return account.skip(error, is_named),
    };
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().to_lowercase());
        if name.starts_with('.') {
            continue;
        }
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            walk(&path, false, listed, account)?;
        } else if ENDINGS.iter().any(|ending| name.ends_with(ending)) && path.is_file() {
            listed.push(Listed { source: Source::Path(path), is_named: false });
        }
    }
    Ok(())
}
