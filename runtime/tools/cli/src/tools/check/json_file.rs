//! Opens the file for `--json`, and refuses to overwrite one that the run needs.

use anyhow::{Result, bail};
use same_file::{Handle, is_same_file};
use std::{fs::File, io::Read, path::Path};

const STARTS_OF_PROGRAMS: [&[u8]; 4] = [b"\x7fELF", b"#!", b"MZ", b"\xcf\xfa\xed\xfe"];

/// `inputs` are the paths that the command reads, and the words of the program's command line.
pub fn open<'a>(path: &Path, mut inputs: impl Iterator<Item = &'a Path>) -> Result<File> {
    // Only a plain file has something to lose, and to open a pipe for reading could block.
    if path.is_file()
        && let Ok(existing) = Handle::from_path(path)
    {
        // With `--json /dev/stdout >> log`, the findings follow what the log has.
        if let Some(stream) =
            [Handle::stdout(), Handle::stderr()].into_iter().flatten().find(|stream| *stream == existing)
        {
            return Ok(stream.as_file().try_clone()?);
        }
        // In most tools `--json` takes no file, so `--json ./app input` is an easy slip.
        let mut start = [0; 4];
        if existing.as_file().read_exact(&mut start).is_ok()
            && STARTS_OF_PROGRAMS.iter().any(|magic| start.starts_with(magic))
        {
            bail!("it is a program, and --json would replace it: give a file for the findings first");
        } else if Handle::stdin().is_ok_and(|stdin| stdin == existing)
            || inputs.any(|input| input.is_file() && is_same_file(input, path).unwrap_or(false))
        {
            bail!("it is to be read, and --json would replace it");
        }
    }
    Ok(File::create(path)?)
}
