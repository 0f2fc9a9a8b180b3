//! Tells builds apart, and with them kernels of one name.
//!
//! A build is its input with the files that it includes, its options and its devices. Two programs that agree in those
//! have the same kernels, and the second build was a repeat.

use crate::{recorder, timed};
use clforge::{
    layer::{Call, Next, without_cancellation},
    query,
    sys::{
        meta::{Handle, Kind, Length, ParamRole},
        *,
    },
};
use clforge_cltrace::device_topic;
use clforge_support::{
    handle_map::{HandleMap, Lookups},
    includes, lock, memory,
    process::PerProcess,
    queries::{self, ask},
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

/// The most bytes of a build's options that are recorded. All of them count in telling builds apart.
const OPTIONS_KEPT: usize = 4096;

static PROGRAMS: PerProcess<Programs> = PerProcess::new();

/// A kernel function, which any number of kernel objects may stand for.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    pub name: String,
    /// The number of its build, or 0 if we saw none.
    pub build: u64,
}

/// What a command that launches no kernel has.
pub static NO_KERNEL: Kernel = Kernel { name: String::new(), build: 0 };

struct Program {
    /// The hash of what it was made from.
    content: u64,
    /// The number of its last build, or 0.
    build: AtomicU64,
}

#[derive(Default)]
pub struct Programs {
    programs: HandleMap<Program>,
    /// The kernel objects that were launched since their last release.
    kernels: HandleMap<&'static Kernel>,
    functions: Mutex<FxHashSet<&'static Kernel>>,
    /// The number of each build, by its hash.
    builds: Mutex<FxHashMap<u64, u64>>,
}

