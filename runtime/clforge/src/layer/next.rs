//! `Next`: the functions that a hook passes its call on to.

use super::{
    call::Word,
    cancellation::cancellation_as_panic,
    loader_identity::{ANCHOR_QUERY, LoaderIdentity},
    passed_on::HookedCall,
};
use crate::{
    Result, Version,
    base::{guard::errcode, implementation::expand_methods},
    loading::LoadedObject,
    query::{ObjectGroup, Query},
    require_extension,
    sys::{
        meta::{Command, Handle, Kind, Role, Source},
        *,
    },
};
use std::{
    ffi::{CStr, CString},
    mem, ptr,
    sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering::*},
};

/// The most loaders that a layer can serve at one time. A further one is told `CL_OUT_OF_RESOURCES`, and skips it.
pub const MAX_LOADERS: usize = 4;

/// The most platforms whose extension functions a layer can hook. On any further platform they
/// still work, but pass the layer by.
pub const MAX_PLATFORMS: usize = 16;

/// The rest of the chain: the next layer, or the loader. It has a method for every command.
///
/// A command that the chain lacks gives `CL_INVALID_OPERATION`. Extension functions differ between
/// platforms: an extension's hook gets the `Next` of the platform that its caller asked, and any
/// other hook finds one with [`Next::on`].
pub struct Next {
    chain: &'static Chain,
    /// The place of the same chain in `NEXTS`.
    index: usize,
    /// In the value that a command's hook gets, the call that it is the hook for. Otherwise null.
    hooked_call: *const HookedCall<'static>,
}

// SAFETY: the pointer stands for a shared reference to a value that is `Sync`.
unsafe impl Send for Next {}
// SAFETY: as above.
unsafe impl Sync for Next {}

/// Where a [`Next`] leads.
struct Chain {
    /// Each command's function, or null if it has not been looked up.
    functions: [AtomicPtr<c_void>; Command::COUNT],
    /// The index of the loader that the chain ends in. For a platform, it is the last loader that asked about it.
    loader: AtomicUsize,
    /// The platform whose extension functions these are: its address with all bits inverted. That leaves 0 for "no
    /// platform", and tells it from the null platform of `clGetExtensionFunctionAddress`.
    owner: AtomicUsize,
}

/// One for each loader, and then one for each platform. A library has only one layer, so this can be a plain static.
static CHAINS: [Chain; MAX_LOADERS + MAX_PLATFORMS] = [const { Chain::empty() }; _];

/// The `Next` of each chain.
pub(super) static NEXTS: [Next; MAX_LOADERS + MAX_PLATFORMS] = {
    let mut nexts = [const { Next { chain: &CHAINS[0], index: 0, hooked_call: ptr::null() } }; _];
    let mut index = 0;
    while index < nexts.len() {
        (nexts[index].chain, nexts[index].index) = (&CHAINS[index], index);
        index += 1;
    }
    nexts
};

static LOADER_IDENTITIES: [LoaderIdentity; MAX_LOADERS] = [const { LoaderIdentity::unknown() }; _];

/// The library of each loader that has started this layer and is still loaded, or `None` for one that cannot be told.
pub fn loaders() -> impl Iterator<Item = Option<LoadedObject>> {
    let connected = NEXTS[..MAX_LOADERS].iter().enumerate();
    connected
        .filter(|(index, next)| next.chain.loader.load(Acquire) == *index && next.is_connected())
        .map(|(_, next)| LoadedObject::containing(next.loader_anchor()))
}

