// One .kmesh: its resources, its pose, and the replay of its bundle.
// The registers are those of sample_assets/shaders/yard*.hlsl.
#pragma once
#include <functional>
#include <future>
#include <map>
#include <mutex>
#include <numeric>

#include "gpu.h"
#include "kmesh_pose.h"

using Context = ID3D11DeviceContext;
using View = ComPtr<ID3D11ShaderResourceView>;

class Model {
public:
    // `begin` binds the frame's targets and the view's constants, with which every list starts.
    Model(const Gpu& gpu, const Path& path, std::function<void(Context*)> begin)
        : gpu(gpu), bytes(read_file(path)), begin(begin) {
        if (const kmesh_result result = kmesh_open(&file, bytes.data(), bytes.size(), 0))
            throw std::runtime_error(path.u8string() + " is " + kmesh_describe(result));
        transforms.resize(file.rests.count);
        weights.resize(file.rest_weights.count);
        world.resize(file.nodes.count);
        if (!file.placements.count) return;

        upload_geometry();
        for (uint32_t i = 0; i < file.programs.count; ++i) load_program(*kmesh_program_at(&file, i));
        for (uint32_t i = 0; i < file.images.count; ++i) load_image(*kmesh_image_at(&file, i), path.parent_path());
        for (uint32_t i = 0; i < file.constants.count; ++i) make_block(*kmesh_constant_at(&file, i));

        // No list needs another's state, so each is recorded on a thread of its own, once.
        std::vector<std::future<ComPtr<ID3D11CommandList>>> recordings;
        for (uint32_t i = 0; i < file.command_lists.count; ++i)
            recordings.push_back(std::async(std::launch::async, &Model::record, this, kmesh_command_list_at(&file, i)));
        for (auto& recording : recordings) lists.push_back(recording.get());
    }

    // Plays the clip of that name, or else the first. The recorded lists see the new pose.
    void animate(const std::string& name, float seconds) {
        const kmesh_pose pose{transforms.data(), weights.data()};
        const kmesh_clip* clip = kmesh_find_clip(&file, name.c_str());
        if (!clip && file.clips.count) clip = kmesh_clip_at(&file, 0);
        kmesh_rest_pose(&file, pose);
        if (clip) kmesh_sample(&file, clip, clip->duration > 0 ? fmodf(seconds, clip->duration) : 0, pose);
        kmesh_world_matrices(&file, pose, world.data());

        for (uint32_t i = 0; i < blocks.size(); ++i) write_pose(*kmesh_constant_at(&file, i), blocks[i]);
        std::vector<kmesh_placement> moving;
        for (uint32_t i = kmesh_bundle_at(&file, 0)->first_moving; i < file.placements.count; ++i)
            moving.push_back(kmesh_place(&file, i, world.data()));
        const UINT end = file.placements.gpu_offset + file.placements.count * file.placements.stride;
        const D3D11_BOX last{end - UINT(moving.size()) * file.placements.stride, 0, 0, end, 1, 1};
        if (!moving.empty()) gpu.immediate->UpdateSubresource(geometry.Get(), 0, &last, moving.data(), 0, 0);
    }

    void draw_lists() const {
        for (const auto& list : lists) gpu.immediate->ExecuteCommandList(list.Get(), FALSE);
    }

    // What cannot be recorded, by rank: the opaque first, and then the blended from far to near.
    void add_loose(const float* eye, std::multimap<float, std::function<void()>>& draws) {
        for (uint32_t i = 0; i < file.loose.count; ++i) {
            const kmesh_loose* loose = kmesh_loose_at(&file, i);
            const uint32_t instance = kmesh_bundle_draw_at(&file, loose->first_draw)->first_instance;
            const kmesh_placement placement = kmesh_place(&file, instance, world.data());
            const float center[] = {loose->center[0], loose->center[1], loose->center[2], 1};
            float distance = 0;
            for (int axis = 0; axis < 3; ++axis) distance = hypotf(distance, kmesh_dot4(placement.world[axis], center) - eye[axis]);
            if (!(placement.flags & KMESH_HIDDEN))
                draws.emplace(loose->alpha_mode == KMESH_BLEND ? -distance : -INFINITY, [this, loose] { draw_loose(*loose); });
        }
    }

private:
    struct Program {
        Shader source;
        ComPtr<ID3D11VertexShader> vertex;
        ComPtr<ID3D11PixelShader> pixel;
        std::map<uint32_t, ComPtr<ID3D11InputLayout>> inputs;  // by layout
    };
    struct Image {
        View view;
        ComPtr<ID3D11SamplerState> sampler;
    };
    struct Morph {  // as in yard_posed.hlsl
        kmesh_morph record;
        uint32_t first_vertex, is_normal;
        float weight;
    };
    struct Block {  // a material's constants, or a pose
        ComPtr<ID3D11Buffer> material;
        View palette, morphs;
        std::vector<Morph> targets;
    };
    struct State {  // An input layout depends on both of these.
        Context* context;
        uint32_t program = 0, layout = 0;
    };
    enum { INSTANCE_STREAM = 2, NUMBER_STREAM };

