//! Records calls with their arguments, and the notes that a reader needs to make sense of them.

use crate::{
    arguments::Layout,
    for_each_command, life, lock, memory,
    process::PerProcess,
    queries::{self, ask, can_ask},
    recorder::{Detail, Recorder},
};
use clforge::{
    Version,
    layer::{Call, Next},
    query,
    sys::{
        meta::{Command, Handle, Info, Kind, Length, ParamRole, Role},
        *,
    },
};
use clforge_cltrace::topic;
use rustc_hash::FxHashMap;
use std::{
    ffi::CString,
    ptr,
    sync::{Arc, Mutex, OnceLock},
};

/// The most bytes of a function's name that are read.
const MAX_NAME: usize = 4096;

/// The description of each function of each program, by the program's handle and the function's name. Some libraries
/// make a kernel for every launch, and describing one takes two queries for each parameter.
type Descriptions = FxHashMap<(u64, Vec<u8>), Arc<[u8]>>;
static DESCRIPTIONS: PerProcess<Mutex<Descriptions>> = PerProcess::new();

/// What `trace` does for each call. A tool that records more adds its own notes to the same [`recorder`](Self::recorder).
pub struct CallLog {
    commands: Box<[(Layout, Remark)]>,
    /// Whether every platform has `clGetKernelArgInfo`. A loader would follow an older driver's table past its end.
    has_parameter_queries: OnceLock<bool>,
}

/// What follows a call in the trace. Numbers are positions of parameters.
#[derive(Clone, Copy)]
enum Remark {
    None,
    /// Nothing, but it makes or builds a program, so what is known of programs may no longer hold.
    ProgramChange,
    /// A note on the kernel that it returns. Its function's name is an argument, or else the driver's to tell.
    Kernel {
        name: Option<usize>,
    },
    /// A note on each kernel that it writes.
    Kernels {
        list: usize,
    },
    /// A note if the function that it looks up is one whose calls we cannot see.
    Lookup {
        platform: Option<usize>,
        name: usize,
    },
}

impl Remark {
    fn of(info: &Info) -> Self {
        let is_kernel = |kind| matches!(kind, Kind::Handle(Handle::cl_kernel));
        let name = info.params.iter().position(|param| param.length == Length::Nul);
        match (info.position(ParamRole::NewObjects), name) {
            _ if info.has(Role::Builds) || matches!(info.returns.kind, Kind::Handle(Handle::cl_program)) => {
                Self::ProgramChange
            }
            _ if is_kernel(info.returns.kind) => Self::Kernel { name },
            (Some(list), _) if info.params[list].ty.pointee().is_some_and(|ty| is_kernel(ty.kind)) => {
                Self::Kernels { list }
            }
            (_, Some(name)) if info.has(Role::LooksUp) => {
                Self::Lookup { platform: info.position_of_handle(Handle::cl_platform_id), name }
            }
            _ => Self::None,
        }
    }
}

impl Default for CallLog {
    fn default() -> Self {
        let commands = for_each_command(|command| (Layout::of(command), Remark::of(command.info())));
        Self { commands, has_parameter_queries: OnceLock::new() }
    }
}