impl Programs {
    #[inline]
    pub fn get() -> &'static Self {
        PROGRAMS.get_or_init(Self::default)
    }

    /// Makes a call that creates a program from source, from binaries, from IL or from names.
    pub fn create(&'static self, call: &mut Call) {
        let content = self.hash_inputs(call).finish();
        timed(call);
        if call.result_bits() != 0 {
            self.programs.insert(call.result_bits(), Program { content, build: 0.into() });
        }
    }

    /// Makes a call that builds or compiles its program, or links a new one.
    pub fn build(&'static self, next: &Next, call: &mut Call) {
        let info = call.command().info();
        let mut hasher = self.hash_inputs(call);
        let position = info.position_of_handle(Handle::cl_program);
        let program = position.and_then(|position| self.programs.get(call.bits(position)));
        let options = info.position(ParamRole::BuildOptions).map(|at| memory::string(call.bits(at), usize::MAX).0);
        let options = options.unwrap_or_default();
        if let Some(position) = position {
            // The address stands in for the content of a program that we did not see being made.
            program.as_ref().map_or(call.bits(position), |program| program.content).hash(&mut hasher);
            queries::note_all_platforms(next);
            // SAFETY: the loader is about to pass this handle to its driver anyway.
            let (devices, source) = unsafe {
                let handle = call.address(position);
                (ask(next, handle, query::CL_PROGRAM_DEVICES), ask(next, handle, query::CL_PROGRAM_SOURCE))
            };
            // A tuner may rewrite an included file between its builds.
            let source = source.filter(|source| source.contains("include")).unwrap_or_default();
            let expanded = without_cancellation(|| includes::expand(source.as_bytes(), &options, &[]));
            (devices, expanded.ok().and_then(|expanded| expanded.source)).hash(&mut hasher);
        }
        let (hash, mut builds) = (hasher.finish(), lock(&self.builds));
        let new_number = builds.len() as u64 + 1;
        let number = *builds.entry(hash).or_insert(new_number);
        drop(builds);

        // The build's callback may launch a kernel before the call returns.
        let previous = program.as_ref().map_or(0, |program| program.build.swap(number, Relaxed));
        let (start, end) = timed(call);
        if call.status() != Some(CL_SUCCESS) {
            if let Some(program) = program {
                program.build.store(previous, Relaxed);
            }
            return;
        }
        if position.is_none() {
            self.programs.insert(call.result_bits(), Program { content: hash, build: number.into() });
        }
        recorder().note(
            device_topic::BUILD,
            &[number, end.saturating_sub(start)],
            &options[..options.len().min(OPTIONS_KEPT)],
        );
    }

    /// Hashes the command, and all that its input pointers lead to. A program stands for its content and its build.
    fn hash_inputs(&'static self, call: &Call) -> DefaultHasher {
        let mut hasher = DefaultHasher::new();
        call.command().name().hash(&mut hasher);
        for (position, param) in call.command().info().params.iter().enumerate() {
            let Some(element) = param.ty.pointee().filter(|_| !param.is_output) else { continue };
            let address = call.bits(position);
            let count = match param.length {
                Length::Param(count) => call.bits(count) as usize,
                Length::Nul => {
                    memory::string(address, usize::MAX).0.hash(&mut hasher);
                    continue;
                }
                _ => continue,
            };
            let elements = memory::words(address, size_of::<usize>(), count);
            match element.kind {
                Kind::Handle(Handle::cl_program) => {
                    for handle in elements {
                        let identity = self.programs.with(handle, |it| (it.content, it.build.load(Relaxed)));
                        identity.ok_or(handle).hash(&mut hasher);
                    }
                }
                Kind::Pointer(_) => {
                    let lengths = param.element_lengths.map_or(0, |lengths| call.bits(lengths));
                    let mut lengths = memory::words(lengths, size_of::<usize>(), count);
                    for text in elements {
                        match lengths.next() {
                            None | Some(0) => memory::string(text, usize::MAX).0.hash(&mut hasher),
                            Some(length) => memory::with(text, length as usize, |bytes| bytes.hash(&mut hasher)),
                        }
                    }
                }
                // The lengths of texts have been hashed with those.
                Kind::Unsigned if element.size > 1 => {}
                _ => memory::with(address, count.saturating_mul(element.size.max(1)), |bytes| bytes.hash(&mut hasher)),
            }
        }
        hasher
    }

    /// The function of a kernel object.
    ///
    /// # Safety
    ///
    /// The kernel must be one that the driver has accepted, in a call that has not returned to the application.
    #[inline]
    pub unsafe fn kernel(&'static self, next: &Next, lookups: &Lookups, handle: cl_kernel) -> &'static Kernel {
        match self.kernels.borrow(lookups, handle.addr() as u64).map(|kernel| ***kernel) {
            Some(kernel) => kernel,
            // SAFETY: the condition is the same.
            None => unsafe { self.ask_about_kernel(next, handle) },
        }
    }

    /// # Safety
    ///
    /// As for [`kernel`](Self::kernel).
    unsafe fn ask_about_kernel(&'static self, next: &Next, handle: cl_kernel) -> &'static Kernel {
        // SAFETY: the driver has just accepted this handle.
        let Some(name) = (unsafe { ask(next, handle, query::CL_KERNEL_FUNCTION_NAME) }) else { return &NO_KERNEL };
        // SAFETY: the driver has just answered for this kernel.
        let program = unsafe { ask(next, handle, query::CL_KERNEL_PROGRAM) }.map_or(0, |program| program.addr() as u64);
        let kernel = Kernel { name, build: self.programs.with(program, |it| it.build.load(Relaxed)).unwrap_or(0) };
        let mut functions = lock(&self.functions);
        let function = functions.get(&kernel).copied().unwrap_or_else(|| Box::leak(Box::new(kernel)));
        functions.insert(function);
        drop(functions);
        self.kernels.insert(handle.addr() as u64, function);
        function
    }

    /// Any release may be the last, after which another kernel can get the address.
    pub fn forget_kernel(&'static self, handle: u64) {
        if let Some(entry) = self.kernels.get(handle) {
            self.kernels.remove(&entry);
        }
    }
}
