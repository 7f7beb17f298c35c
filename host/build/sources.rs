//! What ties the checked-in PTX to the kernels' sources. `cargo xtask build-ptx` shares this file.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

/// The file beside the PTX that holds the [`hash`] of the sources it was built from.
pub const HASH_FILE: &str = "sources.hash";

/// The text of each Rust file, by the path that the PTX's line information gives it.
pub type Sources = BTreeMap<String, String>;

/// Reads the Rust files of the kernel crate at `kernels`, and of the device library at `kit`.
pub fn read(kernels: &Path, kit: &Path) -> io::Result<Sources> {
    let mut sources = Sources::new();
    let mut pending = vec![
        (kernels.join("src"), "kernels/src".to_owned()),
        (kit.join("src"), "warpline-kit/src".to_owned()),
    ];
    while let Some((folder, prefix)) = pending.pop() {
        for child in fs::read_dir(folder)? {
            let child = child?;
            let file_name = child.file_name().display().to_string();
            let name = format!("{prefix}/{file_name}");
            if child.path().is_dir() {
                pending.push((child.path(), name));
            } else if file_name.ends_with(".rs") && !file_name.starts_with('.') {
                // Git may have changed the line ends on checkout.
                sources.insert(name, fs::read_to_string(child.path())?.replace("\r\n", "\n"));
            }
        }
    }
    Ok(sources)
}

/// The contents of [`HASH_FILE`]: 64-bit FNV-1a, because std's hashers may change between releases.
pub fn hash(sources: &Sources) -> String {
    let texts = sources.iter().flat_map(|(path, text)| [path, text]);
    let hash =
        texts.flat_map(|text| text.bytes().chain([0])).fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        });
    format!("{hash:016x}\n")
}
