//! A caller's own PTX, launched by name.

use crate::api::{invalid, refused};
use crate::devices::on;
use warpline::{Arg, Device, ErrorKind, Geometry, SimOptions};

/// `scale(x: &[f32], factor: f32, y: *mut f32)`, which passes each value through the far end of
/// its dynamic shared memory.
const SCALE: &str = "
.version 6.3
.target sm_75
.address_size 64
.extern .shared .align 16 .b8 staging[];
.visible .entry scale(.param .align 8 .b8 x[16], .param .f32 factor, .param .u64 y) {
    .reg .pred %past; .reg .b32 %t, %slot; .reg .b64 %i, %len, %from, %to; .reg .f32 %value, %by;
    mov.u32 %t, %tid.x;
    cvt.u64.u32 %i, %t;
    ld.param.u64 %len, [x+8];
    setp.ge.u64 %past, %i, %len;
    @%past ret;
    ld.param.u64 %from, [x];
    ld.param.u64 %to, [y];
    ld.param.f32 %by, [factor];
    mad.lo.u64 %from, %i, 4, %from;
    mad.lo.u64 %to, %i, 4, %to;
    mov.u32 %slot, staging;
    mad.lo.u32 %slot, %t, 4, %slot;
    ld.f32 %value, [%from];
    st.shared.f32 [%slot+60000], %value;
    ld.shared.f32 %value, [%slot+60000];
    mul.f32 %value, %value, %by;
    st.f32 [%to], %value;
    ret;
}";

fn geometry() -> Geometry {
    Geometry::new([1; 3], [32, 1, 1]).shared_bytes(60_128)
}

on!(sim, gpu: it_runs_with_over_48_kib_of_shared_memory);
fn it_runs_with_over_48_kib_of_shared_memory(device: &Device) {
    let scale = device.load_ptx(SCALE).unwrap().function("scale").unwrap();
    let (x, mut y) = (device.upload(&[1.0, 2.0, 3.0]).unwrap(), device.zeros(4).unwrap());
    let args = [Arg::slice(&x), 2.5_f32.into(), Arg::pointer_mut(y.slice_mut(1..).unwrap())];
    // SAFETY: the kernel writes one float of `y` for each of `x`.
    unsafe { scale.launch(geometry(), &args) }.unwrap();
    assert_eq!(y.to_vec().unwrap(), [0.0, 2.5, 5.0, 7.5]);
}

