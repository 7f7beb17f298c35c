//! Joins the PTX of files whose device code calls across them, as `nvlink` joins machine code.

/// Each file numbers these for itself.
const PRIVATE_NAMES: [&str; 3] = ["$str", "__unnamed_", "__const_$"];
const MOST_SOURCES: usize = 10_000;

pub(crate) fn join(files: Vec<String>) -> String {
    if let [_] = &files[..] {
        return files.concat();
    }
    let mut whole = String::new();
    for (at, text) in files.into_iter().enumerate() {
        let rename = |text: String, name| text.replace(name, &format!("{name}{at}_"));
        for line in PRIVATE_NAMES.into_iter().fold(text, rename).lines() {
            let mut words = Vec::from_iter(line.split_whitespace().map(str::to_owned));
            match Vec::from_iter(line.split_whitespace())[..] {
                [".version", ..] if at > 0 => continue,
                // Another file defines it.
                [".extern", ".global" | ".const", ..] => continue,
                [".file" | ".loc", ..] => {}
                _ => {
                    whole.extend([line, "\n"]);
                    continue;
                }
            }
            for number in 1..words.len() {
                if let (".file" | ".loc" | "inlined_at", Ok(file)) =
                    (&*words[number - 1], words[number].parse::<usize>())
                {
                    words[number] = (file + at * MOST_SOURCES).to_string();
                }
            }
            whole.extend([&words.join(" "), "\n"]);
        }
    }
    whole
}
