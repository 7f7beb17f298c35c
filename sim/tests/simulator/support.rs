use sim::{Error, Launch, Machine, Module, Options, Report};

/// A buffer that holds `bytes`.
pub fn upload(machine: &mut Machine, label: &str, bytes: &[u8]) -> u64 {
    let address = machine.allocate(label, bytes.len() as u64).unwrap();
    machine.write(address, bytes).unwrap();
    address
}

pub fn download(machine: &Machine, address: u64, bytes: usize) -> Vec<u8> {
    let mut data = vec![0; bytes];
    machine.read(address, &mut data).unwrap();
    data
}

pub fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

/// A module whose kernel `test(out)` runs `body`. There `t` is the thread's x, `out` the buffer,
/// and `own` the thread's word of it. The body starts on line 5.
pub fn kernel(declarations: &str, body: &str) -> String {
    format!(
        ".version 8.0\n.target sm_90a\n{declarations} .entry test(.param .u64 buffer) {{ \
         .reg .b32 t, r<9>; .reg .b64 out, own, d<9>; .reg .pred p<9>;\n\
         ld.param.u64 out, [buffer]; mov.u32 t, %tid.x; mad.wide.u32 own, t, 4, out;\n{body}\n}}"
    )
}

/// Runs a [`kernel`] on 1024 zeroed words, and returns them.
pub fn run(
    ptx: &str,
    grid: [u32; 3],
    block: [u32; 3],
    options: &Options,
) -> Result<(Report, Vec<u32>), Error> {
    let mut machine = Machine::new();
    let out = upload(&mut machine, "out", &[0; 4096]);
    let launch = Launch::new("test", grid, block).argument(out.to_le_bytes());
    let report = machine.launch(&Module::parse(ptx)?, &launch, options)?;
    Ok((report, words(&download(&machine, out, 4096))))
}

/// Runs one warp that must have no findings.
pub fn run_warp(declarations: &str, body: &str) -> (Report, Vec<u32>) {
    let (report, out) = run(&kernel(declarations, body), [1; 3], [32, 1, 1], &seeded(0)).unwrap();
    assert_eq!(report.findings, []);
    (report, out)
}

/// It predicts too, so that every test shows that the sample survives its kernel and leaves no trace.
pub fn seeded(seed: u64) -> Options<'static> {
    let mut options = Options::default();
    (options.seed, options.predict, options.effort) = (seed, Some(sim::Gpu::H100), 0.002);
    options
}