    const Gpu& gpu;
    const std::string bytes;
    const std::function<void(Context*)> begin;
    kmesh_file file;
    std::vector<kmesh_transform> transforms;
    std::vector<float> weights;
    std::vector<kmesh_matrix> world;
    ComPtr<ID3D11Buffer> geometry, vertex_numbers;
    View decodes, vertex_region;
    std::vector<Program> programs;
    std::vector<Image> images;
    std::vector<Block> blocks;
    std::vector<ComPtr<ID3D11CommandList>> lists;
    std::mutex inputs_lock;

    // One copy makes the one buffer that holds indices, vertices, morphs, instances and draws.
    void upload_geometry() {
        geometry = gpu.buffer(file.gpu, file.gpu_size, D3D11_BIND_INDEX_BUFFER | D3D11_BIND_VERTEX_BUFFER | D3D11_BIND_SHADER_RESOURCE,
                              D3D11_RESOURCE_MISC_DRAWINDIRECT_ARGS | D3D11_RESOURCE_MISC_BUFFER_ALLOW_RAW_VIEWS);
        D3D11_SHADER_RESOURCE_VIEW_DESC raw{DXGI_FORMAT_R32_TYPELESS, D3D11_SRV_DIMENSION_BUFFEREX, {}};
        raw.BufferEx = {file.vertices.gpu_offset / 4, file.vertices.count / 4, D3D11_BUFFEREX_SRV_FLAG_RAW};
        vertex_region = gpu.view(geometry.Get(), &raw);
        decodes = gpu.records(kmesh_decode_at(&file, 0), file.decodes.count);

        // Morphs need a vertex's number, and SV_VertexID leaves out the draw's base vertex.
        std::vector<uint32_t> numbers(1);
        for (uint32_t i = 0; i < file.layouts.count && (file.morphs.count || file.skins.count); ++i)
            numbers.resize(std::max<size_t>(numbers.size(), kmesh_layout_at(&file, i)->vertex_count));
        std::iota(numbers.begin(), numbers.end(), 0);
        vertex_numbers = gpu.buffer(numbers.data(), 4 * numbers.size(), D3D11_BIND_VERTEX_BUFFER);
    }

    void load_program(const kmesh_program& record) {
        const Json defines = Json::parse(kmesh_text(&file, record.defines));
        Program program{gpu.load_shader(kmesh_text(&file, record.vertex), defines), {}, {}, {}};
        const std::string &vertex = program.source.code, pixel = gpu.load_shader(kmesh_text(&file, record.pixel), defines).code;
        CHECK(gpu.device->CreateVertexShader(vertex.data(), vertex.size(), nullptr, &program.vertex));
        CHECK(gpu.device->CreatePixelShader(pixel.data(), pixel.size(), nullptr, &program.pixel));
        programs.push_back(program);
    }

    void load_image(const kmesh_image& record, const Path& folder) {
        Image image;
        const uint32_t neutral = strcmp(kmesh_text(&file, record.stands_for), "normalTexture") ? 0xFFFFFFFF : 0xFFFF8080;
        image.view = record.path ? gpu.load_dds(folder / std::filesystem::u8path(kmesh_text(&file, record.path)))
                                 : gpu.texture(1, 1, DXGI_FORMAT_R8G8B8A8_UNORM, {{&neutral, 4, 0}});
        const auto is_linear = [&](uint32_t nearest) { return record.filter & nearest ? 0 : 1; };
        D3D11_SAMPLER_DESC sampler{};
        sampler.Filter = D3D11_FILTER(is_linear(KMESH_MIN_NEAREST) << 4 | is_linear(KMESH_MAG_NEAREST) << 2 | is_linear(KMESH_MIP_NEAREST));
        sampler.AddressU = D3D11_TEXTURE_ADDRESS_MODE(record.address_u);
        sampler.AddressV = sampler.AddressW = D3D11_TEXTURE_ADDRESS_MODE(record.address_v);
        sampler.MaxLOD = record.filter & KMESH_NO_MIPS ? 0 : D3D11_FLOAT32_MAX;
        CHECK(gpu.device->CreateSamplerState(&sampler, &image.sampler));
        images.push_back(image);
    }