impl Next {
    /// The chain for one platform's extension functions, unless [`MAX_PLATFORMS`] others came first.
    pub fn on(&self, platform: cl_platform_id) -> Option<&'static Self> {
        self.index_of_platform(platform).map(Self::of_platform)
    }

    /// The same chain, for use after the hook has returned. Ask [`is_connected`](Self::is_connected) before each use.
    #[inline]
    pub fn keep(&self) -> &'static Self {
        &NEXTS[self.index]
    }

    /// Whether the loader at the end of the chain is still loaded. Inside a hook it always is.
    ///
    /// A program may `dlclose` its loader, and a call through a `Next` that was kept would then crash. Once this has
    /// said `false`, such a call gives `CL_INVALID_OPERATION`, until another loader takes the place of the old one.
    pub fn is_connected(&self) -> bool {
        let index = self.chain.loader.load(Acquire);
        let loader = Self::of_loader(index);
        if !LOADER_IDENTITIES[index].is_loaded() {
            loader.clear();
            self.clear();
        }
        loader.chain.functions.iter().any(|function| !function.load(Acquire).is_null())
    }

    /// Whether the chain has this command, with the parameters that this crate gives it.
    ///
    /// # Safety
    ///
    /// If this `Next` came from [`Next::on`], the platform must be valid.
    pub unsafe fn has(&self, command: Command) -> bool {
        // SAFETY: the condition is the same.
        !unsafe { self.function(command) }.is_null()
    }

    /// Asks the chain a typed [query](crate::query): `next.info(device, query::CL_DEVICE_NAME)`.
    ///
    /// For a command that takes more than an object, pass a closure to [`Query::ask`].
    ///
    /// # Safety
    ///
    /// `object` must be live, and of the type that the query's command takes.
    pub unsafe fn info<G: ObjectGroup, T>(&self, object: *mut c_void, query: Query<G, T>) -> Result<T> {
        type GetInfo = unsafe extern "system-unwind" fn(*mut c_void, u32, usize, *mut c_void, *mut usize) -> cl_int;
        // SAFETY: the commands with a slot come first in `Command::ALL`, so this is the group's command. Each command
        // of an `ObjectGroup` has this signature, and the caller passes a live object of its type. It unwinds only
        // for a cancellation.
        unsafe {
            let command = mem::transmute::<*mut c_void, Option<GetInfo>>(self.function(Command::ALL[G::SLOT]));
            query.ask(|name, size, value, size_ret| match command {
                Some(command) => cancellation_as_panic(move || command(object, name, size, value, size_ret)),
                None => CL_INVALID_OPERATION,
            })
        }
    }

    /// The command with this name, if a layer can see calls of `platform`'s function for it.
    ///
    /// It cannot if the registry does not know the name. Nor can it for a beta extension without the feature `beta`,
    /// or in another revision than ours, whose functions may take other arguments.
    ///
    /// # Safety
    ///
    /// `platform` must be valid or null.
    pub unsafe fn hookable(&self, platform: cl_platform_id, name: &CStr) -> Option<Command> {
        let command = Command::from_name(name.to_str().ok()?)?;
        let Source::Extension { name, revision, beta: true } = command.info().source else { return Some(command) };
        if !cfg!(feature = "beta") {
            return None;
        }
        // SAFETY: the table has the chain's functions of the core API, and the platform is valid or null.
        unsafe {
            let function = |name: &CStr| Some(self.function(Command::from_name(name.to_str().ok()?)?));
            let core = Core::load(|name| function(name).unwrap_or_default());
            require_extension(&core, platform, name, Some(Version::from_raw(revision))).ok()?;
        }
        Some(command)
    }

    /// The chain's function for a command, or null.
    ///
    /// # Safety
    ///
    /// As for [`Next::has`].
    #[inline(always)]
    unsafe fn function(&self, command: Command) -> *mut c_void {
        let known = self.chain.functions[command as usize].load(Acquire);
        if !known.is_null() {
            known
        } else if command.slot().is_some() {
            Self::of_loader(self.chain.loader.load(Acquire) % MAX_LOADERS).chain.functions[command as usize]
                .load(Acquire)
        } else {
            // SAFETY: the condition is the same.
            unsafe { self.keep().look_up(command) }
        }
    }

    /// Asks the chain for an extension function by name.
    ///
    /// # Safety
    ///
    /// As for [`Next::has`].
    #[cold]
    unsafe fn look_up(&self, command: Command) -> *mut c_void {
        let name = CString::new(command.name()).unwrap_or_default();
        let platform: cl_platform_id = match self.chain.owner.load(Acquire) {
            0 => ptr::null_mut(),
            owner => ptr::with_exposed_provenance_mut(!owner),
        };
        // SAFETY: the name ends in a NUL, and the platform is null or, as the caller promises, valid.
        let function = unsafe {
            match self.hookable(platform, &name) {
                None => ptr::null_mut(),
                Some(_) if platform.is_null() => self.clGetExtensionFunctionAddress(name.as_ptr()),
                Some(_) => self.clGetExtensionFunctionAddressForPlatform(platform, name.as_ptr()),
            }
        };
        self.set(command, function);
        function
    }
}

