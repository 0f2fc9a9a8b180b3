//! The builds of a program: their options, their logs, and the state that they need and leave.

use crate::{
    Objects,
    case::{Case, broken},
    driver::Object,
    finding::Checked,
    kernel::{Build, ProgramDeclarations, tokens},
};
use clforge::{
    query,
    sys::{
        meta::{Command, Handle, ParamRole, Role},
        *,
    },
};

/// The first errors of a log tell the most, and a long one would bury the other findings.
const MOST_LOG_LINES: usize = 100;
const MOST_LATER_ERRORS: usize = 20;

/// A source that is no longer than a path, and defines nothing, was probably cut or never read.
const LONGEST_QUOTED_SOURCE: usize = 256;

const REFUSED_OPTIONS: [cl_int; 3] = [CL_INVALID_BUILD_OPTIONS, CL_INVALID_COMPILER_OPTIONS, CL_INVALID_LINKER_OPTIONS];
const FAILED_BUILDS: [cl_int; 3] = [CL_BUILD_PROGRAM_FAILURE, CL_COMPILE_PROGRAM_FAILURE, CL_LINK_PROGRAM_FAILURE];

/// Notes what a program is about to be built from. A callback may make its kernels, or release it, before the call returns.
#[cold]
pub fn note_build(case: &Case<impl Objects>) -> Checked {
    let (None, Some(program)) = (case.failure, case.argument(Handle::cl_program)) else { return Ok(()) };
    let mut devices = case.arguments(Handle::cl_device_id).into_iter().chain(case.driver.devices_of(program));
    let device = devices.next();
    let note = |declarations: &ProgramDeclarations| {
        let options = options_of_call(case).unwrap_or_default();
        declarations.start_afresh(device.and_then(|device| Build::new(case.driver, program, device, options)));
    };
    case.with_program(program.address(), note);
    Ok(())
}

fn options_of_call(case: &Case<impl Objects>) -> Option<String> {
    case.text(case.info().position(ParamRole::BuildOptions)?)
}

/// A word among a build's options that is no option, as when a path has a space.
pub fn diagnose_stray_options(case: &Case<impl Objects>) -> Checked {
    let Some(status) = case.failed_with(&REFUSED_OPTIONS).or(case.failed_with(&FAILED_BUILDS)) else { return Ok(()) };
    if let Some(remark) = remark_on_options(case, REFUSED_OPTIONS.contains(&status)) {
        broken!(case, BuildOptions, status; "{remark}");
    }
    Ok(())
}

/// What is wrong with the words of a build's options. Unless the driver has refused them, a word that follows any other
/// option may be that one's value.
pub fn remark_on_options(case: &Case<impl Objects>, are_refused: bool) -> Option<String> {
    let options = options_of_call(case)?;
    let (mut words, mut previous) = (option_words(&options).into_iter(), String::new());
    while let Some(word) = words.next() {
        let remark_on_rest_of = |what: &str| {
            format!(
                "the word `{word}` is no option. It follows `{previous}`, so it is probably the rest of that {what}"
            )
        };
        if matches!(word, "-I" | "-D" | "-U" | "-x" | "-s" | "-include" | "-mllvm" | "-Xclang") {
            let Some(value) = words.next() else {
                return Some(format!("the options end in `{word}`, which needs a value"));
            };
            previous = format!("{word} {value}");
        } else if word.starts_with('-') {
            previous = word.into();
        } else if previous.starts_with("-I") {
            let advice = "put the path in quotes, or use one without spaces, since not every driver takes quotes";
            return Some(format!("{}: {advice}", remark_on_rest_of("path")));
        } else if previous.starts_with("-D") {
            return Some(remark_on_rest_of("definition"));
        } else if are_refused {
            return Some(format!("the word `{word}` is no option: each starts with `-`"));
        }
    }
    None
}

/// The words of a build's options. A space between quotes, or after a backslash, ends none.
fn option_words(options: &str) -> Vec<&str> {
    let (mut quote, mut is_escaped) = (None, false);
    let ends_word = |character: char| {
        let was_escaped = std::mem::replace(&mut is_escaped, character == '\\');
        match quote {
            _ if was_escaped => {}
            Some(open) if character == open => quote = None,
            None if matches!(character, '"' | '\'') => quote = Some(character),
            _ => {}
        }
        character.is_whitespace() && quote.is_none() && !was_escaped
    };
    options.split(ends_word).filter(|word| !word.is_empty()).collect()
}

