//! One open directory. A bundle may come from anyone's commit, so no symbolic link in it is ever
//! followed.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;
use std::sync::Arc;

use rustix::fs::{
    AtFlags, Dir, FileType, Mode, OFlags, mkdirat, openat, renameat, statat, unlinkat,
};
use rustix::io::Errno;

use crate::call::Id;

const DRAFT: (&str, &str) = (".semula-", ".tmp");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// The file is the only copy.
    Synced,
    /// The file can be made again, and there may be very many.
    Cached,
}

impl Durability {
    fn sync(self, file: &File) -> io::Result<()> {
        match self {
            Self::Synced => file.sync_all(),
            Self::Cached => Ok(()),
        }
    }
}

#[derive(Clone)]
pub struct Folder(Arc<File>);

impl Folder {
    /// The path is the user's own, so it may lead through links.
    pub fn open(path: &Path) -> io::Result<Self> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let opened = rustix::fs::open(path, flags, Mode::empty())?;
        Ok(Self(Arc::new(opened.into())))
    }

    pub fn handle(&self) -> &File {
        &self.0
    }

    /// Looks before it opens, for a clear error; the flags see to it that a swap in between gains
    /// nothing.
    fn open_inside(&self, name: &str, wanted: FileType) -> io::Result<Option<File>> {
        let found = match statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => return Ok(None),
            found => FileType::from_raw_mode(found?.st_mode),
        };
        let fault = match (found, wanted) {
            _ if found == wanted => {
                let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
                return Ok(Some(openat(&self.0, name, flags, Mode::empty())?.into()));
            }
            (FileType::Symlink, _) => {
                "is a symbolic link, which semula does not follow. Put a copy in its place."
            }
            (_, FileType::Directory) => "is not a directory. Move it away.",
            _ => "is not a regular file. Move it away.",
        };
        Err(io::Error::new(ErrorKind::InvalidData, fault))
    }

    pub fn folder(&self, name: &str) -> io::Result<Option<Self>> {
        let opened = self.open_inside(name, FileType::Directory)?;
        Ok(opened.map(Arc::new).map(Self))
    }

    pub fn make_folder(&self, name: &str) -> io::Result<Self> {
        match mkdirat(&self.0, name, Mode::from_raw_mode(0o777)) {
            Ok(()) => self.0.sync_all()?,
            Err(Errno::EXIST) => {}
            Err(error) => return Err(error.into()),
        }
        self.folder(name)?.ok_or(ErrorKind::NotFound.into())
    }

    /// A name that is not UTF-8 is none of ours.
    pub fn names(&self) -> io::Result<BTreeSet<String>> {
        let mut names = BTreeSet::new();
        for found in Dir::read_from(&self.0)? {
            names.extend(found?.file_name().to_str().ok().map(str::to_owned));
        }
        Ok(names)
    }

    pub fn read(&self, name: &str, most_bytes: u64) -> io::Result<Option<Vec<u8>>> {
        let Some(file) = self.open_inside(name, FileType::RegularFile)? else {
            return Ok(None);
        };
        let length = file.metadata()?.len();
        if length > most_bytes {
            return Err(ErrorKind::FileTooLarge.into());
        }
        let mut bytes = Vec::with_capacity(length.try_into().unwrap_or(0));
        file.take(length)
            .read_to_end(&mut bytes)
            .map(|_| Some(bytes))
    }

    /// Zero for a file that is not there.
    pub fn size_of(&self, name: &str) -> u64 {
        statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW)
            .map_or(0, |found| found.st_size.try_into().unwrap_or(0))
    }

    /// A reader sees the old file or the new one, whole. A link of that name is replaced, not
    /// written through.
    pub fn replace(&self, name: &str, text: &str, durability: Durability) -> io::Result<()> {
        let draft = self.write_draft(text, durability)?;
        self.move_draft(&draft, self, name).inspect_err(|_| {
            let _ = self.remove(&draft);
        })?;
        durability.sync(&self.0)
    }

    /// Returns its name, which no reader looks at.
    pub fn write_draft(&self, text: &str, durability: Durability) -> io::Result<String> {
        let (draft, mut file) = self.draft()?;
        let written = file.write_all(text.as_bytes());
        match written.and_then(|()| durability.sync(&file)) {
            Ok(()) => Ok(draft),
            Err(error) => {
                let _ = self.remove(&draft);
                Err(error)
            }
        }
    }

    pub fn move_draft(&self, draft: &str, to: &Self, name: &str) -> io::Result<()> {
        Ok(renameat(&self.0, draft, &to.0, name)?)
    }

    fn draft(&self) -> io::Result<(String, File)> {
        let name = format!("{}{}{}", DRAFT.0, Id::new(), DRAFT.1);
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let file = openat(&self.0, &name, flags, Mode::from_raw_mode(0o666))?;
        Ok((name, file.into()))
    }

    pub fn check_writable(&self) -> io::Result<()> {
        self.remove(&self.draft()?.0)
    }

    /// What a writer left when it was killed.
    pub fn remove_drafts(&self) -> io::Result<()> {
        let is_draft = |name: &&String| {
            name.strip_prefix(DRAFT.0)?
                .strip_suffix(DRAFT.1)
                .and_then(Id::parse)
        };
        self.names()?
            .iter()
            .filter(|name| is_draft(name).is_some())
            .try_for_each(|name| self.remove(name))
    }

    pub fn remove(&self, name: &str) -> io::Result<()> {
        Ok(unlinkat(&self.0, name, AtFlags::empty())?)
    }
}
