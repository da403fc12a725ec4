//! Writing files so that a crash or a full disk cannot damage them.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::symlink;
use std::path::Path;

/// Replaces a file whole or not at all, and syncs both it and its folder.
pub fn write_durably(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Through a symlink, not over it.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    replace(&path, |scratch| {
        let mut file = File::create(scratch)?;
        if let Ok(old) = fs::metadata(&path) {
            file.set_permissions(old.permissions())?;
        }
        file.write_all(bytes)?;
        file.sync_all()
    })?;
    File::open(path.parent().unwrap_or(&path))?.sync_all()
}

/// Replaces `to` whole or not at all. A symlink is copied as a symlink.
pub fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let copied = replace(to, |scratch| {
        fs::create_dir_all(to.parent().unwrap_or(to))?;
        match fs::read_link(from) {
            Ok(target) => symlink(target, scratch),
            Err(_) => fs::copy(from, scratch).map(drop),
        }
    });
    let describe = |error: &io::Error| format!("cannot copy to {}: {error}", to.display());
    copied.map_err(|error| io::Error::new(error.kind(), describe(&error)))
}

pub fn remove_if_present(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|error| match error.kind() {
        io::ErrorKind::NotFound => Ok(()),
        _ => Err(error),
    })
}

/// Replaces a file with the scratch file that `make` writes, and syncs nothing.
///
/// The scratch file's name is fixed, so that the next write clears away one that `kill -9` left.
/// With a random name, as the libraries use, it would litter the user's checkout for good.
pub fn replace(path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let scratch = path.with_added_extension("dev-loop-new");
    remove_if_present(&scratch)?;
    let replaced = make(&scratch).and_then(|()| fs::rename(&scratch, path));
    replaced.inspect_err(|_| _ = fs::remove_file(&scratch))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_write_keeps_the_link_and_the_mode_and_clears_what_a_crash_left() {
        let dir = tempfile::tempdir().unwrap();
        let [file, link, left] = ["a", "b", "a.dev-loop-new"].map(|name| dir.path().join(name));
        fs::write(&file, "old").unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
        symlink(&file, &link).unwrap();
        fs::write(&left, "half").unwrap();

        write_durably(&link, b"new").unwrap();
        assert_eq!(fs::read(&file).unwrap(), b"new");
        assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
        assert!(link.is_symlink() && !left.exists());
    }
}
