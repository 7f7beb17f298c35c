//! The headers of a module's kernels, found without reading any instruction. A GPU's driver may
//! know PTX that the simulator's parser does not.

/// A module that has the same kernels as `ptx`, each with an empty body.
pub fn of(ptx: &str) -> String {
    let mut outline = ".version 6.3 .target sm_75\n".to_owned();
    let code = without_comments_and_strings(ptx);
    for rest in code.split(".entry").skip(1).filter(|it| it.starts_with(char::is_whitespace)) {
        let Some(end) = rest.find(['{', ';']) else { continue };
        match rest[..end].split_once(".pragma") {
            Some((header, _)) => outline += &format!(".entry{header}{{}}\n"),
            None if rest[end..].starts_with('{') => {
                outline += &format!(".entry{}{{}}\n", &rest[..end]);
            }
            None => {}
        }
    }
    outline
}

pub(super) fn without_comments_and_strings(mut rest: &str) -> String {
    let mut code = String::with_capacity(rest.len());
    while let Some(start) = rest.find(['/', '"']) {
        code += &rest[..start];
        let (opening, closing) = match &rest.as_bytes()[start..] {
            [b'/', b'/', ..] => (2, "\n"),
            [b'/', b'*', ..] => (2, "*/"),
            [b'"', ..] => (1, "\""),
            _ => (1, ""),
        };
        code += if closing == "\n" { closing } else { " " };
        rest = rest[start + opening..].split_once(closing).unwrap_or_default().1;
    }
    code + rest
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_headers_of_kernels_with_bodies_are_read() {
        let ptx = r#".version 9.9 .target sm_200 .address_size 64
            .novelty 1 / 2; // .entry in_a_comment() {
            .file 1 "src/* .entry in_a_string() {"
            .extern .entry declared(.param .u32 n);
            .visible .entry first(.param .u64 x /* ; */, .param .f32 y) .reqntid 64 {
                .novel ?; new.op <%r1, ~> @ {{ }};
            }
            .entry
            second .pragma "nounroll"; { ret; }"#;
        assert!(sim::Module::parse(ptx).is_err());
        let outline = sim::Module::parse(&super::of(ptx)).unwrap();
        let [first, second] = outline.entries() else { panic!("{outline:?}") };
        assert_eq!((&*first.name, first.parameters.len()), ("first", 2));
        assert_eq!((first.required_block, &*second.name), (Some([64, 1, 1]), "second"));
    }
}