    // Direct3D 11.0 cannot bind part of a constant buffer, so each block of the ring gets its own.
    void make_block(const kmesh_constant& record) {
        Block& block = blocks.emplace_back();
        if (record.kind == KMESH_CONSTANTS_MATERIAL) {
            struct { float color[4] = {1, 1, 1, 1}, emissive[3] = {}, cutoff = 0; } constants;
            if (record.index != KMESH_NONE) {
                const kmesh_material* material = kmesh_material_at(&file, record.index);
                const Json json = Json::parse(kmesh_text(&file, material->json));
                std::copy_n(material->base_color, 4, constants.color);
                for (size_t i = 0; i < 3 && i < json["emissiveFactor"].items.size(); ++i)
                    constants.emissive[i] = std::stof(json["emissiveFactor"].items[i].text);
                constants.cutoff = material->alpha_cutoff;
            }
            block.material = gpu.buffer(&constants, sizeof constants, D3D11_BIND_CONSTANT_BUFFER);
        } else if (record.kind == KMESH_CONSTANTS_POSE) {
            if (record.index != KMESH_NONE) block.palette = gpu.records<kmesh_matrix>(nullptr, kmesh_skin_at(&file, record.index)->joint_count);
            const kmesh_part* part = record.part == KMESH_NONE ? nullptr : kmesh_part_at(&file, record.part);
            for (uint32_t i = 0; part && i < part->morph_count; ++i) {
                const kmesh_morph* morph = kmesh_morph_at(&file, part->first_morph + i);
                const std::string attribute = kmesh_text(&file, morph->name);
                if (attribute == "POSITION" || attribute == "NORMAL") block.targets.push_back({*morph, part->first_vertex, attribute == "NORMAL", 0});
            }
            block.morphs = gpu.records(block.targets.data(), block.targets.size());
        }
    }

    void write_pose(const kmesh_constant& record, Block& block) {
        if (block.palette) {
            const kmesh_skin* skin = kmesh_skin_at(&file, record.index);
            std::vector<kmesh_matrix> palette(skin->joint_count);
            kmesh_palette(&file, skin, world.data(), palette.data());
            gpu.update(block.palette.Get(), palette.data());
        }
        for (Morph& morph : block.targets) morph.weight = weights.at(kmesh_rest_at(&file, record.node)->first_weight + morph.record.target);
        gpu.update(block.morphs.Get(), block.targets.data());
    }

    // Direct3D wants an element for every input that the shader declares, even one that it never reads.
    ID3D11InputLayout* input_layout(Program& program, uint32_t number) {
        const std::lock_guard<std::mutex> lock(inputs_lock);
        ComPtr<ID3D11InputLayout>& made = program.inputs[number];
        if (made) return made.Get();
        std::vector<D3D11_INPUT_ELEMENT_DESC> elements{{"VERTEX", 0, DXGI_FORMAT_R32_UINT, NUMBER_STREAM, 0, D3D11_INPUT_PER_VERTEX_DATA, 0}};
        const UINT offsets[] = {0, 16, 32, offsetof(kmesh_placement, decode), offsetof(kmesh_placement, flags)};
        for (UINT i = 0; i < 5; ++i)
            elements.push_back({"INSTANCE", i, i < 3 ? DXGI_FORMAT_R32G32B32A32_FLOAT : DXGI_FORMAT_R32_UINT, INSTANCE_STREAM,
                                offsets[i], D3D11_INPUT_PER_INSTANCE_DATA, 1});
        const kmesh_layout* layout = kmesh_layout_at(&file, number);
        for (uint32_t i = 0; i < layout->element_count; ++i) {
            const kmesh_element* e = kmesh_element_at(&file, layout->first_element + i);
            elements.push_back({kmesh_text(&file, e->semantic), e->semantic_index, DXGI_FORMAT(e->format), e->stream, e->offset,
                                D3D11_INPUT_PER_VERTEX_DATA, 0});
        }
        std::map<std::string, std::string> unread;  // It keeps their names alive.
        for (const Json& input : (*program.source.reflection)["inputs"].items) {
            const std::string& semantic = input["semantic"].text;
            const auto feeds = [&](const auto& e) { return e.SemanticName + std::to_string(e.SemanticIndex) == semantic; };
            if (input["used"].text == "true" || std::any_of(elements.begin(), elements.end(), feeds)) continue;
            const std::string& name = unread[semantic] = semantic.substr(0, semantic.find_last_not_of("0123456789") + 1);
            elements.push_back({name.c_str(), UINT(std::stoul(semantic.substr(name.size()))),
                                input["type"].text[0] == 'u' ? DXGI_FORMAT_R32_UINT : DXGI_FORMAT_R32_FLOAT, 0, 0, D3D11_INPUT_PER_VERTEX_DATA, 0});
        }
        const std::string& code = program.source.code;
        CHECK(gpu.device->CreateInputLayout(elements.data(), UINT(elements.size()), code.data(), code.size(), &made));
        return made.Get();
    }

