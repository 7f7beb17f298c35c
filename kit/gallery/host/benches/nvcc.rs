//! Times each kernel on a GPU beside its twin in twins.cu, and fails if one has under its
//! target's share of the twin's speed. `nvcc` must be on `PATH`.

use std::error::Error;
use std::fs;
use std::process::Command;
use std::time::Duration;

use gallery::kernels::{self, Kernels};
use warpline::{Arg, Call, Device, DeviceArray, Geometry, Module, Pod, bf16};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Each array of floats is 256 MiB, far more than a GPU's caches.
const SIDE: u32 = 8192;
const LEN: usize = (SIDE * SIDE) as usize;

fn main() -> Result<()> {
    let device = Device::gpu(0)?;
    let (ours, twins) = (kernels::load(&device)?, compile_twins(&device)?);
    let mut race = Race { device: &device, twins: &twins, target: 0.9, missed: vec![] };
    println!("{device}\n{:<26}{:>10}{:>10}{:>8}", "Kernel", "Rust, µs", "nvcc, µs", "Speed");
    basics(&mut race, &ours)?;
    matmul(&mut race, &ours)?;
    race.target = 0.95;
    layers(&mut race, &ours)?;
    match race.missed[..] {
        [] => Ok(()),
        _ => Err(format!("under the target: {}", race.missed.join(", ")).into()),
    }
}

fn noise(i: usize) -> u8 {
    ((i as u32).wrapping_pow(2).wrapping_mul(0x9e37_79b9) >> 24) as u8
}

/// Scattered multiples of 1/32, from −4 to 4.
fn halves(device: &Device, len: usize, seed: usize) -> Result<DeviceArray<bf16>> {
    let value = |i| bf16::from_f32(f32::from(noise(i + seed)) / 32.0 - 4.0);
    Ok(device.upload_of(&Vec::from_iter((0..len).map(value)))?)
}

fn basics(race: &mut Race, ours: &Kernels) -> Result<()> {
    let (device, twins) = (race.device, race.twins);
    let bytes: Vec<_> = (0..LEN).map(noise).collect();
    let x = device.upload(&Vec::from_iter(bytes.iter().map(|&byte| f32::from(byte) / 16.0)))?;
    let bytes = device.upload_of(&bytes)?;
    let (len, each) = (Arg::from(LEN as u32), |count| Geometry::covering(LEN / count, 256));

    let [mut a, mut b] = [device.zeros(1)?, device.zeros(1)?];
    let twin = [Arg::pointer(&x), len.clone(), Arg::pointer_mut(&mut b)];
    race.run("reduce", each(8), ours.reduce(&x, &mut a), &twin)?;

    let ones = vec![1_u32; LEN];
    let [mut a, mut b] = [device.upload_of(&ones)?, device.upload_of(&ones)?];
    let [mut a_totals, mut b_totals] =
        [device.zeros_of(LEN / 256)?, device.zeros_of::<u32>(LEN / 256)?];
    let twin = [Arg::pointer_mut(&mut b), len.clone(), Arg::pointer_mut(&mut b_totals)];
    race.run("scan_blocks", each(1), ours.scan_blocks(&mut a, &mut a_totals), &twin)?;
    race.run("add_earlier_blocks", each(1), ours.add_earlier_blocks(&mut a, &a_totals), &twin)?;
    agree(&a, &b, |a, b| a == b)?;

    let [mut a, mut b] = [device.zeros_of(256)?, device.zeros_of::<u32>(256)?];
    let twin = [Arg::pointer(&bytes), len, Arg::pointer_mut(&mut b)];
    race.run("histogram", each(64), ours.histogram(&bytes, &mut a), &twin)?;
    agree(&a, &b, |a, b| a == b)?;

    let [mut a, mut b] = [device.zeros(LEN)?, device.zeros(LEN)?];
    let twin = [Arg::pointer(&x), Arg::pointer_mut(&mut b), SIDE.into(), SIDE.into()];
    let tiles = Geometry::new([SIDE / 32, SIDE / 32, 1], [32, 8, 1]);
    race.run("transpose", tiles, ours.transpose(&x, &mut a, SIDE, SIDE), &twin)?;
    agree(&a, &b, |a, b| a == b)?;

    let twin = [Arg::pointer(&x), Arg::pointer_mut(&mut b), 2048_u32.into()];
    race.run("softmax", each(8), ours.softmax(&x, &mut a, 2048), &twin)?;
    agree(&a, &b, |a, b| (a - b).abs() <= 1e-5 * b)?;

    ours.set_variable("FILTER", &[0.25_f32; 15])?;
    twins.set_variable("FILTER", &[0.25_f32; 15])?;
    let [mut a, mut b] = [device.zeros(LEN - 14)?, device.zeros(LEN - 14)?];
    let twin = [Arg::pointer(&x), Arg::pointer_mut(&mut b), (LEN as u32 - 14).into()];
    race.run("convolve", each(1), ours.convolve(&x, &mut a), &twin)?;
    agree(&a, &b, |a, b| a == b)
}

