//! The ICDs that the graphics kernel knows of. It translates their paths for containers and virtual machines.

use super::{driver_value, first_string, system_function};
use std::{
    ffi::c_void,
    mem::{self, offset_of},
    path::PathBuf,
    ptr, slice,
};
use windows_sys::{
    Wdk::Graphics::Direct3D::*,
    Win32::{
        Foundation::LUID,
        System::Registry::{REG_MULTI_SZ, REG_SZ},
    },
    core::GUID,
};

/// A call to the graphics kernel, which returns an NTSTATUS.
type Thunk<T> = unsafe extern "system" fn(*mut T) -> i32;

/// Each adapter's ICD, with the adapter that Windows prefers for this application first.
pub fn drivers() -> Vec<PathBuf> {
    let mut drivers = listed().unwrap_or_default();
    if drivers.len() > 1 {
        let order = preference().unwrap_or_default();
        let rank = |luid: &LUID| order.iter().position(|it| (it.LowPart, it.HighPart) == (luid.LowPart, luid.HighPart));
        drivers.sort_by_key(|(luid, _)| rank(luid).unwrap_or(usize::MAX));
    }
    drivers.into_iter().map(|(_, library)| library).collect()
}

fn listed() -> Option<Vec<(LUID, PathBuf)>> {
    // SAFETY: these are the functions' documented signatures, and the list has the room that is claimed.
    unsafe {
        // This export came with the release of Windows that first answers registry queries.
        system_function::<Thunk<c_void>>("gdi32.dll", c"D3DKMTSubmitPresentBltToHwQueue")?;
        let enumerate: Thunk<D3DKMT_ENUMADAPTERS2> = system_function("gdi32.dll", c"D3DKMTEnumAdapters2")?;
        let query = system_function("gdi32.dll", c"D3DKMTQueryAdapterInfo")?;
        let close: Thunk<D3DKMT_CLOSEADAPTER> = system_function("gdi32.dll", c"D3DKMTCloseAdapter")?;

        let mut list = D3DKMT_ENUMADAPTERS2::default();
        (enumerate(&mut list) >= 0).then_some(())?;
        let mut adapters = vec![D3DKMT_ADAPTERINFO::default(); list.NumAdapters as usize];
        list.pAdapters = adapters.as_mut_ptr();
        (enumerate(&mut list) >= 0).then_some(())?;

        let driver = |adapter: &D3DKMT_ADAPTERINFO| {
            let library = [REG_SZ, REG_MULTI_SZ].into_iter().find_map(|kind| ask(query, adapter.hAdapter, kind));
            close(&mut D3DKMT_CLOSEADAPTER { hAdapter: adapter.hAdapter });
            Some((adapter.AdapterLuid, library?))
        };
        Some(adapters.iter().take(list.NumAdapters as usize).filter_map(driver).collect())
    }
}

/// The ICD in an adapter's registry key, if the value has this type.
unsafe fn ask(query: Thunk<D3DKMT_QUERYADAPTERINFO>, adapter: u32, kind: u32) -> Option<PathBuf> {
    const TRANSLATE_PATH: u32 = 1;
    const OUTPUT: usize = offset_of!(D3DDDI_QUERYREGISTRY_INFO, Anonymous);
    let mut question =
        D3DDDI_QUERYREGISTRY_INFO { QueryType: D3DDDI_QUERYREGISTRY_ADAPTERKEY, ValueType: kind, ..Default::default() };
    question.QueryFlags.Anonymous.Value = TRANSLATE_PATH;
    question.ValueName.iter_mut().zip(driver_value().encode_utf16()).for_each(|(unit, letter)| *unit = letter);

    // The answer overwrites the question's last member and runs on behind it. The first round asks its size.
    let mut buffer = vec![question];
    for _ in 0..2 {
        let size = size_of_val(&*buffer);
        let mut request = D3DKMT_QUERYADAPTERINFO {
            hAdapter: adapter,
            Type: KMTQAITYPE_QUERYREGISTRY,
            pPrivateDriverData: buffer.as_mut_ptr().cast(),
            PrivateDriverDataSize: size as u32,
        };
        // SAFETY: the buffer has the room that is claimed.
        (unsafe { query(&mut request) } >= 0).then_some(())?;
        let length = buffer[0].OutputValueSize as usize;
        match buffer[0].Status {
            D3DDDI_QUERYREGISTRY_STATUS_SUCCESS => {
                // SAFETY: this stays inside the buffer, and the answer has filled it.
                let text = unsafe {
                    slice::from_raw_parts(buffer.as_ptr().byte_add(OUTPUT).cast(), length.min(size - OUTPUT) / 2)
                };
                return first_string(text);
            }
            D3DDDI_QUERYREGISTRY_STATUS_BUFFER_OVERFLOW => buffer = vec![question; 2 + length / size_of_val(&question)],
            _ => break,
        }
    }
    None
}

/// The adapters in DXGI's order, which follows the user's choice of GPU for this application.
fn preference() -> Option<Vec<LUID>> {
    /// A COM object starts with the address of its methods.
    type Object = *mut *const *const c_void;
    const IDXGI_FACTORY: GUID = GUID::from_u128(0x7b7166ec_21c7_44ae_b21a_c9ae321ae369);
    const RELEASE: usize = 2;
    const ENUM_ADAPTERS: usize = 7;
    const GET_DESC: usize = 8;
    /// DXGI_ADAPTER_DESC.
    #[repr(C)]
    struct Description([u16; 128], [u32; 4], [usize; 3], LUID);

    unsafe fn method<F>(object: Object, index: usize) -> F {
        // SAFETY: the caller passes a live object, and the type of its method.
        unsafe { mem::transmute_copy(&*(*object).add(index)) }
    }

    // SAFETY: the methods' places and signatures are those of dxgi.h, and each object is released once.
    unsafe {
        let release = |object| method::<unsafe extern "system" fn(Object) -> u32>(object, RELEASE)(object);
        let create: unsafe extern "system" fn(&GUID, &mut Object) -> i32 =
            system_function("dxgi.dll", c"CreateDXGIFactory")?;
        let mut factory = ptr::null_mut();
        (create(&IDXGI_FACTORY, &mut factory) >= 0).then_some(())?;
        let enumerate: unsafe extern "system" fn(Object, u32, *mut Object) -> i32 = method(factory, ENUM_ADAPTERS);
        let luid = |index| {
            let (mut adapter, mut description) = (ptr::null_mut(), mem::zeroed::<Description>());
            (enumerate(factory, index, &mut adapter) >= 0).then_some(())?;
            method::<unsafe extern "system" fn(Object, *mut Description) -> i32>(adapter, GET_DESC)(
                adapter,
                &mut description,
            );
            release(adapter);
            Some(description.3)
        };
        let order = (0..).map_while(luid).collect();
        release(factory);
        Some(order)
    }
}
