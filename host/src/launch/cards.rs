//! Cards' published rates. A compute capability is not enough to plan by: an L40S and an RTX 4090
//! share one, and the first's tensor cores are twice as fast.

use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use sim::Gpu;

/// One card's data sheet.
#[derive(Debug, PartialEq)]
pub(crate) struct Card(pub Gpu);

impl Deref for Card {
    type Target = Gpu;

    fn deref(&self) -> &Gpu {
        &self.0
    }
}

const fn card(
    name: &'static str,
    capability: (u32, u32),
    multiprocessors: u32,
    [fp32, fp16, bandwidth, l2]: [f32; 4],
) -> Card {
    Card(Gpu { name, capability, multiprocessors, fp32, fp16, bandwidth, l2 })
}

const T4: Card = card("T4", (7, 5), 40, [8.1, 65.0, 320.0, 4.0]);
const A100: Card = card("A100", (8, 0), 108, [19.5, 312.0, 1555.0, 40.0]);
const RTX_3090: Card = card("RTX 3090", (8, 6), 82, [35.6, 71.0, 936.0, 6.0]);
const RTX_4090: Card = card("RTX 4090", (8, 9), 128, [82.6, 165.2, 1008.0, 72.0]);
pub(super) const H100: Card = Card(Gpu::H100);
pub(super) const H200: Card = card("H200", (9, 0), 132, [66.9, 989.4, 4800.0, 60.0]);
const H20: Card = card("H20", (9, 0), 78, [44.0, 148.0, 4000.0, 60.0]);
const B200: Card = card("B200", (10, 0), 148, [75.0, 2250.0, 7700.0, 126.0]);
const RTX_5090: Card = card("RTX 5090", (12, 0), 170, [104.8, 209.5, 1792.0, 96.0]);

pub(crate) static CARDS: &[Card] = &[
    T4,
    A100,
    card("A30", (8, 0), 56, [10.3, 165.0, 933.0, 24.0]),
    card("A2", (8, 6), 10, [4.5, 18.0, 200.0, 2.0]),
    card("A10", (8, 6), 72, [31.2, 125.0, 600.0, 6.0]),
    card("A10G", (8, 6), 80, [35.0, 70.0, 600.0, 6.0]),
    card("A40", (8, 6), 84, [37.4, 149.7, 696.0, 6.0]),
    card("RTX A4000", (8, 6), 48, [19.2, 76.7, 448.0, 4.0]),
    card("RTX A5000", (8, 6), 64, [27.8, 111.1, 768.0, 6.0]),
    card("RTX A6000", (8, 6), 84, [38.7, 154.8, 768.0, 6.0]),
    card("RTX 3080", (8, 6), 68, [29.8, 59.5, 760.0, 5.0]),
    RTX_3090,
    card("L4", (8, 9), 58, [30.3, 121.0, 300.0, 48.0]),
    card("L40", (8, 9), 142, [90.5, 181.0, 864.0, 96.0]),
    card("L40S", (8, 9), 142, [91.6, 362.0, 864.0, 96.0]),
    card("RTX 6000 Ada", (8, 9), 142, [91.1, 364.2, 960.0, 96.0]),
    card("RTX 4080", (8, 9), 76, [48.7, 97.5, 717.0, 64.0]),
    RTX_4090,
    H100,
    H200,
    card("H800", (9, 0), 132, [66.9, 989.4, 3350.0, 50.0]),
    card("GH200", (9, 0), 132, [66.9, 989.4, 4000.0, 60.0]),
    H20,
    B200,
    RTX_5090,
];

impl Card {
    /// The card that `name` mentions, as in `NVIDIA A100-SXM4-80GB` or `rtx4090`. Only whole words
    /// count, since an A10G is no A10.
    pub fn named(name: &str) -> Option<&'static Self> {
        let words: Vec<_> = name.split(|c: char| !c.is_ascii_alphanumeric()).collect();
        let mentions = |card: &Self| {
            let (wanted, most) = (card.name.replace(' ', ""), card.name.split(' ').count());
            let mut runs = (1..=most).flat_map(|len| words.windows(len));
            runs.any(|run| run.concat().eq_ignore_ascii_case(&wanted))
        };
        CARDS.iter().find(|card| mentions(card))
    }

    /// What is assumed of a card that is not listed. Where cards of one capability differ, it is
    /// the one with the slowest tensor cores.
    pub const fn standing_in_for(capability: (u32, u32)) -> &'static Self {
        match capability {
            (..8, _) => &T4,
            (8, 0) => &A100,
            (8, ..9) => &RTX_3090,
            (8, _) => &RTX_4090,
            (9, _) => &H20,
            (10, _) => &B200,
            _ => &RTX_5090,
        }
    }

    /// How many times faster three FP16 products are than one in FP32, at the published rates.
    pub fn tensor_gain(&self) -> f32 {
        self.fp16 / 3.0 / self.fp32
    }

    /// Multiply-adds in FP32 and in FP16, and bytes, that one multiprocessor has in a microsecond.
    pub(super) fn each_multiprocessor(&self) -> [f32; 3] {
        [self.fp32 * 0.5e6, self.fp16 * 0.5e6, self.bandwidth * 1e3]
            .map(|rate| rate / self.multiprocessors as f32)
    }
}

impl FromStr for &'static Card {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Card::named(name).ok_or_else(|| {
            let names: Vec<_> = CARDS.iter().map(|card| card.name).collect();
            format!("not a listed card; those are {}", names.join(", "))
        })
    }
}

/// Its rates, and what they predict.
impl fmt::Display for Card {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Gpu { name, fp32, fp16, .. }, gain) = (self.0, self.tensor_gain());
        write!(f, "the {name}'s published {fp32} TFLOP/s in FP32 and {fp16} in FP16 ")?;
        write!(f, "predict a gain of {gain:.2} from tensor cores")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_card_answers_to_its_name_however_it_is_typed() {
        for card in CARDS {
            for gap in [" ", "-", ""] {
                assert_eq!(Card::named(&card.name.to_lowercase().replace(' ', gap)), Some(card));
            }
        }
    }
}
