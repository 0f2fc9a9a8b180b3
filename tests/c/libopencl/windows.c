/* Stand-ins for the parts of Windows that Wine lacks. The same file is built under each library's name.
 *
 * gdi32 has three adapters: one names MOCK_ADAPTER_0 in a string, one nothing, and one MOCK_ADAPTER_2
 * in a multi-string. dxgi prefers the last. cfgmgr32 has three displays, whose software keys are
 * HKLM\SOFTWARE\Mock\NODE: 1, then 2 with the children 20 and 21 (a software component), then 3, which
 * awaits a restart. */
#define COBJMACROS
#include <windows.h>
#include <cfgmgr32.h>
#include <dxgi.h>
#include <stdio.h>

#if defined PRNG
BOOLEAN NTAPI SystemFunction036(void *, ULONG);
BOOL ProcessPrng(void *bytes, SIZE_T size) { return SystemFunction036(bytes, size); }

#elif defined GDI
struct adapter { UINT handle; LUID luid; ULONG sources; BOOL is_precise; };
struct adapters { ULONG count; struct adapter *list; };
struct question { int key; UINT flags; WCHAR name[MAX_PATH]; ULONG type, index, size; int status; UINT64 output; };
struct request { UINT handle; int type; struct question *question; UINT size; };

void D3DKMTSubmitPresentBltToHwQueue(void) {}
LONG D3DKMTCloseAdapter(UINT *handle) { return 0; }

LONG D3DKMTEnumAdapters2(struct adapters *adapters) {
    /* Like Windows, it first gives an upper bound. */
    adapters->count = adapters->list ? 3 : 16;
    for (UINT i = 0; adapters->list && i < 3; i++) adapters->list[i] = (struct adapter){i, {100 + i}};
    return 0;
}

LONG D3DKMTQueryAdapterInfo(struct request *request) {
    struct question *question = request->question;
    const WCHAR *library = _wgetenv(request->handle ? L"MOCK_ADAPTER_2" : L"MOCK_ADAPTER_0");
    if (request->type != 48 || question->key != 1 || question->flags != 1 || request->handle == 1 ||
        wcscmp(question->name, L"OpenCLDriverName") || question->type != (request->handle ? REG_MULTI_SZ : REG_SZ))
        return 0xC000000D;
    question->size = 2 * (wcslen(library) + 1) + (request->handle ? sizeof L"second.dll\0" : 0);
    question->status = offsetof(struct question, output) + question->size > request->size;
    if (question->status) return 0;
    WCHAR *output = (WCHAR *)((char *)question + offsetof(struct question, output));
    wcscpy(output, library);
    if (request->handle) memcpy(output + wcslen(library) + 1, L"second.dll\0", sizeof L"second.dll\0");
    return 0;
}

#elif defined DXGI
static UINT current;
static ULONG release(void *object) { return 0; }

static HRESULT describe(IDXGIAdapter *adapter, DXGI_ADAPTER_DESC *description) {
    *description = (DXGI_ADAPTER_DESC){.AdapterLuid = {102 - current}};
    return S_OK;
}

static HRESULT enumerate(IDXGIFactory *factory, UINT index, IDXGIAdapter **out) {
    static IDXGIAdapterVtbl methods = {.Release = (void *)release, .GetDesc = describe};
    static IDXGIAdapter adapter = {&methods};
    *out = &adapter;
    return (current = index) < 3 ? S_OK : DXGI_ERROR_NOT_FOUND;
}

HRESULT CreateDXGIFactory(REFIID interface_id, void **out) {
    static IDXGIFactoryVtbl methods = {.Release = (void *)release, .EnumAdapters = enumerate};
    static IDXGIFactory factory = {&methods};
    *out = &factory;
    return IsEqualIID(interface_id, &IID_IDXGIFactory) ? S_OK : E_NOINTERFACE;
}

#elif defined _CFGMGR32_
static const WCHAR displays[] = L"1\0" L"2\0" L"3\0";

CONFIGRET CM_Get_Device_ID_List_SizeW(PULONG length, PCWSTR filter, ULONG flags) {
    *length = ARRAYSIZE(displays);
    return _wcsicmp(filter, L"{4D36E968-E325-11CE-BFC1-08002BE10318}") ? CR_FAILURE : CR_SUCCESS;
}

CONFIGRET CM_Get_Device_ID_ListW(PCWSTR filter, PWCHAR list, ULONG length, ULONG flags) {
    return memcpy_s(list, 2 * length, displays, sizeof displays) ? CR_BUFFER_SMALL : CR_SUCCESS;
}

CONFIGRET CM_Locate_DevNodeW(PDEVINST node, DEVINSTID_W id, ULONG flags) { return *node = _wtoi(id), CR_SUCCESS; }
CONFIGRET CM_Get_Child(PDEVINST next, DEVINST node, ULONG flags) { return *next = 20, node == 2 ? CR_SUCCESS : CR_NO_SUCH_DEVNODE; }
CONFIGRET CM_Get_Sibling(PDEVINST next, DEVINST node, ULONG flags) { return *next = 21, node == 20 ? CR_SUCCESS : CR_NO_SUCH_DEVNODE; }

CONFIGRET CM_Get_DevNode_Status(PULONG status, PULONG problem, DEVINST node, ULONG flags) {
    *status = node == 3 ? DN_HAS_PROBLEM : 0;
    *problem = node == 3 ? CM_PROB_NEED_RESTART : 0;
    return CR_SUCCESS;
}

CONFIGRET CM_Get_DevNode_PropertyW(DEVINST node, const DEVPROPKEY *key, DEVPROPTYPE *type, PBYTE value, PULONG size, ULONG flags) {
    const GUID component = {0x5c4c3332, 0x344d, 0x483c, {0x87, 0x39, 0x25, 0x9e, 0x93, 0x4c, 0x9c, 0xc8}};
    return node == 21 && !memcpy_s(value, *size, &component, sizeof component) ? CR_SUCCESS : CR_NO_SUCH_VALUE;
}

CONFIGRET CM_Open_DevNode_Key(DEVINST node, REGSAM access, ULONG profile, REGDISPOSITION how, PHKEY key, ULONG flags) {
    char name[32];
    sprintf(name, "SOFTWARE\\Mock\\%lu", node);
    return flags != CM_REGISTRY_SOFTWARE || RegOpenKeyExA(HKEY_LOCAL_MACHINE, name, 0, access, key) ? CR_FAILURE : CR_SUCCESS;
}
#endif
