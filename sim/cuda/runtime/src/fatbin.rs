//! The images that nvcc puts in a program: PTX, and machine code, of which only the kernels' counts
//! of registers are wanted.

use std::collections::HashMap;
use std::io::Read;

use object::{Object, ObjectSection, ObjectSymbol, SymbolIndex};

pub(crate) const HEADER_BYTES: usize = 16;
const PTX: u64 = 1;
const MACHINE_CODE: u64 = 2;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;

pub(crate) struct Fatbin<'a>(Vec<Image<'a>>);

struct Image<'a> {
    header: &'a [u8],
    payload: &'a [u8],
}

/// The little-endian number in `length` bytes at `offset`.
fn field(bytes: &[u8], offset: usize, length: usize) -> Option<u64> {
    Some(bytes.get(offset..offset + length)?.iter().rfold(0, |all, &it| all << 8 | u64::from(it)))
}

/// How many bytes follow a header.
pub(crate) fn length(header: &[u8]) -> Option<u64> {
    field(header, 0, 4).filter(|&magic| magic == 0xba55_ed50).and(field(header, 8, 8))
}

impl<'a> Fatbin<'a> {
    /// Takes what follows the header.
    pub fn new(mut bytes: &'a [u8]) -> Self {
        let images = std::iter::from_fn(|| {
            let header = bytes.split_off(..field(bytes, 4, 4)?.max(64) as usize)?;
            Some(Image { header, payload: bytes.split_off(..field(header, 8, 8)? as usize)? })
        });
        Self(images.collect())
    }

    /// The newest PTX that a GPU of this architecture runs, and the architecture that it is for.
    pub fn ptx(&self, architecture: u32) -> Option<(String, u32)> {
        let (bytes, own) = self.newest(PTX, architecture)?;
        Some((String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_owned(), own))
    }

    /// The registers of a thread in each kernel.
    pub fn registers(&self, architecture: u32) -> Option<HashMap<String, u64>> {
        const SIZED: u64 = 4;
        const REGISTERS: u64 = 0x2f;
        let (bytes, _) = self.newest(MACHINE_CODE, architecture)?;
        let file = object::File::parse(&*bytes).ok()?;
        let (mut records, mut counts) =
            (file.section_by_name(".nv.info")?.data().ok()?, HashMap::new());
        while let Some(head) = records.split_off(..4) {
            let length = if field(head, 0, 1)? == SIZED { field(head, 2, 2)? } else { 0 };
            let value = records.split_off(..length as usize)?;
            if field(head, 1, 1)? == REGISTERS {
                let symbol =
                    file.symbol_by_index(SymbolIndex(field(value, 0, 4)? as usize)).ok()?;
                counts.insert(symbol.name().ok()?.to_owned(), field(value, 4, 4)?);
            }
        }
        Some(counts)
    }

    fn newest(&self, kind: u64, architecture: u32) -> Option<(Vec<u8>, u32)> {
        let of_kind = self.0.iter().filter(|image| field(image.header, 0, 2) == Some(kind));
        let targets = of_kind.filter_map(|image| Some((field(image.header, 28, 4)? as u32, image)));
        let (own, image) = targets.filter(|it| it.0 <= architecture).max_by_key(|it| it.0)?;
        Some((image.contents()?, own))
    }
}

impl Image<'_> {
    fn contents(&self) -> Option<Vec<u8>> {
        let flags = field(self.header, 40, 8)?;
        let packed = self.payload.get(..field(self.header, 16, 4)? as usize)?;
        if flags & ZSTD != 0 {
            let mut bytes = Vec::new();
            ruzstd::decoding::StreamingDecoder::new(packed).ok()?.read_to_end(&mut bytes).ok()?;
            Some(bytes)
        } else if flags & LZ4 != 0 {
            lz4_flex::block::decompress(packed, field(self.header, 56, 4)? as usize).ok()
        } else {
            Some(self.payload.to_vec())
        }
    }
}