fn matmul(race: &mut Race, ours: &Kernels) -> Result<()> {
    let (device, n, len) = (race.device, SIDE / 2, LEN / 4);
    let (x, y) = (halves(device, len, 0)?, halves(device, len, 1)?);
    let [mut a, mut b] = [device.zeros(len)?, device.zeros(len)?];
    let (size, tiles) = (Arg::from(n), Geometry::new([n / 128, n / 128, 1], [256, 1, 1]));
    let arrays = [Arg::pointer(&x), Arg::pointer(&y), Arg::pointer_mut(&mut b)];
    let twin = [&arrays[..], &vec![size; 3]].concat();
    race.run("matmul_bf16", tiles, ours.matmul_bf16(&x, &y, &mut a, n, n, n), &twin)?;
    agree(&a, &b, |a, b| a == b)
}

/// A batch of 16,384 tokens, each with 4,096 values.
fn layers(race: &mut Race, ours: &Kernels) -> Result<()> {
    const WIDTH: u32 = 4096;
    const ROWS: u32 = LEN as u32 / WIDTH;
    let (device, width) = (race.device, Arg::from(WIDTH));
    let (x, dy) = (halves(device, LEN, 0)?, halves(device, LEN, 1)?);
    let weight = halves(device, WIDTH as usize, 2)?;
    let [mut a, mut b] = [device.zeros_of(LEN)?, device.zeros_of::<bf16>(LEN)?];
    let by_rows = Geometry::new([ROWS, 1, 1], [256, 1, 1]);
    // One step of `bf16`, or what is left where terms cancel.
    let close =
        |a: bf16, b: bf16| (a.to_f32() - b.to_f32()).abs() <= b.to_f32().abs() / 128.0 + 2e-6;

    let twin = [Arg::pointer(&x), Arg::pointer_mut(&mut b), (LEN as u32).into()];
    race.run("gelu", Geometry::covering(LEN / 8, 256), ours.gelu(&x, &mut a), &twin)?;
    agree(&a, &b, close)?;

    let twin = [Arg::pointer(&x), Arg::pointer_mut(&mut b), width.clone()];
    race.run("online_softmax", by_rows, ours.online_softmax(&x, &mut a, WIDTH), &twin)?;
    agree(&a, &b, close)?;

    let positions = device.upload_of(&Vec::from_iter(0..ROWS as i32))?;
    let frequencies = Vec::from_iter((0..64).map(|i| 1e4_f32.powf(i as f32 / -64.0)));
    let frequencies = device.upload(&frequencies)?;
    let inputs = [Arg::pointer(&x), Arg::pointer(&positions), Arg::pointer(&frequencies)];
    let twin = [inputs, [32_u32.into(), Arg::pointer_mut(&mut b), 64_u32.into()]].concat();
    let call = ours.rotary(&x, &positions, &frequencies, 32, &mut a);
    race.run("rotary", Geometry::new([ROWS, 1, 1], [8, 8, 1]), call, &twin)?;
    agree(&a, &b, close)?;

    let [mut scales, mut twins] = [device.zeros(ROWS as usize)?, device.zeros(ROWS as usize)?];
    let outputs = [Arg::pointer_mut(&mut b), Arg::pointer_mut(&mut twins), width.clone()];
    let twin = [[Arg::pointer(&x), Arg::pointer(&weight), 1e-6_f32.into()], outputs].concat();
    race.run("rms_norm", by_rows, ours.rms_norm(&x, &weight, 1e-6, &mut a, &mut scales), &twin)?;
    agree(&a, &b, close)?;

    let inputs = [Arg::pointer(&x), Arg::pointer(&weight), Arg::pointer(&scales)];
    let twin = [inputs, [Arg::pointer(&dy), Arg::pointer_mut(&mut b), width.clone()]].concat();
    let call = ours.rms_norm_backward(&x, &weight, &scales, &dy, &mut a);
    race.run("rms_norm_backward", by_rows, call, &twin)?;
    agree(&a, &b, close)?;

    let [mut a, mut b] = [device.zeros(WIDTH as usize)?, device.zeros(WIDTH as usize)?];
    let inputs = [Arg::pointer(&x), Arg::pointer(&scales), Arg::pointer(&dy)];
    let twin = [inputs, [Arg::pointer_mut(&mut b), ROWS.into(), width]].concat();
    let call = ours.rms_norm_weight_backward(&x, &scales, &dy, &mut a);
    race.run("rms_norm_weight_backward", Geometry::new([2, 256, 1], [256, 1, 1]), call, &twin)?;
    // Each launch adds to the last, in any order.
    agree(&a, &b, |a, b| (a - b).abs() <= 1e-3 * b.abs().max(1e4))
}

