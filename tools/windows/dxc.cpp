// dxc.exe for tests. No package has Microsoft's, but one has its compiler, dxcompiler.dll, which
// parses the command line itself. This adds only what the library leaves to the program: reading
// the source, writing -Fo, -Fc, -Fre and -P, and the commands --version and -dumpbin FILE.
#include <windows.h>

#include <fcntl.h>
#include <io.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <string_view>
#include <vector>

// The library's interfaces, as far as the last method that is called. mingw has no header for them.
struct Buffer {
    const void* data;
    SIZE_T size;
    UINT encoding;
};
struct Blob : IUnknown {
    virtual char* WINAPI Data() = 0;
    virtual SIZE_T WINAPI Size() = 0;
};
struct Result : IUnknown {
    virtual HRESULT WINAPI Status(HRESULT*) = 0;
    virtual HRESULT WINAPI Output(Blob**) = 0;
    virtual HRESULT WINAPI Errors(Blob**) = 0;
    virtual BOOL WINAPI Has(int kind) = 0;
    virtual HRESULT WINAPI Get(int kind, REFIID, Blob**, Blob** name) = 0;
};
struct Compiler : IUnknown {
    virtual HRESULT WINAPI Compile(const Buffer*, const wchar_t**, UINT32, IUnknown*, REFIID, Result**) = 0;
    virtual HRESULT WINAPI Disassemble(const Buffer*, REFIID, Result**) = 0;
};
struct Utilities : IUnknown {
    virtual void Unused0(), Unused1(), Unused2(), Unused3(), Unused4(), Unused5();
    virtual HRESULT WINAPI DefaultIncluder(IUnknown**) = 0;
};
struct Version : IUnknown {
    virtual HRESULT WINAPI Text(char**) = 0;
};

static GUID guid(const wchar_t* text) {
    GUID id;
    IIDFromString(text, &id);
    return id;
}

static const GUID COMPILER_CLASS = guid(L"{73E22D93-E6CE-47F3-B5BF-F0664F39C1B0}");
static const GUID UTILITIES_CLASS = guid(L"{6245D6AF-66E0-48FD-80B4-4D271796748C}");
static const GUID COMPILER = guid(L"{228B4687-5A6A-4730-900C-9702B2203F54}");
static const GUID UTILITIES = guid(L"{4605C4CB-2019-492A-ADA4-65F20BB7D67F}");
static const GUID VERSION = guid(L"{5E13E843-9D25-473C-9AD2-03B2D0B44B1E}");
static const GUID ANY_BLOB = guid(L"{8BA5FB08-5195-40E2-AC58-0D989C3A0102}");
static const int REFLECTION = 8;
static const GUID RESULT = guid(L"{58346CDA-DDE7-4497-9461-6F87AF5E0659}");

[[noreturn]] static void fail(const char* why) {
    fprintf(stderr, "dxc failed : %s\n", why);
    exit(1);
}

template <class Interface> static Interface* create(REFCLSID kind, REFIID interface_id) {
    using Create = HRESULT(WINAPI*)(REFCLSID, REFIID, Interface**);
    HMODULE library = LoadLibraryW(L"dxcompiler.dll");
    Interface* made = nullptr;
    if (!library || FAILED(((Create)GetProcAddress(library, "DxcCreateInstance"))(kind, interface_id, &made)))
        fail("dxcompiler.dll did not load.");
    return made;
}

static std::string read_file(const std::filesystem::path& path) {
    std::ifstream file(path, std::ios::binary);
    if (!file) fail("The system cannot find the file specified.");
    return {std::istreambuf_iterator<char>(file), {}};
}

// With no path, to standard output.
static void write_file(const std::filesystem::path& path, std::string_view bytes) {
    if (path.empty()) fwrite(bytes.data(), 1, bytes.size(), stdout);
    else if (!(std::ofstream(path, std::ios::binary) << bytes)) fail("The output cannot be written.");
}

static std::string_view text_of(std::string_view bytes) { return bytes.substr(0, bytes.find('\0')); }

// Prints a result's messages, and gives its output.
static std::string_view output_of(HRESULT status, Result* const& result) {
    if (FAILED(status)) fail("The library refused the call.");
    Blob *errors = nullptr, *output = nullptr;
    result->Errors(&errors);
    if (errors) fprintf(stderr, "%.*s", (int)errors->Size(), errors->Data());
    result->Status(&status);
    if (FAILED(status)) exit(1);
    result->Output(&output);
    return output ? std::string_view(output->Data(), output->Size()) : "";
}

static void disassemble(Compiler* compiler, std::string_view code, const std::wstring& path) {
    Buffer buffer{code.data(), code.size(), 0};
    Result* result = nullptr;
    write_file(path, text_of(output_of(compiler->Disassemble(&buffer, RESULT, &result), result)));
}

int wmain(int count, wchar_t** words) {
    _setmode(1, _O_BINARY);
    _setmode(2, _O_BINARY);
    const std::wstring with_value[] = {L"D", L"E", L"I", L"T", L"Fc", L"Fd", L"Fi", L"Fo", L"Fre", L"dumpbin"};
    std::map<std::wstring, std::wstring> options;
    std::vector<const wchar_t*> arguments;
    std::wstring source;
    for (int i = 1; i < count; ++i) {
        std::wstring word = words[i], name = word.substr(!word.empty());
        if (word[0] != '-' && std::filesystem::is_regular_file(word)) {
            source = std::filesystem::absolute(word);  // A Linux path would pass for an option.
            arguments.push_back(word[0] == '/' ? source.c_str() : words[i]);
            continue;
        }
        bool has_value = i + 1 < count && std::count(std::begin(with_value), std::end(with_value), name);
        options[name] = has_value ? words[i + 1] : L"";
        if (name != L"Fc" && name != L"nologo") arguments.insert(arguments.end(), words + i, words + i + 1 + has_value);
        i += has_value;
    }

    auto compiler = create<Compiler>(COMPILER_CLASS, COMPILER);
    if (options.count(L"-version")) {
        char* version;
        create<Version>(COMPILER_CLASS, VERSION)->Text(&version);
        return printf("dxcompiler.dll: %s\n", version), 0;
    }
    if (options.count(L"dumpbin")) return disassemble(compiler, read_file(options[L"dumpbin"]), L""), 0;
    if (source.empty()) fail("Required input file argument is missing. use -help to get more information.");

    std::string text = read_file(source);
    Buffer buffer{text.data(), text.size(), 0};
    IUnknown* includer;
    create<Utilities>(UTILITIES_CLASS, UTILITIES)->DefaultIncluder(&includer);
    Result* result = nullptr;
    auto output = output_of(compiler->Compile(&buffer, arguments.data(), arguments.size(), includer, RESULT, &result), result);
    if (options.count(L"P")) return write_file(options[L"Fi"], text_of(output)), 0;
    if (options.count(L"Fo")) write_file(options[L"Fo"], output);
    if (Blob* names; options.count(L"Fre") && SUCCEEDED(result->Get(REFLECTION, ANY_BLOB, &names, nullptr)))
        write_file(options[L"Fre"], {names->Data(), names->Size()});
    if (options.count(L"Fc") || !options.count(L"Fo")) disassemble(compiler, output, options[L"Fc"]);
    return 0;
}
