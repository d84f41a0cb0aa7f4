// The device, and the cooked files that go to it as they are: textures and shaders.
#pragma once
#include <d3d11.h>
#include <wrl/client.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "json.h"

using Microsoft::WRL::ComPtr;
using Path = std::filesystem::path;

#define CHECK(call) (SUCCEEDED(call) ? void() : throw std::runtime_error(#call " failed"))

inline std::string read_file(const Path& path) {
    std::ifstream file(path, std::ios::binary);
    if (!file) throw std::runtime_error("cannot read " + path.u8string());
    return {std::istreambuf_iterator<char>(file), {}};
}

struct Shader {
    std::string code;
    const Json* reflection;
};

struct Gpu {
    ComPtr<ID3D11Device> device;
    ComPtr<ID3D11DeviceContext> immediate;
    Path cooked;
    Json manifest;

    explicit Gpu(const Path& folder) : cooked(folder), manifest(Json::parse(read_file(folder / "manifest.json").c_str())) {
        const D3D_FEATURE_LEVEL level = D3D_FEATURE_LEVEL_11_0;
        CHECK(D3D11CreateDevice(nullptr, D3D_DRIVER_TYPE_HARDWARE, nullptr, 0, &level, 1, D3D11_SDK_VERSION, &device,
                                nullptr, &immediate));
    }

    // The device hands back the state object that it already has for an equal description.
    void set_blending(ID3D11DeviceContext* context, bool blends) const {
        D3D11_BLEND_DESC blend{};
        blend.RenderTarget[0] = {blends, D3D11_BLEND_SRC_ALPHA, D3D11_BLEND_INV_SRC_ALPHA, D3D11_BLEND_OP_ADD,
                                 D3D11_BLEND_ZERO, D3D11_BLEND_ONE, D3D11_BLEND_OP_ADD, D3D11_COLOR_WRITE_ENABLE_ALL};
        D3D11_DEPTH_STENCIL_DESC depth{};
        depth.DepthEnable = TRUE;
        depth.DepthWriteMask = blends ? D3D11_DEPTH_WRITE_MASK_ZERO : D3D11_DEPTH_WRITE_MASK_ALL;
        depth.DepthFunc = D3D11_COMPARISON_GREATER_EQUAL;  // Depth is reversed.
        ComPtr<ID3D11BlendState> blend_state;
        ComPtr<ID3D11DepthStencilState> depth_state;
        CHECK(device->CreateBlendState(&blend, &blend_state));
        CHECK(device->CreateDepthStencilState(&depth, &depth_state));
        context->OMSetBlendState(blend_state.Get(), nullptr, ~0u);
        context->OMSetDepthStencilState(depth_state.Get(), 0);
    }

    void set_culling(ID3D11DeviceContext* context, bool is_mirrored, bool is_double_sided) const {
        D3D11_RASTERIZER_DESC raster{};
        raster.FillMode = D3D11_FILL_SOLID;
        raster.CullMode = is_double_sided ? D3D11_CULL_NONE : D3D11_CULL_BACK;
        raster.FrontCounterClockwise = !is_mirrored;
        raster.DepthClipEnable = raster.MultisampleEnable = TRUE;
        ComPtr<ID3D11RasterizerState> state;
        CHECK(device->CreateRasterizerState(&raster, &state));
        context->RSSetState(state.Get());
    }

    // With no data, it is to be filled later.
    ComPtr<ID3D11Buffer> buffer(const void* data, size_t size, UINT bind, UINT misc = 0, UINT stride = 0) const {
        const D3D11_BUFFER_DESC description{UINT(size), D3D11_USAGE_DEFAULT, bind, 0, misc, stride};
        const D3D11_SUBRESOURCE_DATA content{data, 0, 0};
        ComPtr<ID3D11Buffer> made;
        CHECK(device->CreateBuffer(&description, data ? &content : nullptr, &made));
        return made;
    }

