//! What a program is made from, and the names of its kernels.

use super::builds::diagnose_missing_executable;
use crate::{
    Objects,
    case::{Case, WORD, broken, count_of, listed},
    driver::{Driver, Object},
    finding::Checked,
    kernel::{spir_v, tokens},
};
use clforge::{
    query,
    rules::check_kernel_name,
    sys::{
        meta::{Command, Handle, Kind, Length, ParamRole, Role},
        *,
    },
};
use clforge_support::memory;

const BINARY_ADVICE: &str = "a binary must be whole, and from the same device and driver: build from source again, \
                             and keep the driver's version and a checksum with a cached binary";

/// Only the driver can judge a binary, and some crash on a damaged one. This tells of it, in case the call never returns.
#[cold]
pub fn warn_of_binaries(case: &Case<impl Objects>) -> Checked {
    let binaries = binaries(case);
    if case.failure.is_none() && !binaries.is_empty() {
        broken!(case, InvalidBinary, CL_SUCCESS; "the driver was reading {}\n{BINARY_ADVICE}", binaries.join(", and "));
    }
    Ok(())
}

/// The answer to `CL_PROGRAM_BINARIES` goes where the caller's array of addresses says, and drivers crash on a wrong one.
#[inline(never)]
pub fn warn_of_room_for_binaries(case: &Case<impl Objects>) -> Checked {
    if case.bits(1) != u64::from(CL_PROGRAM_BINARIES) {
        return Ok(());
    }
    let Some(array) = case.info().params.iter().position(|param| param.written.is_some()) else { return Ok(()) };
    let Some(program) = case.argument(Handle::cl_program) else { return Ok(()) };
    let count = case.driver.devices_of(program).len().min(case.size(count_of(case.param(array))) / WORD);
    for (index, address) in memory::words(case.bits(array), WORD, count).enumerate() {
        if !memory::is_readable(address) {
            let advice = "CL_PROGRAM_BINARIES takes an array with the address of room for each device's binary";
            broken!(case, UnreadableArgument, CL_SUCCESS;
                "{}[{index}] is {address:#x}, where there is no memory: {advice}", case.param(array).name);
        }
    }
    Ok(())
}

pub fn diagnose_binaries(case: &Case<impl Objects>) -> Checked {
    if let Some(index) = binary_lengths(case).iter().position(|&length| length == 0) {
        broken!(case, InvalidBinary, CL_INVALID_VALUE; "lengths[{index}] is 0, but a binary cannot be empty");
    }
    let Some(status) = case.failed_with(&[CL_INVALID_BINARY, CL_BUILD_PROGRAM_FAILURE]) else { return Ok(()) };
    diagnose_other_form(case, status)?;
    let mut refused = binaries(case);
    if refused.len() > 1
        && let Some(statuses) = case.info().position(ParamRole::ElementStatus)
    {
        let mut statuses = memory::words(case.bits(statuses), size_of::<cl_int>(), refused.len());
        refused.retain(|_| statuses.next() != Some(0));
    }
    if !refused.is_empty() {
        broken!(case, InvalidBinary, status; "the driver refused {}\n{BINARY_ADVICE}", refused.join(", or "));
    }
    Ok(())
}

/// A binary that is a program in a form which another command takes.
fn diagnose_other_form(case: &Case<impl Objects>, status: cl_int) -> Checked {
    const MOST_EXAMINED_BYTES: u64 = 1 << 16;
    let Some(position) = case.info().params.iter().position(|param| param.element_lengths.is_some()) else {
        return Ok(());
    };
    let lengths = binary_lengths(case);
    for (index, address) in memory::words(case.bits(position), WORD, lengths.len()).enumerate() {
        let start = memory::with(address, lengths[index].min(MOST_EXAMINED_BYTES) as usize, <[u8]>::to_vec);
        let is_kernel_head = |words: &[&str]| matches!(words, ["kernel" | "__kernel", "void"]);
        let form = match str::from_utf8(start.strip_suffix(&[0]).unwrap_or(&start)) {
            _ if start.starts_with(&spir_v::MAGIC.to_ne_bytes()) => "SPIR-V, which clCreateProgramWithIL takes",
            Ok(text) if !text.contains('\0') && tokens(text).windows(2).any(is_kernel_head) => {
                "the text of a source, which clCreateProgramWithSource takes"
            }
            _ => continue,
        };
        broken!(case, InvalidBinary, status; "{}[{index}] is {form}", case.param(position).name);
    }
    Ok(())
}