on!(sim, gpu: arguments_are_checked_against_the_ptx);
fn arguments_are_checked_against_the_ptx(device: &Device) {
    let module = device.load_ptx(SCALE).unwrap();
    invalid(module.function("scal"), "its entries are: scale");
    let scale = module.function("scale").unwrap();
    let (x, foreign) = (device.zeros(0).unwrap(), Device::cpu().zeros(0).unwrap());
    // SAFETY: with an empty slice the kernel touches no memory.
    let launch = |args: &[Arg<'_>]| unsafe { scale.launch(geometry(), args) };
    let (slice, pointer, one) = (Arg::slice(&x), Arg::pointer(&x), Arg::from(1.0_f32));
    invalid(launch(&[]), "takes 3 arguments, and was given 0");
    invalid(
        launch(&[pointer.clone(), one.clone(), pointer.clone()]),
        "1 of `scale` must be a value",
    );
    invalid(launch(&[slice.clone(), 1_u32.into(), pointer.clone()]), "must be a float of 4 bytes");
    invalid(launch(&[slice.clone(), 1.0_f64.into(), pointer]), "and is a float of 8 bytes");
    invalid(launch(&[slice, one, Arg::pointer(&foreign)]), "another `Device`");
}

#[test]
fn the_simulator_catches_its_faults() {
    let device = Device::sim();
    let scale = device.load_ptx(SCALE).unwrap().function("scale").unwrap();
    let (x, mut short) = (device.zeros(3).unwrap(), device.zeros(2).unwrap());
    let args = [Arg::slice(&x), 1.0_f32.into(), Arg::pointer_mut(&mut short)];
    // SAFETY: on the simulator every launch is safe.
    let error = unsafe { scale.launch(geometry(), &args) }.unwrap_err();
    let warpline::Error::Finding { findings, .. } = &error else { panic!("{error}") };
    assert_eq!((findings[0].kind.name(), findings[0].thread), ("out-of-bounds", [2, 0, 0]));
    invalid(device.load_ptx(".version 6.3\n.entry {"), "line 2");
    refused(Device::cpu().load_ptx(SCALE), ErrorKind::Unsupported, "cannot run PTX");
}

on!(gpu: ptx_newer_than_the_driver_gives_its_log_and_the_remedy);
fn ptx_newer_than_the_driver_gives_its_log_and_the_remedy(device: &Device) {
    let error = device.load_ptx(&SCALE.replace(".version 6.3", ".version 99.9")).unwrap_err();
    let warpline::Error::Driver(details) = &error else { panic!("{error}") };
    assert!(details.log.contains("99.9"), "{error}");
    assert!(error.to_string().contains("update the NVIDIA driver"), "{error}");
}

on!(gpu: the_largest_kernel_can_be_a_devices_first_call);
fn the_largest_kernel_can_be_a_devices_first_call(device: &Device) {
    let top = crate::devices::every_way(device, warpline::Op::Matmul).pop().unwrap();
    crate::case::Case::new([300, 300, 300], top).check(&Device::gpu(0).unwrap());
}

#[test]
fn the_simulator_refuses_what_its_card_would() {
    let launch = |card, ptx: &str, geometry| {
        let device = Device::sim_with(SimOptions::new().card(card).unwrap());
        let (scale, x) = (device.load_ptx(ptx)?.function("scale")?, device.zeros(0)?);
        // SAFETY: on the simulator every launch is safe.
        unsafe { scale.launch(geometry, &[Arg::slice(&x), 1_f32.into(), Arg::pointer(&x)]) }
    };
    for (target, runs_on, refused_on) in [("sm_80", "L4", "T4"), ("sm_90a", "H100", "B200")] {
        let ptx = SCALE.replace("sm_75", target);
        launch(runs_on, &ptx, geometry()).unwrap();
        invalid(launch(refused_on, &ptx, geometry()), "cannot load PTX for");
    }
    launch("H100", SCALE, geometry().shared_bytes(200_000)).unwrap();
    invalid(launch("T4", SCALE, geometry().shared_bytes(200_000)), "at most 65536");

    let block = |threads| Geometry::new([1; 3], [threads, 1, 1]);
    let noted = format!("{SCALE}\n// @registers scale 65\n");
    launch("H100", &noted, block(896)).unwrap();
    invalid(launch("H100", &noted, block(897)), "room for 896 threads");
}

on!(sim, gpu: it_runs_on_borrowed_memory_and_on_a_gpu_a_borrowed_stream);
fn it_runs_on_borrowed_memory_and_on_a_gpu_a_borrowed_stream(device: &Device) {
    let is_gpu = !device.raw_stream().is_null();
    let owner = if is_gpu { Device::gpu(0).unwrap() } else { device.clone() };
    let scale = device.load_ptx(SCALE).unwrap().function("scale").unwrap();
    let owned = owner.upload(&[1.0, 2.0, 0.0, 0.0]).unwrap();
    // SAFETY: the halves lie apart, and their owner next uses them on the same stream.
    unsafe {
        let [x, mut y] = [0, 8].map(|at| device.borrow::<f32>(owned.address() + at, 2).unwrap());
        let args =
            vec![("x", Arg::slice(&x)), ("by", 3_f32.into()), ("y", Arg::pointer_mut(&mut y))];
        let call = scale.with(args);
        let queued = call.launch_on(owner.raw_stream(), geometry());
        if !is_gpu {
            refused(queued, ErrorKind::Unsupported, "has no streams");
            call.launch(geometry()).unwrap();
        }
    }
    assert_eq!(owned.to_vec().unwrap(), [1.0, 2.0, 3.0, 6.0]);
}
