//! The `Hooks` trait, and for each command the C function that leads to its hook.
#![allow(non_snake_case, clippy::too_many_arguments, clippy::unused_unit)]

use super::{
    Call, Next,
    call::Word,
    instance::{Hooked, Layer},
    next::{MAX_PLATFORMS, NEXT, PLATFORMS},
};
use crate::{
    guard::{errcode, guarded},
    sys::{meta::Command, *},
};

/// A command with a slot has one entry point. Any other has one for each platform, because only
/// the address that was called can tell which platform's function is meant.
macro_rules! entry_points {
    ($name:ident $slot:tt) => {
        &[entry::$name::<L, MAX_PLATFORMS> as *mut c_void]
    };
    ($name:ident) => {
        entry_points!($name for 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($name:ident for $($place:literal)+) => {
        &[$(entry::$name::<L, $place> as *mut c_void),+] as &[_; MAX_PLATFORMS]
    };
}

macro_rules! hooks {
    ({} $(
        $(#[errcode($errcode:ident)])? $(#[loader $loader:tt])?
        fn $name:ident($($param:ident: $type:ty),* $(,)?) -> $returns:ty;
    )*) => {
        /// What a layer does. Implement it inside [`layer!`](crate::layer!).
        ///
        /// There is a hook for each command, extensions' included. It gets the application's
        /// arguments, and usually passes them to `next`. Hooks run on the application's threads, at
        /// the same time. They must call OpenCL only through `next`.
        #[allow(unused_variables)]
        pub trait Hooks: Default + Send + Sync + 'static {
            /// Runs once, after `Default` has made the state. On an error the loader skips the layer.
            fn start(&mut self, next: &'static Next) -> Result<(), cl_int> {
                Ok(())
            }

            /// Runs once, when the loader ends the layer or the process exits. Later calls skip all
            /// hooks. The state is never dropped, since other threads may still be inside a hook.
            ///
            /// A layer without this hook keeps seeing calls until its loader ends it.
            fn shutdown(&self, next: &Next) {}

            /// Whether, under a loader that does not end its layers, [`shutdown`](Self::shutdown) waits
            /// until the application's exit handlers have run. It must not call OpenCL then: the
            /// drivers' own exit handlers have run too.
            fn shuts_down_last(&self) -> bool {
                false
            }

            /// Surrounds every command. What it does before [`Call::proceed`] comes before the call,
            /// and the rest after it. If it neither proceeds nor fails, the call proceeds when it returns.
            ///
            /// A command's own hook runs inside `proceed`.
            fn around(&self, next: &Next, call: &mut Call) {}

            $(
                #[doc = concat!("The hook for `", stringify!($name), "`.")]
                ///
                /// # Safety
                ///
                /// The arguments are the application's, and as valid as it made them.
                #[inline(always)]
                unsafe fn $name(&self, next: &Next, $($param: $type),*) -> $returns {
                    // SAFETY: the caller's arguments are passed on unchanged.
                    unsafe { next.$name($($param),*) }
                }
            )*
        }

        /// Runs a command through the layer, if it is running.
        mod run {
            use super::*;
            $(
                pub unsafe fn $name<L: Layer>(next: &Next, $($param: $type),*) -> $returns {
                    // SAFETY: the application's arguments reach the hook as they are, or as `around` has vouched
                    // for them, and each word is read as the type that it was made from.
                    unsafe {
                        let Some(layer) = L::instance().state() else { return next.$name($($param),*) };
                        guarded(errcode!($($errcode)?), || {
                            if !L::HAS_AROUND {
                                return layer.$name(next, $($param),*);
                            }
                            let inner = |words: &[Word]| {
                                let &[$($param),*] = words else { unreachable!("a call keeps its length") };
                                Word::of(layer.$name(next, $($param.get()),*))
                            };
                            let words = &mut [$(Word::of($param)),*];
                            let mut call = Call::new(Command::$name, words, &inner);
                            layer.around(next, &mut call);
                            call.finished().unwrap_or_else(|| inner(words)).get()
                        })
                    }
                }
            )*
        }

        /// The C functions. `PLACE` is a place in `PLATFORMS`, or past them for a command with a slot.
        pub(super) mod entry {
            use super::*;
            $(
                pub unsafe extern "system" fn $name<L: Layer, const PLACE: usize>($($param: $type),*) -> $returns {
                    // SAFETY: the caller's arguments are passed on unchanged.
                    unsafe { run::$name::<L>(PLATFORMS.get(PLACE).unwrap_or(&NEXT), $($param),*) }
                }
            )*
        }

        /// For each function of `Hooks`, what its presence in an `impl` switches on.
        #[allow(missing_docs)]
        pub mod install {
            use super::*;

            pub fn start<L>(_: &mut Hooked) {}

            pub fn shuts_down_last<L>(_: &mut Hooked) {}

            pub fn shutdown<L>(hooked: &mut Hooked) {
                hooked.has_shutdown = true;
            }

            pub fn around<L: Layer>(hooked: &mut Hooked) {
                $($name::<L>(hooked);)*
            }

            $(
                pub fn $name<L: Layer>(hooked: &mut Hooked) {
                    hooked.entry_points[Command::$name as usize] = const { entry_points!($name $($loader)?) };
                }
            )*
        }
    };
}
with_commands!(all => hooks {});