impl Chain {
    const fn empty() -> Self {
        let functions = [const { AtomicPtr::new(ptr::null_mut()) }; _];
        Self { functions, loader: AtomicUsize::new(0), owner: AtomicUsize::new(0) }
    }
}

/// Which call a value reports to.
impl Next {
    /// The same chain, which tells `call` when it is passed on.
    ///
    /// # Safety
    ///
    /// The result must not outlive `call`.
    #[inline(always)]
    pub(super) unsafe fn reporting_to(&self, call: &HookedCall) -> Self {
        Self { hooked_call: ptr::from_ref(call).cast(), ..*self }
    }

    /// The same chain, for which the compiler can see that there is nothing to report.
    #[inline(always)]
    pub(super) fn without_report(&self) -> Self {
        Self { hooked_call: ptr::null(), ..*self }
    }
}

/// Which loader and which platform each of `NEXTS` stands for.
impl Next {
    #[inline(always)]
    pub(super) fn of_loader(index: usize) -> &'static Self {
        &NEXTS[..MAX_LOADERS][index]
    }

    pub(super) fn of_platform(index: usize) -> &'static Self {
        &NEXTS[MAX_LOADERS + index]
    }

    /// The index of a platform, which takes a free one if it has none yet. Its chain now ends in this one's loader.
    pub(super) fn index_of_platform(&self, platform: cl_platform_id) -> Option<usize> {
        let owner = !platform.expose_provenance();
        let claim = |next: &Next| next.chain.owner.compare_exchange(0, owner, AcqRel, Acquire).err().unwrap_or(owner);
        let index = NEXTS[MAX_LOADERS..].iter().position(|next| claim(next) == owner)?;
        let (theirs, ours) = (&Self::of_platform(index).chain.loader, self.chain.loader.load(Acquire));
        // Hooks on many threads come here, and a needless write would have them contend.
        if theirs.load(Acquire) != ours {
            theirs.store(ours, Release);
        }
        Some(index)
    }

    /// Frees the platforms' indexes for a new state: a loader that ended the layer may have unloaded its drivers.
    pub(super) fn forget_platforms() {
        for next in &NEXTS[MAX_LOADERS..] {
            if next.chain.owner.swap(0, AcqRel) != 0 {
                next.clear();
            }
        }
    }

    /// Makes the `Next` of the loader with this index lead to `target`.
    ///
    /// # Safety
    ///
    /// Each element of `target` must be null, or the function of its slot.
    pub(super) unsafe fn connect(index: usize, target: &[*mut c_void]) {
        let (next, identity) = (Self::of_loader(index), &LOADER_IDENTITIES[index]);
        identity.set(ptr::null_mut());
        next.chain.loader.store(index, Release);
        // The commands with a slot come first, in the table's order.
        for (position, function) in next.chain.functions.iter().enumerate() {
            function.store(target.get(position).copied().unwrap_or_default(), Release);
        }
        // SAFETY: the name ends in a NUL.
        let ask = |name: &CStr| unsafe { next.clGetExtensionFunctionAddress(name.as_ptr()) };
        // A loader gives its innermost layer a table in its own library. Any other layer gets one on the heap.
        let mut anchor = target.as_ptr().cast_mut().cast();
        if LoadedObject::containing(anchor).is_none() {
            anchor = ask(ANCHOR_QUERY);
        }
        if anchor.is_null() {
            // Every loader answers this with its own export, and layers have no need to replace that.
            anchor = ask(c"clGetGLContextInfoKHR");
        }
        identity.set(anchor);
    }

    /// Whether this is a loader's `Next` with exactly the functions of `target`.
    pub(super) fn leads_to(&self, target: &[*mut c_void]) -> bool {
        self.chain.functions.iter().zip(target).all(|(ours, &theirs)| ours.load(Acquire) == theirs)
    }

    /// An address in the loader's library, or null if none is known.
    pub(super) fn loader_anchor(&self) -> *mut c_void {
        LOADER_IDENTITIES[self.chain.loader.load(Acquire)].anchor()
    }

    pub(super) fn set(&self, command: Command, function: *mut c_void) {
        self.chain.functions[command as usize].store(function, Release);
    }

    fn clear(&self) {
        self.chain.functions.iter().for_each(|function| function.store(ptr::null_mut(), Release));
    }
}