pub fn diagnose_failed_build(case: &Case<impl Objects>) -> Checked {
    let Some(status) = case.failed_with(&REFUSED_OPTIONS).or(case.failed_with(&FAILED_BUILDS)) else { return Ok(()) };
    let mut text = String::new();
    if REFUSED_OPTIONS.contains(&status) {
        text = format!("the driver does not take the options `{}`\n", options_of_call(case).unwrap_or_default());
    } else if let Some(source) = case.argument(Handle::cl_program).and_then(|program| case.driver.source_of(program)) {
        text = remark_on_source(&source).unwrap_or_default();
    }
    let linked = match case.call.result_bits() {
        // SAFETY: the driver has just returned this program, and the application cannot have released it yet.
        address @ 1.. if case.info().has(Role::Makes) => Some(unsafe { Object::new(Handle::cl_program, address) }),
        _ => None,
    };
    let logs =
        case.argument(Handle::cl_program).or(linked).map(|program| build_logs(case, program)).unwrap_or_default();
    let logs = if logs.is_empty() { "the driver left no build log" } else { &logs };
    broken!(case, FailedBuild, status; "{text}{logs}")
}

/// A line on what shows that the host has not passed a source as it meant to.
fn remark_on_source(source: &str) -> Option<String> {
    let is_no_text = |token: &&str| token.starts_with(|it: char| it == char::REPLACEMENT_CHARACTER || it.is_control());
    if let Some(token) = tokens(source).into_iter().find(is_no_text) {
        let line = source[..token.as_ptr().addr() - source.as_ptr().addr()].matches('\n').count() + 1;
        let advice = "see whether its file is in UTF-8, and whether it is given with its length or ends in a NUL";
        Some(format!("line {line} of the source has bytes that are no text: {advice}\n"))
    } else if source.len() <= LONGEST_QUOTED_SOURCE && !source.contains(['{', '#']) {
        let advice = "clCreateProgramWithSource takes the text and its length, not a file's name or a pointer's size";
        Some(format!("the whole source is `{}`: {advice}\n", source.escape_debug()))
    } else {
        None
    }
}

/// The logs of the devices on which a program's build did not succeed. A log that several share is given once.
fn build_logs(case: &Case<impl Objects>, program: Object) -> String {
    let (mut text, mut seen) = (String::new(), Vec::new());
    for device in case.driver.devices_of(program) {
        let log = case.driver.build_info(program, device, query::CL_PROGRAM_BUILD_LOG).unwrap_or_default();
        if build_status(case, program, device) == Some(CL_BUILD_SUCCESS) || log.trim().is_empty() || seen.contains(&log)
        {
            continue;
        }
        text += &format!("the build log of {} for {}:\n", case.name(program.address()), case.name(device.address()));
        let mut lines = log.lines().filter(|line| !line.trim().is_empty());
        text.extend(lines.by_ref().take(MOST_LOG_LINES).map(|line| format!("  {line}\n")));
        let rest: Vec<_> = lines.collect();
        if !rest.is_empty() {
            text += &format!("  and {} more lines\n", rest.len());
        }
        // Warnings may have taken all the room.
        let errors = rest.iter().filter(|line| line.contains("error"));
        text.extend(errors.take(MOST_LATER_ERRORS).map(|line| format!("  among them: {line}\n")));
        seen.push(log);
    }
    text
}

fn build_status(case: &Case<impl Objects>, program: Object, device: Object) -> Option<cl_build_status> {
    case.driver.build_info(program, device, query::CL_PROGRAM_BUILD_STATUS)
}

pub fn diagnose_specialization(case: &Case<impl Objects>) -> Checked {
    if case.call.command() == Command::clSetProgramSpecializationConstant
        && let Some(program) = case.argument(Handle::cl_program)
        && !case.driver.has_il(program)
    {
        broken!(case, ProgramState, CL_INVALID_PROGRAM;
            "{} was not made from an intermediate language", case.name(program.address()));
    }
    Ok(())
}

/// An executable among the inputs of a link. Intel's runtime calls that a failed link, and leaves no log.
pub fn diagnose_linked_executable(case: &Case<impl Objects>) -> Checked {
    let Some(status) = case.failed_with(&[CL_LINK_PROGRAM_FAILURE]) else { return Ok(()) };
    for program in case.arguments(Handle::cl_program) {
        let binary_type = |device| case.driver.build_info(program, device, query::CL_PROGRAM_BINARY_TYPE);
        if case
            .driver
            .devices_of(program)
            .into_iter()
            .any(|it| binary_type(it) == Some(CL_PROGRAM_BINARY_TYPE_EXECUTABLE))
        {
            return not_linkable(case, program, CL_PROGRAM_BINARY_TYPE_EXECUTABLE, status);
        }
    }
    Ok(())
}

fn not_linkable(case: &Case<impl Objects>, program: Object, binary_type: u32, status: cl_int) -> Checked {
    broken!(case, ProgramState, status;
        "{} is {}, but only what clCompileProgram gives, or a library, can be linked",
        case.name(program.address()), names::cl_program_binary_type.display(binary_type))
}

