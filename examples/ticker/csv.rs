//! One row for each tick, for `--csv`.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::record::Source;
use crate::{Result, cannot_write};

pub struct Csv {
    path: PathBuf,
    out: BufWriter<File>,
    /// The outcome of the last write.
    status: io::Result<()>,
}

impl Csv {
    /// Creates the file and writes its header.
    pub fn create(path: &Path) -> Result<Self> {
        let header = b"source,timer,scheduled_ns,lateness_ns\n";
        let file = File::create(path).and_then(|mut file| file.write_all(header).map(|()| file));
        Self::over(path, file)
    }

    /// A writer that carries on in the same file.
    pub fn try_clone(&self) -> Result<Self> {
        Self::over(&self.path, self.out.get_ref().try_clone())
    }

    fn over(path: &Path, file: io::Result<File>) -> Result<Self> {
        Ok(Self {
            path: path.to_owned(),
            out: BufWriter::new(file.map_err(|error| cannot_write(path, error))?),
            status: Ok(()),
        })
    }

    /// Adds a row. Once this returns false, stop: [`finish`](Self::finish) gives the error.
    pub fn row(&mut self, source: Source, timer: u32, scheduled: i64, lateness: i64) -> bool {
        if self.status.is_ok() {
            self.status = writeln!(self.out, "{},{timer},{scheduled},{lateness}", source.key());
        }
        self.status.is_ok()
    }

    pub fn finish(mut self) -> Result<()> {
        let written = self.status.and_then(|()| self.out.flush());
        Ok(written.map_err(|error| cannot_write(&self.path, error))?)
    }
}
