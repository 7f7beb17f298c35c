//! The kernels' PTX, embedded by build.rs: one self-contained module for each entry.

use crate::launch::Launch;
use std::borrow::Cow;

/// A kernel entry point.
#[derive(Debug)]
pub(crate) struct Entry {
    pub name: &'static str,
    /// `sm_75`, `sm_80` or `sm_90a`.
    pub target: &'static str,
    /// A PTX module that holds this entry and no other.
    pub text: &'static str,
}

/// Where the embedded PTX came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(dead_code, reason = "each build constructs only one variant")]
pub(crate) enum Origin {
    /// Compiled by cuda_builder during this build.
    Built,
    /// The copy in host/generated, whose recorded hash matched the kernels' sources.
    CheckedIn,
}

/// Every entry, sorted by name.
pub(crate) static ENTRIES: &[Entry] = include!(concat!(env!("OUT_DIR"), "/ptx_entries.rs"));

pub(crate) const ORIGIN: Origin = include!(concat!(env!("OUT_DIR"), "/ptx_origin.rs"));

/// The module that holds `entry`.
pub(crate) fn module(entry: &str) -> Option<&'static str> {
    let index = ENTRIES.binary_search_by_key(&entry, |entry| entry.name).ok()?;
    Some(ENTRIES[index].text)
}

/// The module that `launch` runs. One that overlaps the launch before must wait for it by itself,
/// with instructions that only Hopper and later have. Those are added here to the kernels that are
/// built for older GPUs too.
pub(crate) fn for_launch(launch: &Launch) -> Option<Cow<'static, str>> {
    let text = module(launch.entry)?;
    if !launch.overlaps_previous || text.contains("griddepcontrol.wait") {
        return Some(text.into());
    }
    let (_, declarations) = text.split_once(".address_size")?;
    let (signature, body) = declarations.split_once("\n{")?;
    // On the lines that were there, so that the others keep their numbers.
    let header = &text[..text.find(".version")?];
    Some(Cow::Owned(format!(
        "{header}.version 7.8\n.target sm_90\n.address_size{signature}\n{{ \
         griddepcontrol.wait; griddepcontrol.launch_dependents;{body}"
    )))
}

/// The Rust text of a kernel file, by the path in a module's `.file` line.
#[cfg(feature = "cli")]
pub(crate) fn source(path: &str) -> Option<&'static str> {
    static SOURCES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/kernel_sources.rs"));
    SOURCES.iter().find(|(name, _)| *name == path).map(|(_, text)| *text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_module_holds_its_own_entry_and_no_other() {
        assert!(!ENTRIES.is_empty());
        for entry in ENTRIES {
            let text = module(entry.name).unwrap();
            assert_eq!(text.matches(".entry ").count(), 1, "{}", entry.name);
            assert!(text.contains(&format!(".entry {}(", entry.name)));
            assert!(text.contains(&format!(".target {}\n", entry.target)));
        }
        assert_eq!(module("no_such_entry"), None);
    }

    #[cfg(feature = "cli")]
    #[test]
    fn line_information_names_embedded_sources_and_no_absolute_path() {
        for entry in ENTRIES {
            let files = entry.text.lines().filter(|line| line.starts_with(".file"));
            let paths: Vec<_> = files.filter_map(|line| line.split('"').nth(1)).collect();
            let is_local = |path: &&str| path.starts_with('/') || path.contains("rustlib");
            assert!(!paths.iter().any(is_local), "{paths:?}");
            assert!(paths.iter().any(|path| source(path).is_some()), "{paths:?}");
        }
    }
}
