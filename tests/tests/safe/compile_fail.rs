//! The borrow and thread rules, as the compiler enforces them.

use clforge::*;
use clforge_tests::{Run, root, scratch_crate};
use serde_json::Value;

/// Each statement and its error. The compiler checks borrows only where types are right, so each has a function.
const CASES: &[(&str, &str)] = &[
    ("unsafe { q.start_read(b, 0, &mut v, &[]) }?.wait()?; v[0] = 1; k.set_arg(0, b)?;", ""),
    ("std::thread::scope(|s| { s.spawn(|| k.set_arg(0, 1)); s.spawn(|| q.read(b, 0, &mut v, &[])); });", ""),
    // What could be undefined behaviour is unsafe.
    ("q.launch(k, [1], &[])?;", "E0133"),
    ("q.start_read(b, 0, &mut v, &[])?.wait()?;", "E0133"),
    ("q.start_write(b, 0, &v, &[])?.wait()?;", "E0133"),
    ("q.start_read_image(i, i.whole(), &mut v, &[])?.wait()?;", "E0133"),
    ("q.start_write_image(i, i.whole(), &v, &[])?.wait()?;", "E0133"),
    ("Buffer::<u8>::uninit(c, Access::Read, 1)?;", "E0133"),
    ("Program::from_binaries(c, &[b\"\"], \"\")?;", "E0133"),
    // A transfer keeps its slice.
    ("let _t = unsafe { q.start_read(b, 0, &mut v, &[]) }?; let _ = v.first();", "E0502"),
    ("let _t = unsafe { q.start_write(b, 0, &v, &[]) }?; v.clear();", "E0502"),
    ("let _t = unsafe { q.start_read_image(i, i.whole(), &mut v, &[]) }?; drop(v);", "E0505"),
    ("let _t = { let w = vec![1_u8]; unsafe { q.start_write_image(i, i.whole(), &w, &[]) }? };", "E0597"),
    // One thread at a time has a kernel.
    ("std::thread::scope(|s| { s.spawn(|| k.set_arg(0, 1)); s.spawn(|| k.set_arg(1, 1)); });", "E0499"),
    ("std::sync::Arc::new(k.try_clone()?).set_arg(0, 1)?;", "E0596"),
    ("let shared: &Kernel = k; unsafe { q.launch(shared, [1], &[]) }?;", "E0308"),
    ("Kernel::clone(k);", "E0277"),
    // Only plain data crosses, and only an object's own queries are asked.
    ("Buffer::from_slice(c, Access::Read, &[true])?;", "E0277"),
    ("q.read_image(i, i.whole(), &mut [&0_u8], &[])?;", "E0277"),
    ("k.set_arg(0, (1_u8, 1_u32))?;", "E0277"),
    ("k.set_arg(0, b.as_raw())?;", "E0277"),
    ("q.read(b, 0, &mut [0_u32], &[])?;", "E0308"),
    ("b.info(query::CL_DEVICE_NAME)?;", "E0308"),
];

#[test]
fn the_compiler_refuses_each_misuse() {
    let function = |(number, (statement, _)): (usize, &(&str, &str))| {
        let parameters = "c: &Context, q: &Queue, k: &mut Kernel, b: &Buffer<u8>, i: &Image2D, mut v: Vec<u8>";
        format!("fn case_{number}({parameters}) -> Result<()> {{ {statement} Ok(()) }}\n")
    };
    let source = CASES.iter().enumerate().map(function).collect::<String>() + "use clforge::*;";
    let folder = tempfile::tempdir().unwrap();
    let manifest = format!("[dependencies]\nclforge.path = {:?}", root().join("runtime/clforge"));
    let mut cargo = scratch_crate(folder.path(), "misuse", &manifest, &[("src/lib.rs", &source)]);
    let output = cargo.args(["check", "--message-format=json"]).fail().stdout;

    let mut found = vec![String::new(); CASES.len()];
    for line in output.lines() {
        let message = &serde_json::from_str::<Value>(line).unwrap()["message"];
        if message["level"] == "error" {
            let line = message["spans"][0]["line_start"].as_u64().unwrap_or_else(|| panic!("{message}"));
            found[line as usize - 1] = message["code"]["code"].as_str().unwrap().into();
        }
    }
    assert_eq!(CASES.iter().zip(&found).map(|(case, code)| (case.0, &**code)).collect::<Vec<_>>(), CASES);
}

/// Every object can be moved to another thread, and shared between threads.
const _: fn() = || {
    fn crosses_threads<T: Send + Sync>() {}
    crosses_threads::<(Platform, Device, Context, Queue, Buffer<f32>, Image3D, Sampler, Program, Kernel, Event, Error)>(
    );
};