fn compile_twins(device: &Device) -> Result<Module> {
    let (major, minor) = device.info().capability;
    let mut nvcc = Command::new("nvcc");
    let ptx = std::env::temp_dir().join(format!("twins-{}.ptx", std::process::id()));
    nvcc.args(["-O3", "--ptx", &format!("-arch=sm_{major}{minor}"), "benches/twins.cu", "-o"])
        .arg(&ptx);
    let output = nvcc.output().map_err(|error| format!("cannot run nvcc: {error}"))?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    let text = fs::read_to_string(&ptx)?;
    fs::remove_file(ptx)?;
    Ok(device.load_ptx(&text)?)
}

struct Race<'a> {
    device: &'a Device,
    twins: &'a Module,
    /// The least share of a twin's speed.
    target: f64,
    missed: Vec<&'static str>,
}

impl Race<'_> {
    /// Takes the median of 15 turns each, of 10 launches a turn.
    fn run(
        &mut self,
        name: &'static str,
        geometry: Geometry,
        ours: Call,
        args: &[Arg],
    ) -> Result<()> {
        let twin = self.twins.function(name)?;
        // SAFETY: the caller gives each kernel the arrays and the geometry that it asks for.
        let launches: [&dyn Fn() -> _; 2] =
            [&|| unsafe { ours.launch(geometry) }, &|| unsafe { twin.launch(geometry, args) }];
        let mut times: [Vec<Duration>; 2] = Default::default();
        for _ in 0..15 {
            for (launch, times) in launches.iter().zip(&mut times) {
                times.push(self.device.time(|| (0..10).try_for_each(|_| launch().map(drop)))? / 10);
            }
        }
        let [rust, nvcc] = times.map(|mut times| {
            times.sort();
            times[times.len() / 2].as_secs_f64() * 1e6
        });
        println!("{name:<26}{rust:>10.1}{nvcc:>10.1}{:>8.3}", nvcc / rust);
        self.missed.extend((nvcc / rust < self.target).then_some(name));
        Ok(())
    }
}

fn agree<T: Pod>(
    ours: &DeviceArray<T>,
    twins: &DeviceArray<T>,
    close: fn(T, T) -> bool,
) -> Result<()> {
    match ours
        .to_vec()?
        .into_iter()
        .zip(twins.to_vec()?)
        .position(|(ours, twins)| !close(ours, twins))
    {
        Some(at) => Err(format!("the two results differ at element {at}").into()),
        None => Ok(()),
    }
}