    State start(Context* context) const {
        ID3D11Buffer* const streams[] = {geometry.Get(), vertex_numbers.Get()};
        const UINT strides[] = {file.placements.stride, 4}, offsets[] = {file.placements.gpu_offset, 0};
        ID3D11ShaderResourceView* const tables[] = {decodes.Get(), vertex_region.Get()};
        begin(context);
        context->IASetIndexBuffer(geometry.Get(), DXGI_FORMAT_R16_UINT, file.indices.gpu_offset);
        context->IASetVertexBuffers(INSTANCE_STREAM, 2, streams, strides, offsets);
        context->VSSetShaderResources(8, 2, tables);
        return {context};
    }

    ComPtr<ID3D11CommandList> record(const kmesh_command_list* list) {
        ComPtr<Context> deferred;
        CHECK(gpu.device->CreateDeferredContext(0, &deferred));
        State state = start(deferred.Get());
        for (uint32_t i = 0; i < list->command_count; ++i) replay(state, *kmesh_command_at(&file, list->first_command + i));
        ComPtr<ID3D11CommandList> recorded;
        CHECK(deferred->FinishCommandList(FALSE, &recorded));
        return recorded;
    }

    void draw_loose(const kmesh_loose& loose) {
        State state = start(gpu.immediate.Get());
        const uint32_t values[] = {loose.alpha_mode, loose.program, loose.layout, loose.topology, loose.material, loose.raster, loose.pose};
        for (uint32_t op = 0; op <= KMESH_SET_POSE; ++op)
            if (values[op] != KMESH_NONE) replay(state, {op, values[op], 0});
        replay(state, {KMESH_BIND_TEXTURES, loose.first_bind, loose.bind_count});
        replay(state, {KMESH_DRAW, loose.first_draw, loose.draw_count});
    }

    void replay(State& state, const kmesh_command& command) {
        Context* const context = state.context;
        const uint32_t value = command.value;
        switch (command.op) {
        case KMESH_SET_ALPHA_MODE:
            return gpu.set_blending(context, value == KMESH_BLEND);
        case KMESH_SET_RASTER:
            return gpu.set_culling(context, value & KMESH_RASTER_MIRRORED, value & KMESH_RASTER_DOUBLE_SIDED);
        case KMESH_SET_TOPOLOGY:
            return context->IASetPrimitiveTopology(D3D11_PRIMITIVE_TOPOLOGY(value));
        case KMESH_SET_PROGRAM:
            state.program = value;
            context->VSSetShader(programs[value].vertex.Get(), nullptr, 0);
            return context->PSSetShader(programs[value].pixel.Get(), nullptr, 0);
        case KMESH_SET_LAYOUT: {
            const kmesh_layout* layout = kmesh_layout_at(&file, state.layout = value);
            ID3D11Buffer* const streams[] = {geometry.Get(), geometry.Get()};
            const UINT offsets[] = {file.vertices.gpu_offset + layout->offsets[0], file.vertices.gpu_offset + layout->offsets[1]};
            return context->IASetVertexBuffers(0, layout->stream_count, streams, layout->strides, offsets);
        }
        case KMESH_SET_MATERIAL:
            context->VSSetConstantBuffers(1, 1, blocks[value].material.GetAddressOf());
            return context->PSSetConstantBuffers(1, 1, blocks[value].material.GetAddressOf());
        case KMESH_SET_POSE: {
            ID3D11ShaderResourceView* const pose[] = {blocks[value].palette.Get(), blocks[value].morphs.Get()};
            return context->VSSetShaderResources(10, 2, pose);
        }
        case KMESH_BIND_TEXTURES:
            for (uint32_t i = 0; i < command.count; ++i) {
                const kmesh_bind* bind = kmesh_bind_at(&file, value + i);
                context->PSSetShaderResources(bind->slot, 1, images[bind->image].view.GetAddressOf());
                context->PSSetSamplers(bind->slot, 1, images[bind->image].sampler.GetAddressOf());
            }
            return;
        case KMESH_DRAW:  // On a PC, Direct3D 11 has no multi-draw.
            context->IASetInputLayout(input_layout(programs[state.program], state.layout));
            for (uint32_t i = value; i < value + command.count; ++i)
                context->DrawIndexedInstancedIndirect(geometry.Get(), file.bundle_draws.gpu_offset + i * file.bundle_draws.stride);
        }
    }
};