/// Why a program cannot be built, compiled or linked now.
pub fn diagnose_program_state(case: &Case<impl Objects>) -> Checked {
    // Intel's runtime lets a link begin whatever its inputs are.
    let refusal = case.failed_with(&[CL_INVALID_OPERATION, CL_LINK_PROGRAM_FAILURE]);
    let (Some(status), true) = (refusal, case.info().has(Role::Builds)) else {
        return Ok(());
    };
    // The other programs of a compilation are only its headers.
    let programs = match case.argument(Handle::cl_program) {
        Some(program) => vec![program],
        None => case.arguments(Handle::cl_program),
    };
    programs.into_iter().try_for_each(|program| diagnose_state_of(case, program, status))
}

fn diagnose_state_of(case: &Case<impl Objects>, program: Object, status: cl_int) -> Checked {
    let (driver, name) = (case.driver, case.name(program.address()));
    let devices = driver.devices_of(program);
    if devices.iter().any(|&device| build_status(case, program, device) == Some(CL_BUILD_IN_PROGRESS)) {
        broken!(case, ProgramState, status; "an earlier build of {name} has not ended");
    }
    let binary_type = |&device: &Object| driver.build_info(program, device, query::CL_PROGRAM_BINARY_TYPE);
    let binary_types: Vec<_> = devices.iter().filter_map(binary_type).collect();
    let has_source = driver.source_of(program).is_some();
    match case.call.command() {
        Command::clLinkProgram => {
            let linkable = [CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT, CL_PROGRAM_BINARY_TYPE_LIBRARY];
            let Some(&other) = binary_types.iter().find(|own| !linkable.contains(own)) else { return Ok(()) };
            not_linkable(case, program, other, status)
        }
        Command::clCompileProgram if !has_source && !driver.has_il(program) => {
            broken!(case, ProgramState, status; "{name} has neither a source nor an intermediate language to compile")
        }
        _ if !binary_types.contains(&CL_PROGRAM_BINARY_TYPE_EXECUTABLE) => Ok(()),
        _ if has_source => broken!(case, ProgramState, status;
            "{name} has been built, and cannot be built again while a kernel of it exists"),
        _ => broken!(case, ProgramState, status;
            "{name} cannot be built while a kernel of it exists, or if it came from clLinkProgram or from built-in \
             kernels"),
    }
}

pub fn diagnose_missing_executable(case: &Case<impl Objects>) -> Checked {
    const NEVER_BUILT: &str = "has had no successful clBuildProgram, which even a binary needs, for";
    let Some(status) = case.failed_with(&[CL_INVALID_PROGRAM_EXECUTABLE, CL_INVALID_PROGRAM, CL_INVALID_KERNEL_NAME])
    else {
        return Ok(());
    };
    let owner = case.argument(Handle::cl_program).or(case.argument(Handle::cl_kernel));
    let Some(program) = owner.and_then(|owner| case.driver.program_of(owner)) else { return Ok(()) };
    if status == CL_INVALID_PROGRAM && case.info().query.is_none() {
        return Ok(());
    }
    let (name, own) = (case.name(program.address()), case.driver.devices_of(program));
    let needed = case.argument(Handle::cl_command_queue).map_or(own.clone(), |queue| case.driver.devices_of(queue));
    let lacks_build = status == CL_INVALID_PROGRAM_EXECUTABLE
        && case.objects.sees_all()
        && case.with_program(program.address(), ProgramDeclarations::has_build) == Some(false);
    let mut reasons = Vec::new();
    for device in needed {
        let binary_type = case.driver.build_info(program, device, query::CL_PROGRAM_BINARY_TYPE);
        let reason = match (build_status(case, program, device), binary_type) {
            _ if !own.contains(&device) => "was not made for",
            (Some(CL_BUILD_ERROR), _) => "has failed to build for",
            (Some(CL_BUILD_IN_PROGRESS), _) => "is still being built for",
            (Some(CL_BUILD_NONE), _) => NEVER_BUILT,
            (_, Some(CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT | CL_PROGRAM_BINARY_TYPE_LIBRARY)) => {
                "is not yet linked to an executable for"
            }
            // Intel's runtime calls a binary built from the start.
            (_, Some(CL_PROGRAM_BINARY_TYPE_EXECUTABLE)) if lacks_build => NEVER_BUILT,
            _ => return Ok(()),
        };
        reasons.push(format!("{name} {reason} {}\n", case.name(device.address())));
    }
    if !reasons.is_empty() {
        broken!(case, ProgramState, status; "{}{}", reasons.concat(), build_logs(case, program));
    }
    Ok(())
}
