//! Gives a stack its functions, files and lines, from the files of the modules that it names.

use addr2line::{Loader, demangle_auto};
use clforge_findings::Frame;
use std::{cell::RefCell, collections::HashMap};

/// A stack ends with the first of these, or before the first of those: the rest is the system's way to the program.
const LAST_FUNCTIONS: [&str; 2] = ["main", "Py_BytesMain"];
const STARTERS: [&str; 5] =
    ["__libc_start_call_main", "__libc_start_main", "_start", "start_thread", "execute_native_thread_routine"];
/// Rust's runtime marks where its own frames begin.
const RUST_STARTER: &str = "__rust_begin_short_backtrace";

/// The modules that have been opened. One that cannot be read has no names.
#[derive(Default)]
pub struct Symbols(RefCell<HashMap<String, Option<Loader>>>);

impl Symbols {
    /// The program's part of the stack of a call of `command`.
    pub fn stack(&self, command: &str, frames: &[Frame]) -> Vec<Frame> {
        let function = |frame: &Frame| frame.function.clone().unwrap_or_default();
        // A loader that is linked into the program has no module of its own to be known by.
        let is_loader = |frame: &Frame| {
            let function = function(frame);
            function == command || function.starts_with("clforge") && function.contains(&format!("::{command}"))
        };
        let mut stack = Vec::new();
        for frame in frames.iter().flat_map(|frame| self.resolve(frame)).skip_while(is_loader) {
            let function = function(&frame);
            if function.contains(RUST_STARTER) || STARTERS.contains(&&*function) {
                break;
            }
            stack.push(frame);
            if LAST_FUNCTIONS.contains(&&*function) {
                return stack;
            }
        }
        // What starts a thread has no name in a stripped C library, and is inlined from the headers of C++'s.
        let is_runtime = |frame: &Frame| match &frame.function {
            _ if frame.file.as_ref().is_some_and(|file| file.contains("/include/c++/")) => true,
            Some(function) => function.starts_with("core::ops::function::"),
            None => frame
                .module
                .as_ref()
                .is_some_and(|module| module.contains("/libc.so") || module.contains("/libstdc++.so")),
        };
        while stack.len() > 1 && stack.last().is_some_and(is_runtime) {
            stack.pop();
        }
        stack
    }

    /// A frame for each function that was inlined at its address, innermost first.
    fn resolve(&self, frame: &Frame) -> Vec<Frame> {
        let mut modules = self.0.borrow_mut();
        let Some(module) = frame.module.as_ref().filter(|_| frame.function.is_none()) else {
            return vec![frame.clone()];
        };
        let Some(loader) = modules.entry(module.clone()).or_insert_with(|| open(module)) else {
            return vec![frame.clone()];
        };
        // A return address may already belong to the next line.
        let call = frame.offset.saturating_sub(1);
        let mut resolved = Vec::new();
        if let Ok(mut inlined) = loader.find_frames(call) {
            while let Ok(Some(found)) = inlined.next() {
                resolved.push(Frame {
                    function: found.function.and_then(|function| Some(demangled(&function.raw_name().ok()?))),
                    file: found.location.as_ref().and_then(|location| location.file).map(String::from),
                    line: found.location.and_then(|location| location.line),
                    ..frame.clone()
                });
            }
        }
        if resolved.is_empty() {
            resolved.push(frame.clone());
        }
        if let Some(Frame { function: function @ None, .. }) = resolved.last_mut() {
            *function = loader.find_symbol(call).map(demangled);
        }
        resolved
    }
}

/// The name shows its language more surely than the debugging information does, which has many numbers for C++.
fn demangled(symbol: &str) -> String {
    demangle_auto(symbol.into(), None).into_owned()
}

/// To open anything but a plain file could block.
fn open(module: &str) -> Option<Loader> {
    if std::path::Path::new(module).is_file() { Loader::new(module).ok() } else { None }
}
