//! Finds kernels that share a static, of which each one's own module has only a copy.

use std::collections::{BTreeMap, HashSet};

use rustc_codegen_nvvm::STATICS_NOTE;

/// If any do, points every module at a file for all of the `package`'s kernels, and names that file.
pub(crate) fn note_sharing(
    modules: &mut BTreeMap<String, String>,
    package: &str,
) -> Option<String> {
    let mut seen = HashSet::new();
    if modules.values().flat_map(|text| statics(text)).all(|name| seen.insert(name)) {
        return None;
    }
    let file = format!("{package}.module");
    modules.values_mut().for_each(|text| *text += &format!("{STATICS_NOTE}{file}\n"));
    Some(file)
}

/// The variables in global and constant memory that have a name in the source.
fn statics(module: &str) -> HashSet<&str> {
    let names = module.lines().filter_map(|line| {
        let declaration = line.split(['=', '[', ';']).next()?.trim_start_matches(".visible ");
        let lasts = declaration.starts_with(".global ") || declaration.starts_with(".const ");
        declaration.split_whitespace().last().filter(|_| lasts)?.split('$').next()
    });
    names.filter(|&name| name != "data").collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_named_static_in_two_modules_is_shared() {
        let shared = |texts: [&str; 2]| {
            let modules = ["a", "b"].into_iter().zip(texts).map(|(a, b)| (a.into(), b.into()));
            note_sharing(&mut modules.collect(), "demo")
        };
        let (count, message) =
            (".global .align 4 .u32 COUNT$0;", ".global .b8 data$1[2] = {1, 2};");
        assert_eq!(shared([count, ".visible .global .b8 COUNT$3[4];"]).unwrap(), "demo.module");
        assert_eq!(shared([count, message]), None);
        assert_eq!(shared([message, message]), None);
    }
}
