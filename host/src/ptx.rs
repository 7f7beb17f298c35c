//! The kernels' PTX, embedded by build.rs: one self-contained module for each entry.

use crate::launch::Launch;
use crate::{Error, Result};

/// A kernel entry point.
#[derive(Debug)]
pub(crate) struct Entry {
    pub name: &'static str,
    /// `sm_75`, `sm_80` or `sm_90a`.
    pub target: &'static str,
    pub parameter_sizes: &'static [usize],
    /// A PTX module that holds this entry and no other.
    text: &'static str,
    /// The start of the module that waits by itself for the launch before, on Hopper, and the
    /// place in `text` from which the two are the same.
    overlapping: (&'static str, usize),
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

/// The entry that `launch` names, and the module that it runs.
pub(crate) fn for_launch(launch: &Launch) -> Result<(&'static Entry, String)> {
    let name = launch.entry;
    let index = ENTRIES.binary_search_by_key(&name, |entry| entry.name).map_err(|_| {
        Error::Unsupported(format!("no PTX holds `{name}`; run `cargo xtask build-ptx`"))
    })?;
    let entry = &ENTRIES[index];
    let (start, rest) = if launch.overlaps_previous { entry.overlapping } else { ("", 0) };
    Ok((entry, [start, &entry.text[rest..]].concat()))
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
        for (entry, overlaps) in itertools::iproduct!(ENTRIES, [false, true]) {
            let mut launch = Launch::new(entry.name, [1; 3], [1; 3]);
            launch.overlaps_previous = overlaps;
            let (_, text) = for_launch(&launch).unwrap();
            let module = sim::Module::parse(&text).unwrap();
            let [parsed] = module.entries() else { panic!("{}", entry.name) };
            let sizes: Vec<_> = parsed.parameters.iter().map(|parameter| parameter.size).collect();
            assert_eq!((&*parsed.name, &*sizes), (entry.name, entry.parameter_sizes));
            if overlaps {
                assert!(
                    module.target().starts_with("sm_90") && text.contains("griddepcontrol.wait")
                );
            } else {
                assert_eq!(module.target(), entry.target);
            }
        }
        assert!(for_launch(&Launch::new("no_such_entry", [1; 3], [1; 3])).is_err());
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