/// The length of each binary that the call is given.
fn binary_lengths(case: &Case<impl Objects>) -> Vec<u64> {
    let info = case.info();
    match info.params.iter().find(|param| param.element_lengths.is_some()) {
        Some(binaries) if info.position(ParamRole::ElementStatus).is_some() => {
            memory::words(case.size(binaries.element_lengths) as u64, WORD, case.size(count_of(binaries))).collect()
        }
        _ => Vec::new(),
    }
}

/// Each binary that the call is given or is to build, in words.
fn binaries(case: &Case<impl Objects>) -> Vec<String> {
    let driver = case.driver;
    let describe = |binary: String, device: Object| {
        let [name, version] = [query::CL_DEVICE_NAME, query::CL_DRIVER_VERSION]
            .map(|query| driver.info(device, query).unwrap_or_default());
        format!("the binary of {binary} for {} ({name}, CL_DRIVER_VERSION {version})", case.name(device.address()))
    };
    let Some(program) = case.argument(Handle::cl_program) else {
        let given = binary_lengths(case).into_iter().zip(case.arguments(Handle::cl_device_id));
        return given.map(|(length, device)| describe(format!("{length} bytes"), device)).collect();
    };
    let is_from_binary = case.info().has(Role::Builds)
        && driver.info(program, query::CL_PROGRAM_SOURCE).is_some_and(|source| source.is_empty())
        && !driver.has_il(program)
        && (case.failure == Some(CL_INVALID_BINARY) || has_binary(driver, program));
    let devices = if is_from_binary { driver.devices_of(program) } else { Vec::new() };
    devices.into_iter().map(|device| describe(case.name(program.address()), device)).collect()
}

/// Built-in kernels and an empty source look like a binary in all but this. Before a build, PoCL tells only the type.
fn has_binary(driver: Driver, program: Object) -> bool {
    let binary_type = |device| driver.build_info(program, device, query::CL_PROGRAM_BINARY_TYPE);
    driver.devices_of(program).into_iter().filter_map(binary_type).any(|own| own != CL_PROGRAM_BINARY_TYPE_NONE)
        || driver.info(program, query::CL_PROGRAM_BINARY_SIZES).is_some_and(|sizes| sizes.iter().any(|&size| size != 0))
}

pub fn diagnose_intermediate_language(case: &Case<impl Objects>) -> Checked {
    if !matches!(case.call.command(), Command::clCreateProgramWithIL | Command::clCreateProgramWithILKHR) {
        return Ok(());
    }
    let (Some(status), Some(context)) =
        (case.failed_with(&[CL_INVALID_VALUE, CL_INVALID_BINARY]), case.argument(Handle::cl_context))
    else {
        return Ok(());
    };
    let (address, length @ 1..) = (case.bits(1), case.size(2)) else { return Ok(()) };
    let languages = case
        .driver
        .devices_of(context)
        .into_iter()
        .filter_map(|device| case.driver.info(device, query::CL_DEVICE_IL_VERSION));
    let languages: Vec<_> = languages.filter(|languages| !languages.trim().is_empty()).collect();
    if languages.is_empty() {
        broken!(case, Unsupported, status;
            "{} takes no intermediate language (see CL_DEVICE_IL_VERSION)", case.name(context.address()));
    }
    let languages = listed(languages);
    let what = match memory::words(address, 4, (length / 4).min(2)).collect::<Vec<_>>()[..] {
        _ if address == 0 => return Ok(()),
        [magic, version] if magic == u64::from(spir_v::MAGIC) => {
            format!("they are marked as SPIR-V {}.{}", version >> 16 & 0xFF, version >> 8 & 0xFF)
        }
        _ => "they do not start as SPIR-V does".into(),
    };
    broken!(case, InvalidBinary, status;
        "the driver cannot read these {length} bytes; {what}, and CL_DEVICE_IL_VERSION is {languages}")
}

