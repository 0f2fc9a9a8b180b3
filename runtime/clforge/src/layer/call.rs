use crate::sys::{
    CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_SUCCESS, c_void, cl_int,
    meta::{Command, Handle, Kind, Param, Role, Type},
};
use std::{mem::MaybeUninit, ptr};

/// Room for any argument or result. Unlike a `u64`, it keeps a pointer's provenance.
#[derive(Clone, Copy)]
pub(super) struct Word(MaybeUninit<u64>);

impl Word {
    #[inline(always)]
    pub fn of<T: Copy>(value: T) -> Self {
        const { assert!(size_of::<T>() <= size_of::<u64>()) };
        let mut word = MaybeUninit::<u64>::new(0);
        // SAFETY: there is room, as asserted.
        unsafe { word.as_mut_ptr().cast::<u8>().add(Self::offset::<T>()).cast::<T>().write_unaligned(value) };
        Self(word)
    }

    /// # Safety
    ///
    /// The word must have been made from a `T`, or from a value with the same layout.
    #[inline(always)]
    pub unsafe fn get<T: Copy>(self) -> T {
        // SAFETY: `of` wrote a `T` there.
        unsafe { self.0.as_ptr().cast::<u8>().add(Self::offset::<T>()).cast::<T>().read_unaligned() }
    }

    /// The value's bits, extended with zeros.
    #[inline(always)]
    pub fn bits(self) -> u64 {
        // SAFETY: a word starts as zeros, and holds only numbers and addresses, which have no padding.
        unsafe { self.0.assume_init() }
    }

    /// Where a value goes for its bits to be the low ones.
    const fn offset<T>() -> usize {
        if cfg!(target_endian = "big") { size_of::<u64>() - size_of::<T>() } else { 0 }
    }

    #[inline]
    fn value(self, ty: &Type) -> Value {
        // SAFETY: the type describes what the word was made from.
        let address = || unsafe { self.get() };
        match ty.kind {
            Kind::Signed => {
                let spare = 64 - 8 * ty.size as u32;
                Value::Signed((self.bits() as i64) << spare >> spare)
            }
            Kind::Handle(kind) => Value::Handle(kind, address()),
            Kind::Pointer(_) | Kind::Callback => Value::Pointer(address()),
            _ if ty.size == 0 => Value::Void,
            _ => Value::Unsigned(self.bits()),
        }
    }
}

/// An argument or a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    /// The result of a command that returns nothing.
    Void,
    /// A signed number, such as a status.
    Signed(i64),
    /// A size, a count, a constant or a set of flags.
    Unsigned(u64),
    /// A handle, with its type.
    Handle(Handle, *mut c_void),
    /// Any other address. The command's [`Param`] tells what is behind it.
    Pointer(*mut c_void),
}

/// One call of any command, as [`Hooks::around`](super::Hooks::around) sees it. Nothing in it allocates.
///
/// It prints as `clFinish(command_queue: 0x5581d0)`, and after the call with ` = CL_SUCCESS`.
pub struct Call<'a> {
    command: Command,
    words: &'a mut [Word],
    make_call: MakeCall<'a>,
    /// The status and the result, once the call has been made or failed.
    outcome: Option<(cl_int, Word)>,
}

/// Runs a command's own hook on these arguments, and gives its status and its result.
type MakeCall<'a> = &'a dyn Fn(&[Word]) -> (cl_int, Word);

/// The status and the result of a command's own hook, which takes a status to use in place of `errcode_ret`.
///
/// Each command's entry has a copy of this, in which what it asks of the model is constant.
///
/// # Safety
///
/// `words` must be valid arguments of `command`.
#[inline]
pub(super) unsafe fn outcome_of(
    command: Command,
    words: &[Word],
    command_hook: impl Fn(&[Word], *mut cl_int) -> Word,
) -> (cl_int, Word) {
    let (info, mut status) = (command.info(), CL_SUCCESS);
    let result = command_hook(words, &mut status);
    // SAFETY: the arguments are valid.
    unsafe { write_errcode(command, words, status) };
    if matches!(info.returns.kind, Kind::Signed) {
        status = result.bits() as cl_int;
    } else if result.bits() == 0 && status == CL_SUCCESS && info.has(Role::Allocates) {
        status = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    }
    (status, result)
}

/// # Safety
///
/// `words` must be valid arguments of `command`.
#[inline]
unsafe fn write_errcode(command: Command, words: &[Word], status: cl_int) {
    // SAFETY: the application passes null or a writable status.
    if let Some(errcode_ret) = command.info().errcode.and_then(|at| unsafe { words[at].get::<*mut cl_int>().as_mut() })
    {
        *errcode_ret = status;
    }
}

