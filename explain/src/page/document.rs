//! Joins markup, styles, scripts and data into one file of bounded size.

use serde_json::Value;

use crate::words::clipped;

const MAX_BYTES: usize = 2_000_000;
/// The most characters of any text that comes from a user's files.
const MAX_TEXT: usize = 800;

/// The files under `web/` that make a page.
pub(super) struct Document {
    pub(super) markup: &'static str,
    pub(super) styles: &'static [&'static str],
    /// Each comes after those that it imports.
    pub(super) scripts: &'static [&'static str],
}

/// How much of a run the page keeps. Its totals are exact whatever this is.
#[derive(Clone, Copy)]
pub(super) struct Detail {
    halvings: u32,
}

impl Detail {
    /// The share of `most` to keep.
    pub(super) fn of(self, most: usize) -> usize {
        most.checked_shr(self.halvings).unwrap_or(0)
    }
}

impl Document {
    /// The page, with the most detailed data that fits.
    pub(super) fn with(&self, data: impl Fn(Detail) -> Value) -> String {
        let mut detail = Detail { halvings: 0 };
        loop {
            let page = self.assemble(data(detail));
            if page.len() < MAX_BYTES || detail.of(MAX_BYTES) == 0 {
                return page;
            }
            detail.halvings += 1;
        }
    }

    fn assemble(&self, mut data: Value) -> String {
        clip_strings(&mut data);
        // With no `<` in it, no text of a user's can end the element or open a comment.
        let data = data.to_string().replace('<', "\\u003c");
        // The modules become one, so their imports of each other go.
        let lines = self.scripts.iter().flat_map(|script| script.split_inclusive('\n'));
        let script: String = lines.filter(|line| !line.starts_with("import ")).collect();
        let scripts = format!(
            "<script type=\"application/json\" id=\"data\">{data}</script>\n\
             <script type=\"module\">\n{script}</script>"
        );
        let style = format!("<style>\n{}</style>", self.styles.concat());
        self.markup.replacen("<!-- style -->", &style, 1).replacen("<!-- script -->", &scripts, 1)
    }
}

fn clip_strings(value: &mut Value) {
    match value {
        Value::String(text) if text.len() > MAX_TEXT => *text = clipped(text, MAX_TEXT),
        Value::Array(items) => items.iter_mut().for_each(clip_strings),
        Value::Object(fields) => fields.values_mut().for_each(clip_strings),
        _ => {}
    }
}
