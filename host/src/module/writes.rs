//! Which of its arrays another compiler's kernel writes, as far as its text shows.

use super::outline::without_comments_and_strings;
use sim::Entry;
use std::collections::{BTreeSet, HashMap};

/// Parameters by position, each with the offset of an address in it.
type Places = BTreeSet<(usize, usize)>;

/// The addresses from which a store's or an atomic's is computed. It reads the instructions in order,
/// and misses an address that passes through memory or a call.
pub fn of(ptx: &str, entry: &Entry) -> Places {
    let code = without_comments_and_strings(ptx);
    let own = code.split(".entry").skip(1).find(|rest| words(rest).next() == Some(&entry.name));
    let body = own.and_then(|it| it.split(".func").next()?.split_once('{')).unwrap_or_default().1;
    let (mut sources, mut written) = (HashMap::<&str, Places>::new(), Places::new());
    for statement in body.split(';') {
        // A `.loc` has no semicolon, and a label or a guard may come before the opcode.
        let lines = statement.lines().filter(|line| !line.trim_start().starts_with(".loc"));
        let mut operands =
            lines.flat_map(words).skip_while(|it| it.ends_with(':') || it.starts_with('@'));
        let Some(opcode) = operands.next() else { continue };
        let operands = Vec::from_iter(operands);
        let address = statement.split_once('[').map(|(_, address)| Vec::from_iter(words(address)));
        let of = |names: &[&str]| -> Places {
            names.iter().filter_map(|name| sources.get(name)).flatten().copied().collect()
        };
        match (opcode.split('.').next().unwrap_or_default(), address.as_deref(), &operands[..]) {
            ("ld", Some(address @ [name, rest @ ..]), _) => {
                let parameter = entry.parameters.iter().position(|it| it.name == *name);
                let offset = rest.first().and_then(|it| it.parse().ok()).unwrap_or(0);
                let results = &operands[..operands.len().saturating_sub(address.len())];
                for (at, result) in results.iter().enumerate() {
                    sources.insert(
                        result,
                        parameter.map(|it| (it, offset + 8 * at)).into_iter().collect(),
                    );
                }
            }
            (name, Some([base, ..]), _) if stores(name, opcode) => written.extend(of(&[base])),
            ("mov" | "cvta" | "add" | "mad" | "selp" | "and" | "or", _, [result, from @ ..]) => {
                sources.insert(result, of(from));
            }
            ("sub", _, [result, from, ..]) => drop(sources.insert(result, of(&[from]))),
            (_, None, [result, ..]) => drop(sources.remove(result)),
            _ => {}
        }
    }
    written
}

/// Whether it writes to the first address among its operands.
fn stores(name: &str, opcode: &str) -> bool {
    ["st", "atom", "red", "cp"].contains(&name) && !opcode.contains("prefetch")
        || opcode.starts_with("wmma.store")
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let separates = |character: char| character.is_whitespace() || ",[]{}()+".contains(character);
    text.split(separates).filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_address_is_followed_from_its_parameter_to_a_store() {
        let ptx = ".version 8.0 .target sm_80
            .entry other(.param .u64 read) { ld.param.u64 a, [read]; st.u32 [a], 0; }
            .entry k(.param .u64 read, .param .u64 sum, .param .align 16 .b8 pair[16]) {
                .reg .b64 a, b, c;
                ld.param.u64 a, [read];
                ld.global.u64 index, [a];
                cp.async.ca.shared.global [tile], [a], 16;
                // st.u32 [a], 0;
                ld.param.u64 a, [sum];
                .loc 1 2 3 // sum.py:2
            again: @!p atom.global.add.u32 old, [a+4], 1;
                ld.param.v2.u64 {a, b}, [pair];
                mad.lo.u64 c, index, 8, b;
                st.global.u64 [c], a;
            }";
        let module = sim::Module::parse(ptx).unwrap();
        assert_eq!(super::of(ptx, module.entry("k").unwrap()), [(1, 0), (2, 8)].into());
    }
}