impl<'a> Call<'a> {
    /// # Safety
    ///
    /// `words` must be valid arguments of `command`, and `make_call` must run it on them.
    #[inline(always)]
    pub(super) unsafe fn new(command: Command, words: &'a mut [Word], make_call: MakeCall<'a>) -> Self {
        Self { command, words, make_call, outcome: None }
    }

    /// What the application gets after `around`. If that has neither made the call nor failed it, it is made now.
    ///
    /// The hook is passed so that the compiler knows its type, and can inline it.
    #[inline(always)]
    pub(super) fn finish(&self, command_hook: impl Fn(&[Word], *mut cl_int) -> Word) -> Word {
        self.outcome.map_or_else(|| command_hook(self.words, ptr::null_mut()), |(_, result)| result)
    }

    /// What the application gets after a panic. A call that was made keeps its result: told that a queued read has
    /// failed, the application would free memory that the driver has yet to write.
    #[cold]
    pub(super) fn result_after_panic(&mut self) -> Word {
        self.outcome.map_or_else(|| self.set_failure(CL_OUT_OF_HOST_MEMORY), |(_, result)| result)
    }

    /// The command. Its [`info`](Command::info) describes each parameter.
    #[inline]
    pub fn command(&self) -> Command {
        self.command
    }

    /// Each parameter, with its argument.
    #[inline]
    pub fn arguments(&self) -> impl Iterator<Item = (&'static Param, Value)> {
        self.command.info().params.iter().zip(&*self.words).map(|(param, word)| (param, word.value(param.ty)))
    }

    /// The bits of the argument at this position, extended with zeros. It panics past the last one.
    #[inline]
    pub fn bits(&self, position: usize) -> u64 {
        self.words[position].bits()
    }

    /// The [`bits`](Self::bits) of each argument.
    #[inline]
    pub fn all_bits(&self) -> impl ExactSizeIterator<Item = u64> {
        self.words.iter().map(|word| word.bits())
    }

    /// The argument at this position as an address. It panics past the last one.
    #[inline]
    pub fn address(&self, position: usize) -> *mut c_void {
        // SAFETY: a word's bytes are initialized, and any bits make a raw pointer.
        unsafe { self.words[position].get() }
    }

    /// Replaces the argument at this position. It panics past the last one.
    ///
    /// # Safety
    ///
    /// `T` must be the parameter's type, and the value must be valid for the command until it has run.
    #[inline]
    pub unsafe fn replace<T: Copy>(&mut self, position: usize, value: T) {
        self.words[position] = Word::of(value);
    }

    /// Makes the call, unless it has been made or failed already, and returns its status.
    ///
    /// The status is known even where the application passed no `errcode_ret`. A command that has
    /// no status gives `CL_SUCCESS`, but an allocation that returns null gives `CL_MEM_OBJECT_ALLOCATION_FAILURE`.
    #[inline(always)]
    pub fn proceed(&mut self) -> cl_int {
        self.outcome.get_or_insert_with(|| (self.make_call)(self.words)).0
    }

    /// Makes the call again, perhaps with [other arguments](Self::replace), and forgets the earlier outcome.
    ///
    /// # Safety
    ///
    /// The earlier call must have had no effect, as after most failures, so that its arguments are still valid.
    pub unsafe fn repeat(&mut self) -> cl_int {
        self.outcome = None;
        self.proceed()
    }

    /// Fails the call with `status`, in its command's shape. Before [`proceed`](Self::proceed), the
    /// driver never sees the call. After it, what the driver did stays done.
    pub fn fail(&mut self, status: cl_int) {
        self.set_failure(status);
    }

    fn set_failure(&mut self, status: cl_int) -> Word {
        // SAFETY: a call's arguments are valid.
        unsafe { write_errcode(self.command, self.words, status) };
        let returns_status = matches!(self.command.info().returns.kind, Kind::Signed);
        let result = if returns_status { Word::of(status) } else { Word::of(ptr::null_mut::<c_void>()) };
        self.outcome = Some((status, result));
        result
    }

    /// The call's status, once it has been made or failed.
    #[inline]
    pub fn status(&self) -> Option<cl_int> {
        self.outcome.map(|(status, _)| status)
    }

    /// What the command returned, once it has.
    #[inline]
    pub fn result(&self) -> Option<Value> {
        self.outcome.map(|(_, result)| result.value(self.command.info().returns))
    }

    /// The bits of what the command returned, extended with zeros. They are 0 until it has.
    #[inline]
    pub fn result_bits(&self) -> u64 {
        self.outcome.map_or(0, |(_, result)| result.bits())
    }
}