pub fn diagnose_kernel_names(case: &Case<impl Objects>) -> Checked {
    let info = case.info();
    let wanted =
        info.params.iter().position(|param| param.length == Length::Nul).and_then(|position| case.text(position));
    let makes_program = matches!(info.returns.kind, Kind::Handle(Handle::cl_program)) && !info.has(Role::Builds);
    match (case.argument(Handle::cl_program), wanted) {
        (Some(program), Some(wanted)) if info.has(Role::Makes) => diagnose_kernel_name(case, program, &wanted),
        (Some(program), None) => diagnose_room_for_kernels(case, program),
        (None, Some(wanted)) if makes_program => diagnose_built_in_kernels(case, &wanted),
        _ => Ok(()),
    }
}

/// The names in a list that has semicolons between them.
fn each_name(names: &str) -> impl Iterator<Item = &str> {
    names.split(';').filter(|name| !name.is_empty())
}

/// The names of a program's kernels, if the call's status shows that it has been built.
fn kernel_names(case: &Case<impl Objects>, program: Object) -> Option<String> {
    // Intel's runtime calls a binary built from the start, and crashes if it is asked for its kernels before a build.
    case.failed_with(&[CL_INVALID_KERNEL_NAME, CL_INVALID_VALUE])?;
    // Asked for the names of no kernels, Intel's runtime refuses, and NVIDIA's driver crashes.
    match case.driver.info(program, query::CL_PROGRAM_NUM_KERNELS)? {
        0 => Some(String::new()),
        _ => case.driver.info(program, query::CL_PROGRAM_KERNEL_NAMES),
    }
}

fn diagnose_kernel_name(case: &Case<impl Objects>, program: Object, wanted: &str) -> Checked {
    let Some(names) = kernel_names(case, program) else { return Ok(()) };
    // PoCL gives this status for a program that is only compiled too, and that is then the whole cause.
    if diagnose_missing_executable(case).is_err() {
        return Ok(());
    }
    let Err(unknown) = check_kernel_name(wanted, &names) else { return Ok(()) };
    let mut text = format!("{} has {unknown}", case.name(program.address()));
    if each_name(&names).count() > 1 {
        text += &format!("\nits kernels are: {}", listed(each_name(&names)));
    }
    let has_function = |source: &str| tokens(source).windows(3).any(|words| words == ["void", wanted, "("]);
    match case.driver.info(program, query::CL_PROGRAM_SOURCE) {
        Some(source) if has_function(&source) => {
            text += "\nits source has a function of that name, which lacks `kernel`, or which an #if leaves out";
        }
        Some(source) if has_function(&source.replace('/', " ")) => {
            text += "\nits source has a function of that name in a comment: see whether the lines have kept their ends";
        }
        Some(source) if source.is_empty() && names.is_empty() => {
            text += "\nit has no source of its own: see whether the file was read or, after a link, whether the function has `kernel`"
        }
        _ => {}
    }
    broken!(case, KernelName, CL_INVALID_KERNEL_NAME; "{text}")
}

fn diagnose_room_for_kernels(case: &Case<impl Objects>, program: Object) -> Checked {
    let Some(output) = case.info().position(ParamRole::NewObjects) else { return Ok(()) };
    let Some(names) = kernel_names(case, program) else { return Ok(()) };
    let (room, count) = (case.size(count_of(case.param(output))), each_name(&names).count());
    if case.bits(output) != 0 && (1..count).contains(&room) {
        broken!(case, TooLittleRoom, CL_INVALID_VALUE;
            "{} has {count} kernels, but there is room for {room}", case.name(program.address()));
    }
    Ok(())
}

fn diagnose_built_in_kernels(case: &Case<impl Objects>, wanted: &str) -> Checked {
    let devices = case.arguments(Handle::cl_device_id);
    let of_devices = devices.iter().filter_map(|&device| case.driver.info(device, query::CL_DEVICE_BUILT_IN_KERNELS));
    let names = of_devices.collect::<Vec<_>>().join(";");
    if !devices.is_empty()
        && let Some(unknown) = wanted.split(';').find(|name| check_kernel_name(name.trim(), &names).is_err())
    {
        let status = case.failed_with(&[CL_INVALID_KERNEL_NAME]).unwrap_or(CL_INVALID_VALUE);
        broken!(case, KernelName, status;
            "no device has a built-in kernel `{unknown}`; CL_DEVICE_BUILT_IN_KERNELS are: {}", listed(each_name(&names)));
    }
    Ok(())
}
