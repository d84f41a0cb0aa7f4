/* bcryptprimitives.dll, from which Rust's libraries take random bytes. Wine 8 has none. */
#include <windows.h>

#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE* bytes, SIZE_T count) {
    return RtlGenRandom(bytes, (ULONG)count);
}