    ComPtr<ID3D11ShaderResourceView> view(ID3D11Resource* resource, D3D11_SHADER_RESOURCE_VIEW_DESC* how = nullptr) const {
        ComPtr<ID3D11ShaderResourceView> made;
        CHECK(device->CreateShaderResourceView(resource, how, &made));
        return made;
    }

    // A StructuredBuffer, or nothing if it would be empty.
    template <class Record> ComPtr<ID3D11ShaderResourceView> records(const Record* data, size_t count) const {
        if (!count) return nullptr;
        const UINT misc = D3D11_RESOURCE_MISC_BUFFER_STRUCTURED;
        return view(buffer(data, count * sizeof *data, D3D11_BIND_SHADER_RESOURCE, misc, sizeof *data).Get());
    }

    void update(ID3D11ShaderResourceView* records, const void* data) const {
        if (!records) return;
        ComPtr<ID3D11Resource> resource;
        records->GetResource(&resource);
        immediate->UpdateSubresource(resource.Get(), 0, nullptr, data, 0, 0);
    }

    ComPtr<ID3D11ShaderResourceView> texture(UINT width, UINT height, DXGI_FORMAT format,
                                             const std::vector<D3D11_SUBRESOURCE_DATA>& mips) const {
        const D3D11_TEXTURE2D_DESC description{
            width, height, UINT(mips.size()), 1, format, {1, 0}, D3D11_USAGE_IMMUTABLE, D3D11_BIND_SHADER_RESOURCE, 0, 0};
        ComPtr<ID3D11Texture2D> made;
        CHECK(device->CreateTexture2D(&description, mips.data(), &made));
        return view(made.Get());
    }

    // A flat image. assetkiln always writes the DX10 header, and the mips follow it without gaps.
    ComPtr<ID3D11ShaderResourceView> load_dds(const Path& path) const {
        const std::string file = read_file(path);
        uint32_t header[37];
        if (file.size() < sizeof header || file.compare(84, 4, "DX10")) throw std::runtime_error("a DDS is not ours");
        memcpy(header, file.data(), sizeof header);
        const UINT height = header[3], width = header[4], pitch = header[5], mip_count = header[7];
        const bool has_blocks = !(header[2] & 8);  // Then `pitch` is the size of the first mip.
        const auto units = [&](UINT side, UINT mip) { return (std::max(side >> mip, 1u) - 1) / (has_blocks ? 4 : 1) + 1; };
        const UINT unit_bytes = pitch / units(width, 0) / (has_blocks ? units(height, 0) : 1);

        std::vector<D3D11_SUBRESOURCE_DATA> mips;
        size_t at = sizeof header;
        for (UINT mip = 0; mip < mip_count; ++mip) {
            mips.push_back({file.data() + at, units(width, mip) * unit_bytes, 0});
            at += size_t(mips.back().SysMemPitch) * units(height, mip);
            if (at > file.size()) throw std::runtime_error("a DDS is cut short");
        }
        return texture(width, height, DXGI_FORMAT(header[32]), mips);
    }

    // `name` is FILE:Entry. The manifest says which file has that entry point under these defines.
    Shader load_shader(const std::string& name, const Json& defines) const {
        const size_t colon = name.rfind(':');
        const auto agrees = [&](const Json& define) { return defines[define.key].text == define.text; };
        for (const Json& asset : manifest["assets"].items) {
            if (asset["source"].text != name.substr(0, colon)) continue;
            for (const Json& row : asset["permutations"].items)
                if (row["entry"].text == name.substr(colon + 1) &&
                    std::all_of(row["defines"].items.begin(), row["defines"].items.end(), agrees))
                    return {read_file(cooked / std::filesystem::u8path(row["file"].text)),
                            &asset["reflections"].items.at(std::stoul(row["reflection"].text))};
        }
        throw std::runtime_error("the manifest has no shader " + name);
    }
};