impl CallLog {
    /// This process's trace. The first call makes the file.
    #[inline(always)]
    pub fn recorder() -> &'static Recorder {
        Recorder::get(Detail::Arguments)
    }

    /// Makes the call, and records it.
    #[inline(always)]
    pub fn record(&self, next: &Next, call: &mut Call) {
        let (layout, remark) = &self.commands[call.command() as usize];
        let returned = Self::recorder().call(layout, call);
        if !matches!(remark, Remark::None) && returned.status == CL_SUCCESS {
            life::own_calls(|| self.add_remark(*remark, next, call, returned.written_count(call, layout)));
        }
    }

    #[inline(never)]
    fn add_remark(&self, remark: Remark, next: &Next, call: &Call, written_count: usize) {
        let descriptions = DESCRIPTIONS.get_or_init(Mutex::default);
        // SAFETY: the driver has just made each kernel that is passed, and the application does not have it yet.
        let describe = |kernel, name: Option<&[u8]>| unsafe { self.describe_kernel(next, kernel, name) };
        let note = |kernel, description: Arc<[u8]>| Self::recorder().note(topic::KERNEL, &[kernel], &description);
        match remark {
            Remark::None => {}
            Remark::ProgramChange => lock(descriptions).clear(),
            Remark::Kernel { name: Some(name) } => {
                let function = (call.bits(0), memory::string(call.bits(name), MAX_NAME).0);
                let known = lock(descriptions).get(&function).cloned();
                let description = known.unwrap_or_else(|| {
                    let description = describe(call.result_bits(), Some(&function.1));
                    lock(descriptions).insert(function, Arc::clone(&description));
                    description
                });
                note(call.result_bits(), description);
            }
            Remark::Kernel { name: None } => note(call.result_bits(), describe(call.result_bits(), None)),
            Remark::Kernels { list } => {
                for kernel in memory::words(call.bits(list), size_of::<cl_kernel>(), written_count) {
                    note(kernel, describe(kernel, None));
                }
            }
            Remark::Lookup { platform, name } if call.result_bits() != 0 => {
                let name = CString::new(memory::string(call.bits(name), MAX_NAME).0).unwrap_or_default();
                // SAFETY: a driver has answered with a function, so the platform is null or valid.
                if unsafe { next.hookable(platform.map_or(ptr::null_mut(), |platform| call.address(platform)), &name) }
                    .is_none()
                {
                    Self::recorder().note(topic::UNSEEN, &[], name.as_bytes());
                    life::caveat(&format!(
                        "any calls of {} are not recorded: no layer can see them",
                        name.to_string_lossy()
                    ));
                }
            }
            Remark::Lookup { .. } => {}
        }
    }

    /// The bytes of a [`topic::KERNEL`] note.
    ///
    /// # Safety
    ///
    /// The kernel must be live.
    unsafe fn describe_kernel(&self, next: &Next, address: u64, name: Option<&[u8]>) -> Arc<[u8]> {
        let kernel = ptr::with_exposed_provenance_mut(address as usize);
        queries::note_all_platforms(next);
        // SAFETY: the kernel is live, each index is one of its parameters', and its platform has the command.
        unsafe {
            let mut description = name
                .map(Vec::from)
                .unwrap_or_else(|| ask(next, kernel, query::CL_KERNEL_FUNCTION_NAME).unwrap_or_default().into());
            if *self.has_parameter_queries.get_or_init(|| all_platforms_have(next, Command::clGetKernelArgInfo))
                && can_ask(kernel, Command::clGetKernelArgInfo)
            {
                for index in 0..ask(next, kernel, query::CL_KERNEL_NUM_ARGS).unwrap_or(0) {
                    let ask = |name, size, value, size_ret| {
                        next.clGetKernelArgInfo(kernel, index, name, size, value, size_ret)
                    };
                    // Most drivers tell only after a build with `-cl-kernel-arg-info`.
                    let Ok(type_name) = query::CL_KERNEL_ARG_TYPE_NAME.ask(ask) else { break };
                    description.push(0);
                    description.extend(type_name.bytes());
                }
            }
            description.into()
        }
    }
}

fn all_platforms_have(next: &Next, command: Command) -> bool {
    let meta::Source::Core { major, minor } = command.info().source else { return false };
    let has_command = |platform| {
        // SAFETY: the platform is one that the loader has just listed.
        let version = unsafe { next.info(platform, query::CL_PLATFORM_VERSION) }.ok();
        version
            .and_then(|text| Version::parse(&text))
            .is_some_and(|version| version >= Version::new(major.into(), minor.into()))
    };
    queries::platforms(next).is_ok_and(|platforms| platforms.into_iter().all(has_command))
}
