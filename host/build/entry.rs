//! One generated module, as the build reads it. `cargo xtask build-ptx` shares this file.

/// A PTX module that holds one entry.
pub struct Entry {
    pub name: String,
    /// The architecture in its `.target` line.
    pub target: String,
    pub text: String,
}

impl Entry {
    /// `None` unless `file` is a module.
    pub fn new(file: &str, text: &str) -> Option<Self> {
        let name = file.strip_suffix(".ptx")?.to_owned();
        let target = text.lines().find_map(|line| line.strip_prefix(".target "))?.to_owned();
        Some(Self { name, target, text: text.to_owned() })
    }

    /// The bytes of each parameter, from declarations such as `.u32 n` and `.b8 job[16]`.
    pub fn parameter_sizes(&self) -> Vec<usize> {
        let signature = self.text.split_once(&format!(".entry {}(", self.name));
        let list = signature.and_then(|(_, rest)| rest.split_once(')')).unwrap_or_default().0;
        let size = |parameter: &str| {
            let mut types = parameter.split_whitespace().filter_map(|word| word.strip_prefix('.'));
            let bits: usize = types.find_map(|name| name.get(1..)?.parse().ok())?;
            let len = parameter.split(['[', ']']).nth(1).map_or(Ok(1), str::parse::<usize>);
            Some(bits / 8 * len.ok()?)
        };
        list.split(',').filter_map(size).collect()
    }

    /// What Hopper loads for a launch that overlaps the one before, if that is another module.
    /// Such a kernel must wait for the other by itself, with instructions that older GPUs lack.
    /// They go where it has marked with `overlap_until`, or else at its start, and always on a line
    /// that was there, so that the rest keep their numbers.
    pub fn overlapping(&self) -> Option<Self> {
        if self.text.contains("griddepcontrol.wait") {
            return None;
        }
        let (head, body) = self.text.split_at(self.text.find(&format!(".entry {}(", self.name))?);
        let (mark, wait) =
            ("not.pred waits, waits;", "griddepcontrol.wait; griddepcontrol.launch_dependents;");
        let body = match body.contains(mark) {
            true => body.replace(mark, &format!("@waits {wait}")),
            false => body.replacen("\n{", &format!("\n{{ {wait}"), 1),
        };
        let (head, target) = if self.target == "sm_90a" {
            (head.to_owned(), "sm_90a")
        } else {
            let (before, after) = (head.find(".version")?, head.find(".address_size")?);
            (format!("{}.version 7.8\n.target sm_90\n{}", &head[..before], &head[after..]), "sm_90")
        };
        let name = format!("{}.overlapping", self.name);
        Some(Self { name, target: target.to_owned(), text: head + &body })
    }
}
