// Draws every bundled model of a cooked folder with Direct3D 11, and plays their clips.
//
//     yard COOKED [--clip NAME] [--eye X,Y,Z] [--at X,Y,Z] [--picture FILE.bmp] [--time SECONDS]
#define KMESH_IMPLEMENTATION
#include "model.h"

#include <array>
#include <chrono>
#include <cstdio>
#include <list>

#include "forward.frame.toml.h"

using Vector = std::array<float, 3>;

static const UINT WIDTH = forward_steps[0].width, HEIGHT = forward_steps[0].height;
static const float SKY[] = {0.42f, 0.6f, 0.82f, 1};

static float dot(Vector a, Vector b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

static Vector unit(Vector v) {
    const float length = sqrtf(dot(v, v));
    return {v[0] / length, v[1] / length, v[2] / length};
}

static Vector cross(Vector a, Vector b) {
    return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

// The View buffer of yard.hlsli.
struct ViewConstants {
    float columns[4][4] = {};  // from the world to clip space, with reversed depth and no far plane
    Vector sun = unit({0.5f, 0.8f, 0.45f});
    float padding = 0;

    ViewConstants(Vector eye, Vector at) {
        const Vector ahead = unit({at[0] - eye[0], at[1] - eye[1], at[2] - eye[2]});
        const Vector right = unit(cross(ahead, {0, 1, 0})), axes[] = {right, cross(right, ahead), {}, ahead};
        const float zoom = 1 / tanf(0.3f), scales[] = {zoom * float(HEIGHT) / float(WIDTH), zoom, 0, 1};
        for (int row = 0; row < 4; ++row) {
            for (int column = 0; column < 3; ++column) columns[column][row] = axes[row][column] * scales[row];
            columns[3][row] = -dot(axes[row], eye) * scales[row];
        }
        columns[3][2] = 0.05f;  // the near plane
    }
};

// The render targets, in the formats and sizes that the build chose for forward.frame.toml.
struct Frame {
    ComPtr<ID3D11Texture2D> targets[FORWARD_NUM_TARGETS];
    ComPtr<ID3D11RenderTargetView> scene;
    ComPtr<ID3D11DepthStencilView> depth;

    explicit Frame(const Gpu& gpu) {
        for (int i = 0; i < FORWARD_NUM_TARGETS; ++i) {
            const forward_target& target = forward_targets[i];
            const forward_surface& surface = forward_surfaces[0][i];
            const UINT bind = target.flags & FORWARD_FLAG_DEPTH ? D3D11_BIND_DEPTH_STENCIL : D3D11_BIND_RENDER_TARGET;
            const D3D11_TEXTURE2D_DESC description{surface.width, surface.height, surface.mips, target.array, DXGI_FORMAT(target.dxgi_format),
                                                   {target.samples, 0}, D3D11_USAGE_DEFAULT, bind, 0, 0};
            CHECK(gpu.device->CreateTexture2D(&description, nullptr, &targets[i]));
        }
        CHECK(gpu.device->CreateRenderTargetView(targets[FORWARD_TARGET_SCENE].Get(), nullptr, &scene));
        CHECK(gpu.device->CreateDepthStencilView(targets[FORWARD_TARGET_DEPTH].Get(), nullptr, &depth));
    }
};

class Yard {
public:
    const Gpu gpu;

    Yard(const Path& cooked, Vector eye, Vector at) : gpu(cooked), frame(gpu), eye(eye) {
        const ViewConstants constants(eye, at);
        view = gpu.buffer(&constants, sizeof constants, D3D11_BIND_CONSTANT_BUFFER);
        for (const Json& asset : gpu.manifest["assets"].items)
            if (!asset["bundle"].items.empty())
                models.emplace_back(gpu, cooked / std::filesystem::u8path(asset["kmesh"]["path"].text),
                                    [this](Context* context) { begin(context); });
    }

    ID3D11Texture2D* draw(const std::string& clip, float seconds) {
        gpu.immediate->ClearRenderTargetView(frame.scene.Get(), SKY);
        gpu.immediate->ClearDepthStencilView(frame.depth.Get(), D3D11_CLEAR_DEPTH, 0, 0);
        std::multimap<float, std::function<void()>> loose;
        for (Model& model : models) {
            model.animate(clip, seconds);
            model.draw_lists();
            model.add_loose(eye.data(), loose);
        }
        for (const auto& [rank, draw] : loose) draw();

        ID3D11Texture2D* screen = frame.targets[FORWARD_TARGET_SCREEN].Get();
        const auto format = DXGI_FORMAT(forward_targets[FORWARD_TARGET_SCENE].dxgi_format);
        gpu.immediate->ResolveSubresource(screen, 0, frame.targets[FORWARD_TARGET_SCENE].Get(), 0, format);
        return screen;
    }

private:
    const Frame frame;
    const Vector eye;
    ComPtr<ID3D11Buffer> view;
    std::list<Model> models;

    void begin(Context* context) const {
        const D3D11_VIEWPORT viewport{0, 0, float(WIDTH), float(HEIGHT), 0, 1};
        context->RSSetViewports(1, &viewport);
        context->OMSetRenderTargets(1, frame.scene.GetAddressOf(), frame.depth.Get());
        context->VSSetConstantBuffers(0, 1, view.GetAddressOf());
        context->PSSetConstantBuffers(0, 1, view.GetAddressOf());
    }
};

static void save_picture(const Gpu& gpu, ID3D11Texture2D* screen, const Path& path) {
    D3D11_TEXTURE2D_DESC description;
    screen->GetDesc(&description);
    description.Usage = D3D11_USAGE_STAGING;
    description.BindFlags = 0;
    description.CPUAccessFlags = D3D11_CPU_ACCESS_READ;
    ComPtr<ID3D11Texture2D> copy;
    D3D11_MAPPED_SUBRESOURCE mapped;
    CHECK(gpu.device->CreateTexture2D(&description, nullptr, &copy));
    gpu.immediate->CopyResource(copy.Get(), screen);
    CHECK(gpu.immediate->Map(copy.Get(), 0, D3D11_MAP_READ, 0, &mapped));

    const BITMAPINFOHEADER info{sizeof info, LONG(WIDTH), -LONG(HEIGHT), 1, 32, BI_RGB, 0, 0, 0, 0, 0};
    const DWORD start = sizeof(BITMAPFILEHEADER) + sizeof info;
    const BITMAPFILEHEADER header{0x4D42, start + 4 * WIDTH * HEIGHT, 0, 0, start};
    std::ofstream file(path, std::ios::binary);
    file.write((const char*)&header, sizeof header).write((const char*)&info, sizeof info);
    for (UINT y = 0; y < HEIGHT; ++y)
        for (UINT x = 0; x < WIDTH; ++x)
            for (int channel : {2, 1, 0, 3}) file.put(((const char*)mapped.pData)[y * mapped.RowPitch + 4 * x + channel]);
    gpu.immediate->Unmap(copy.Get(), 0);
    if (!file.flush()) throw std::runtime_error("cannot write " + path.u8string());
}

// Until the window is closed, or for that many seconds.
static void show(Yard& yard, const std::string& clip, float duration) {
    WNDCLASS kind{};
    kind.lpfnWndProc = DefWindowProc;
    kind.lpszClassName = L"assetkiln";
    RegisterClass(&kind);
    const DWORD style = WS_CAPTION | WS_SYSMENU | WS_VISIBLE;
    RECT outer{0, 0, LONG(WIDTH), LONG(HEIGHT)};
    AdjustWindowRect(&outer, style, FALSE);
    const HWND window = CreateWindow(kind.lpszClassName, L"The potter's yard", style, CW_USEDEFAULT, CW_USEDEFAULT,
                                     outer.right - outer.left, outer.bottom - outer.top, nullptr, nullptr, nullptr, nullptr);

    const DXGI_MODE_DESC mode{WIDTH, HEIGHT, {}, DXGI_FORMAT_R8G8B8A8_UNORM, {}, {}};
    DXGI_SWAP_CHAIN_DESC description{mode, {1, 0}, DXGI_USAGE_RENDER_TARGET_OUTPUT, 2, window, TRUE, DXGI_SWAP_EFFECT_FLIP_DISCARD, 0};
    ComPtr<IDXGIFactory1> factory;
    ComPtr<IDXGISwapChain> chain;
    ComPtr<ID3D11Texture2D> back;
    CHECK(CreateDXGIFactory1(IID_PPV_ARGS(&factory)));
    CHECK(factory->CreateSwapChain(yard.gpu.device.Get(), &description, &chain));
    CHECK(chain->GetBuffer(0, IID_PPV_ARGS(&back)));

    const auto start = std::chrono::steady_clock::now();
    for (float seconds = 0; IsWindow(window) && seconds < duration;) {
        yard.gpu.immediate->CopyResource(back.Get(), yard.draw(clip, seconds));
        CHECK(chain->Present(1, 0));
        for (MSG message; PeekMessage(&message, nullptr, 0, 0, PM_REMOVE);) DispatchMessage(&message);
        seconds = std::chrono::duration<float>(std::chrono::steady_clock::now() - start).count();
    }
}

int wmain(int count, wchar_t** words) try {
    std::map<std::wstring, Path> options{{L"--eye", "0.5,3.9,11.5"}, {L"--at", "-0.2,1.6,0"}, {L"--clip", ""}, {L"--picture", ""}, {L"--time", ""}};
    if (count % 2) throw std::runtime_error("usage: yard COOKED [--clip NAME] [--eye X,Y,Z] [--at X,Y,Z] [--picture FILE.bmp] [--time SECONDS]");
    for (int i = 2; i < count; i += 2) {
        if (!options.count(words[i])) throw std::runtime_error("there is no option " + Path(words[i]).u8string());
        options[words[i]] = words[i + 1];
    }
    const auto numbers = [&](const wchar_t* name) {
        Vector v{};
        swscanf(options[name].c_str(), L"%f,%f,%f", &v[0], &v[1], &v[2]);
        return v;
    };

    Yard yard(words[1], numbers(L"--eye"), numbers(L"--at"));
    const std::string clip = options[L"--clip"].u8string();
    const float time = numbers(L"--time")[0];
    if (options[L"--picture"].empty()) show(yard, clip, time > 0 ? time : INFINITY);
    else save_picture(yard.gpu, yard.draw(clip, time), options[L"--picture"]);
    return 0;
} catch (const std::exception& error) {
    fprintf(stderr, "error: %s\n", error.what());
    return 1;
}
