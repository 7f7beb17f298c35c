//! The record that both of host/python/benchmark's comparisons with PyTorch write.

use serde::Deserialize;

#[derive(Deserialize)]
pub struct Record<Row> {
    pub card: String,
    torch: String,
    commit: String,
    rows: Vec<InTable<Row>>,
}

#[derive(Deserialize)]
struct InTable<Row> {
    table: String,
    #[serde(flatten)]
    row: Row,
}

impl<Row> Record<Row> {
    pub fn machine(&self) -> String {
        format!("{}, PyTorch {}, commit {}.", self.card, self.torch, self.commit)
    }

    pub fn table(&self, name: &'static str) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(move |it| it.table == name).map(|it| &it.row)
    }
}