/// Whether the layer watches every call for a cancellation. That takes about 2 ns, which would double the time of a bare
/// hook, so only a layer with `around` does. Any other watches the calls that [`may_block`].
pub(super) static WATCHES_EVERY_CALL: AtomicBool = AtomicBool::new(false);

/// Whether a command does more than read or store a value. In those that do not, a driver reaches a cancellation point
/// only if it writes a log.
const fn may_block(command: Command) -> bool {
    let info = command.info();
    match (info.query, info.params) {
        // For these a driver may read a file, or wait for its compiler.
        (Some(_), [object, ..]) => {
            matches!(object.ty.kind, Kind::Handle(Handle::cl_platform_id | Handle::cl_device_id | Handle::cl_program))
        }
        _ => !matches!(info.roles, [Role::SetsArgument | Role::Retains | Role::LooksUp]),
    }
}

expand_methods! {
    ($name, $param, $type, $returns, $errcode) => {
        #[allow(non_snake_case, clippy::too_many_arguments, clippy::unused_unit)]
        impl Next {$(
            #[doc = concat!("Passes `", stringify!($name), "` down the chain.")]
            ///
            /// # Safety
            ///
            /// The arguments must be valid for that command. If this `Next` came from [`Next::on`], the platform must
            /// be valid.
            #[inline(always)]
            pub unsafe fn $name(&self, $($param: $type),*) -> $returns {
                type Plain = unsafe extern "system" fn($($type),*) -> $returns;
                type Cancellable = unsafe extern "system-unwind" fn($($type),*) -> $returns;
                // SAFETY: the chain's function has its command's signature, since a beta one is taken only in our
                // revision. It unwinds only for a cancellation. The arguments and the platform are valid, and a
                // hooked call outlives the value that reports to it.
                unsafe {
                    let function = self.function(Command::$name);
                    let hooked_call = match self.hooked_call.as_ref() {
                        Some(call) if call.is_same_as(Command::$name, &[$(Word::of($param).bits()),*]) => Some(call),
                        _ => None,
                    };
                    let result = if function.is_null() {
                        fail(CL_INVALID_OPERATION, errcode!($($errcode)?))
                    } else if const { may_block(Command::$name) } || WATCHES_EVERY_CALL.load(Relaxed) {
                        cancellation_as_panic(move || mem::transmute::<*mut c_void, Cancellable>(function)($($param),*))
                    } else {
                        mem::transmute::<*mut c_void, Plain>(function)($($param),*)
                    };
                    if let Some(call) = hooked_call {
                        call.note_outcome(Word::of(result), errcode!($($errcode)?));
                    }
                    result
                }
            }
        )*}
    }
}
