// Prints what Khronos' headers define, in the words that the Rust half of the ABI test uses.
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_USE_DEPRECATED_OPENCL_2_0_APIS
#define CL_USE_DEPRECATED_OPENCL_2_1_APIS
#define CL_USE_DEPRECATED_OPENCL_2_2_APIS
#define CL_ENABLE_BETA_EXTENSIONS

// Windows' own headers are empty files here.
struct ID3D10Buffer; struct ID3D10Texture2D; struct ID3D10Texture3D;
struct ID3D11Buffer; struct ID3D11Texture2D; struct ID3D11Texture3D;
struct IDirect3DSurface9;
typedef void *HANDLE;
typedef unsigned UINT, D3DFORMAT, DXGI_FORMAT;

#include <CL/cl_icd.h>
#include <CL/cl_layer.h>
#include <CL/cl_d3d10.h>
#include <CL/cl_d3d11.h>
#include <CL/cl_dx9_media_sharing.h>
#include <CL/cl_va_api_media_sharing_intel.h>

#include <cmath>
#include <cstddef>
#include <cstdio>
#include <cstring>
#include <string>
#include <type_traits>

// Rust's name for a type. A struct without a body is opaque, and the test adds one for each other struct.
template <class T> struct Rust {
    static std::string name() {
        if constexpr (std::is_floating_point_v<T>) return "f" + std::to_string(8 * sizeof(T));
        else if constexpr (std::is_integral_v<T>) return (std::is_signed_v<T> ? "i" : "u") + std::to_string(8 * sizeof(T));
        else return "c_void";
    }
};
template <class T> struct Rust<T *> { static std::string name() { return "*mut " + Rust<T>::name(); } };
template <class T> struct Rust<const T *> { static std::string name() { return "*const " + Rust<T>::name(); } };
template <class T, size_t N> struct Rust<T[N]> {
    static std::string name() { return "[" + Rust<T>::name() + "; " + std::to_string(N) + "]"; }
};
template <class R, class... A> struct Rust<R (*)(A...)> {
    static std::string name() {
        std::string params;
        ((params += (params.empty() ? "" : ", ") + Rust<A>::name()), ...);
        return "fn(" + params + ")" + (std::is_void_v<R> ? "" : " -> " + Rust<R>::name());
    }
};
#define NAMED(T) template <> struct Rust<T> { static std::string name() { return #T; } };

// A constant, after C has converted it to the size and the sign that Rust gives it.
template <class Ours, class Theirs> void constant(const char *name, Theirs value) {
    if constexpr (std::is_floating_point_v<Ours>) {
        double wide = std::isnan(value) ? 0.5 : value;
        unsigned long long bits;
        std::memcpy(&bits, &wide, sizeof bits);
        std::printf("constant %s=%s%llu\n", name, std::isnan(value) ? "NaN " : "", bits);
    } else {
        bool loses_bits = static_cast<Theirs>(static_cast<Ours>(value)) != value;
        std::printf("constant %s=%s%s\n", name, std::to_string(static_cast<Ours>(value)).c_str(), loses_bits ? " cut" : "");
    }
}

#define TYPE(T) std::printf("type %s=%s size %zu align %zu\n", #T, Rust<T>::name().c_str(), sizeof(T), alignof(T));
#define MEMBER(T, m) std::printf("member %s.%s=%s at %zu\n", #T, #m, Rust<decltype(T::m)>::name().c_str(), offsetof(T, m));
#define SIGNATURE(command, ...) std::printf("signature %s=%s\n", #command, Rust<__VA_ARGS__>::name().c_str());
#define SLOT(command) std::printf("slot %s=%zu\n", #command, offsetof(cl_icd_dispatch, command));
#define MACRO(name, ...) std::printf("macro %s=%u\n", #name, name(__VA_ARGS__));
