/* kmesh.h: reads assetkiln's .kmesh files. C99 or C++, for little-endian machines. MIT licence.

   It allocates nothing and copies nothing: a kmesh_file points into your bytes. Once kmesh_open
   has accepted them, every offset, index and range in every record is in bounds, so you need not
   check any. The format is specified in assetkiln's docs/kmesh.md. kmesh_pose.h plays its clips.

       #define KMESH_IMPLEMENTATION   (in one source file)
       #include "kmesh.h"

       kmesh_file file;
       if (kmesh_open(&file, bytes, size, 0) != KMESH_OK) ...
       memcpy(upload, file.gpu, file.gpu_size);
       const kmesh_mesh* mesh = kmesh_mesh_at(&file, 0);
*/
#ifndef KMESH_H
#define KMESH_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KMESH_MAJOR 1
#define KMESH_NONE 0xFFFFFFFFu /* an index or offset that refers to nothing */

typedef enum kmesh_result {
    KMESH_OK,
    KMESH_NOT_KMESH,  /* the first bytes are wrong */
    KMESH_TOO_NEW,    /* it needs a later kmesh.h */
    KMESH_TRUNCATED,
    KMESH_CORRUPT,
    KMESH_MISALIGNED, /* the bytes must start at a multiple of 4 */
    KMESH_COMPRESSED  /* sound so far: pass it to kmesh_unpack */
} kmesh_result;

/* For kmesh_open. Skips the checksum and the values of indices and keys, which are all that needs
   every page of the file. Records are still checked. */
#define KMESH_TRUST_PAYLOAD 1u

enum { KMESH_SECTION_REQUIRED = 1, KMESH_SECTION_FOR_GPU = 2 };
enum { KMESH_MESH_ONE_DRAW = 1 }; /* its parts share a layout, a decode and a topology */
enum { KMESH_MATERIAL_DOUBLE_SIDED = 1 };
/* The bits of a texture's filter. With none, it is trilinear. */
enum { KMESH_MAG_NEAREST = 1, KMESH_MIN_NEAREST = 2, KMESH_MIP_NEAREST = 4, KMESH_NO_MIPS = 8 };
enum { KMESH_SCENE_DEFAULT = 1 };
enum { KMESH_OPAQUE, KMESH_MASK, KMESH_BLEND };
enum { KMESH_POINTS = 1, KMESH_LINES = 2, KMESH_TRIANGLES = 4 }; /* D3D_PRIMITIVE_TOPOLOGY */
enum { KMESH_NORMALS_PLAIN, KMESH_NORMALS_OCTAHEDRAL, KMESH_NORMALS_FRAME };

typedef uint32_t kmesh_string; /* for kmesh_text; 0 is the empty one */

typedef struct kmesh_header {
    uint8_t magic[8];
    uint32_t checksum; /* CRC-32 of all that follows this field */
    uint16_t major, minor;
    uint32_t size, section_count, gpu_offset, gpu_size;
} kmesh_header;

typedef struct kmesh_section {
    char tag[4];
    uint32_t flags, offset, count, stride;
} kmesh_section;

/* Stream s of this layout is bound at offsets[s] in the vertex region. */
typedef struct kmesh_layout {
    uint32_t first_element, element_count, vertex_count, stream_count;
    uint32_t offsets[2], strides[2];
} kmesh_layout;

/* One D3D11_INPUT_ELEMENT_DESC. `name` is glTF's, and `format` is a DXGI_FORMAT. */
typedef struct kmesh_element {
    kmesh_string name, semantic;
    uint32_t semantic_index, format, stream, offset, components;
} kmesh_element;

typedef struct kmesh_mesh {
    kmesh_string name, extras;
    uint32_t flags, first_part, part_count, first_chunk, chunk_count;
    uint32_t first_level, level_count, first_target, target_count;
    float low[3], high[3];
} kmesh_mesh;

/* The chunks of one material. `material` may be KMESH_NONE. */
typedef struct kmesh_part {
    uint32_t material, layout, decode, topology, first_chunk, chunk_count;
    uint32_t first_vertex, vertex_count, first_morph, morph_count;
} kmesh_part;

/* A mesh at one level of detail has one draw for each chunk, and so has its depth pass. */
typedef struct kmesh_level {
    uint32_t first_draw, first_depth_draw, triangle_count;
    float error;
} kmesh_level;

typedef struct kmesh_target {
    kmesh_string name;
    float weight;
} kmesh_target;

/* What one target adds to one attribute. `values` and `vertices` are in the vertex region. */
typedef struct kmesh_morph {
    uint32_t target;
    kmesh_string name;
    uint32_t format, components, stride;
    float scale;
    uint32_t count, values, vertices; /* vertices: KMESH_NONE if entry i is for vertex i */
} kmesh_morph;

typedef struct kmesh_material {
    kmesh_string name, json;
    uint32_t flags, alpha_mode;
    float alpha_cutoff;
    uint32_t first_texture, texture_count;
    float base_color[4];
} kmesh_material;

typedef struct kmesh_texture {
    kmesh_string slot, path; /* the path is relative to the .kmesh */
    uint32_t uv_set, address_u, address_v, filter;
} kmesh_texture;

/* `parent`, `mesh` and `skin` may be KMESH_NONE. Matrices are three rows. */
typedef struct kmesh_node {
    kmesh_string name, extras;
    uint32_t parent, depth, mesh, skin;
    uint32_t first_weight, weight_count, first_instance, instance_count;
    float local[3][4], world[3][4];
} kmesh_node;

typedef struct kmesh_instance {
    float translation[3], rotation[4], scale[3];
} kmesh_instance;

typedef struct kmesh_skin {
    kmesh_string name;
    uint32_t first_joint, joint_count;
} kmesh_skin;

typedef struct kmesh_joint {
    uint32_t node;
    float inverse_bind[3][4];
} kmesh_joint;

typedef struct kmesh_scene {
    kmesh_string name;
    uint32_t flags, first_root, root_count;
} kmesh_scene;

enum { KMESH_PERSPECTIVE, KMESH_ORTHOGRAPHIC };

/* It looks down its node's -Z. A number that glTF leaves out is 0: `zfar` is then infinite. */
typedef struct kmesh_camera {
    kmesh_string name;
    uint32_t node, kind;
    float yfov, aspect_ratio, xmag, ymag, znear, zfar;
} kmesh_camera;

enum { KMESH_DIRECTIONAL, KMESH_POINT, KMESH_SPOT };

/* It shines down its node's -Z, in glTF's units. A `range` of 0 has no end. */
typedef struct kmesh_light {
    kmesh_string name;
    uint32_t node, kind;
    float color[3], intensity, range, inner_angle, outer_angle;
} kmesh_light;

enum { KMESH_REST_KEEPS_MATRIX = 1 }; /* its matrix has shear, so a pose does not move it */

/* The node of the same number, before any clip. Its weights are in `rest_weights`. */
typedef struct kmesh_rest {
    float translation[3], rotation[4], scale[3];
    uint32_t flags, first_weight, weight_count;
} kmesh_rest;

/* Each of its channels is the number of a track. */
typedef struct kmesh_clip {
    kmesh_string name, extras;
    uint32_t first_channel, channel_count;
    float duration;
} kmesh_clip;

enum { KMESH_TRANSLATION, KMESH_ROTATION, KMESH_SCALE, KMESH_WEIGHT /* plus the target's number */ };
/* A track's flags. With neither of the first two, it is linear. */
enum { KMESH_STEP = 1, KMESH_CUBIC = 2, KMESH_THREE_PARTS = 4 };
enum { KMESH_RAW_BITS = 32 }; /* a component of this many bits is a float */

/* The keys of one property of one node, as rows of bit fields from `first_word` on. */
typedef struct kmesh_track {
    uint32_t node;
    uint16_t property;
    uint8_t flags, time_bits;
    uint32_t key_count, first_time, first_word;
    uint8_t bits[4];
    float step, origin[4];
} kmesh_track;

/* The meshlets of the draw that has the same number. */
typedef struct kmesh_meshlet_set {
    uint32_t first_meshlet, meshlet_count;
} kmesh_meshlet_set;

/* The arguments of an indexed indirect draw, in Direct3D, Vulkan, Metal and WebGPU alike. */
typedef struct kmesh_draw {
    uint32_t index_count, instance_count, first_index;
    int32_t base_vertex;
    uint32_t first_instance;
} kmesh_draw;

typedef struct kmesh_chunk {
    float center[3], radius, low[3];
    uint32_t part;
    float high[3];
    uint32_t vertex_count;
} kmesh_chunk;

/* The constants of kmesh.hlsli's KmeshDecode. */
typedef struct kmesh_decode {
    float position[4], uv[2][4];
    uint32_t normals, reserved[3];
} kmesh_decode;

typedef struct kmesh_meshlet {
    float center[3], radius, cone_axis[3], cone_cutoff;
    uint32_t first_vertex, vertex_count, first_triangle, triangle_count;
} kmesh_meshlet;

/* A draw bundle: see docs/bundles.md. A file has one if bundles.count is 1. */

/* A command sets that state to `value`. The last two take `count` records from `value` on. */
enum {
    KMESH_SET_ALPHA_MODE, KMESH_SET_PROGRAM, KMESH_SET_LAYOUT, KMESH_SET_TOPOLOGY,
    KMESH_SET_MATERIAL, KMESH_SET_RASTER, KMESH_SET_POSE, KMESH_BIND_TEXTURES, KMESH_DRAW
};
enum { KMESH_TEXTURE_BATCH = 8 };
enum { KMESH_RASTER_MIRRORED = 1, KMESH_RASTER_DOUBLE_SIDED = 2 };
enum { KMESH_MOVES = 1, KMESH_MAY_FLIP = 2, KMESH_MAY_HIDE = 4, KMESH_HIDDEN = 8 };
enum { KMESH_SKINNED = 16, KMESH_MORPHS = 32 }; /* without these, ignore the pose that is set */
enum { KMESH_CONSTANTS_VIEW, KMESH_CONSTANTS_MATERIAL, KMESH_CONSTANTS_POSE };

typedef struct kmesh_bundle {
    uint32_t first_moving, moving_offset, frame_bytes, ring_bytes;
} kmesh_bundle;

typedef struct kmesh_command_list {
    uint32_t first_command, command_count, cost;
} kmesh_command_list;

typedef struct kmesh_command {
    uint32_t op, value, count;
} kmesh_command;

/* `vertex` and `pixel` are FILE:Entry, or empty. The next three are JSON objects. */
typedef struct kmesh_program {
    kmesh_string vertex, pixel, defines, inputs, textures, signature;
} kmesh_program;

/* With no path, it is your neutral texture for the slot that it stands for. */
typedef struct kmesh_image {
    kmesh_string path, stands_for;
    uint32_t address_u, address_v, filter;
} kmesh_image;

typedef struct kmesh_bind {
    uint32_t slot, image;
} kmesh_bind;

/* A block of one frame of the ring. `index` is a material or a skin. It and the next two may be
   KMESH_NONE. */
typedef struct kmesh_constant {
    uint32_t kind, index, node, part, offset, size;
} kmesh_constant;

/* One instance that you sort and draw each frame. `pose` may be KMESH_NONE. */
typedef struct kmesh_loose {
    uint32_t alpha_mode, program, layout, topology, material, raster, pose;
    uint32_t first_bind, bind_count, first_draw, draw_count;
    float center[3];
} kmesh_loose;

/* An element of the instance stream. `copy` is in the table of instances, or KMESH_NONE. */
typedef struct kmesh_placement {
    float world[3][4];
    uint32_t decode, node, copy, flags;
} kmesh_placement;

typedef struct kmesh_block {
    uint32_t mode, stride, count, size;
} kmesh_block;

/* Each table: its field in kmesh_file, its accessor's name, its record and its tag. */
#define KMESH_TABLES(X)                                          \
    X(strings, character, char, "STRS")                          \
    X(layouts, layout, kmesh_layout, "LAYO")                     \
    X(elements, element, kmesh_element, "ELEM")                  \
    X(meshes, mesh, kmesh_mesh, "MESH")                          \
    X(parts, part, kmesh_part, "PART")                           \
    X(levels, level, kmesh_level, "LEVL")                        \
    X(targets, target, kmesh_target, "TARG")                     \
    X(morphs, morph, kmesh_morph, "MORF")                        \
    X(materials, material, kmesh_material, "MATL")               \
    X(textures, texture, kmesh_texture, "TEXR")                  \
    X(nodes, node, kmesh_node, "NODE")                           \
    X(weights, weight, float, "WGHT")                            \
    X(instances, instance, kmesh_instance, "INST")               \
    X(skins, skin, kmesh_skin, "SKIN")                           \
    X(joints, joint, kmesh_joint, "JOIN")                        \
    X(scenes, scene, kmesh_scene, "SCEN")                        \
    X(roots, root, uint32_t, "ROOT")                             \
    X(cameras, camera, kmesh_camera, "CAMR")                     \
    X(lights, light, kmesh_light, "LITE")                        \
    X(rests, rest, kmesh_rest, "REST")                           \
    X(rest_weights, rest_weight, float, "RWGT")                  \
    X(order, order, uint32_t, "ORDR")                            \
    X(clips, clip, kmesh_clip, "CLIP")                           \
    X(channels, channel, uint32_t, "CHAN")                       \
    X(tracks, track, kmesh_track, "TRAK")                        \
    X(times, time, float, "TIME")                                \
    X(keys, key_word, uint32_t, "KEYS")                          \
    X(meshlet_sets, meshlet_set, kmesh_meshlet_set, "MSET")      \
    X(bundles, bundle, kmesh_bundle, "BNDL")                     \
    X(command_lists, command_list, kmesh_command_list, "BLST")   \
    X(commands, command, kmesh_command, "BCMD")                  \
    X(programs, program, kmesh_program, "BPRG")                  \
    X(images, image, kmesh_image, "BIMG")                        \
    X(binds, bind, kmesh_bind, "BBND")                           \
    X(constants, constant, kmesh_constant, "BCON")               \
    X(loose, loose, kmesh_loose, "BLSE")                         \
    X(indices, index, uint16_t, "INDX")                          \
    X(vertices, vertex_byte, uint8_t, "VERT")                    \
    X(draws, draw, kmesh_draw, "DRAW")                           \
    X(chunks, chunk, kmesh_chunk, "CHNK")                        \
    X(decodes, decode, kmesh_decode, "DECO")                     \
    X(meshlets, meshlet, kmesh_meshlet, "MLET")                  \
    X(meshlet_vertices, meshlet_vertex, uint32_t, "MVTX")        \
    X(meshlet_triangles, meshlet_triangle, uint32_t, "MTRI")     \
    X(bundle_draws, bundle_draw, kmesh_draw, "BDRW")             \
    X(bundle_chunks, bundle_chunk, uint32_t, "BCHK")             \
    X(placements, placement, kmesh_placement, "BPLC")            \
    X(blocks, block, kmesh_block, "ZBLK")                        \
    X(packed, packed_byte, uint8_t, "ZDAT")

/* A later version may make records longer, so step by `stride`, as the accessors do. */
typedef struct kmesh_table {
    const uint8_t* data;
    uint32_t count, stride;
    uint32_t gpu_offset; /* from kmesh_file.gpu; KMESH_NONE if it is absent or not for the GPU */
} kmesh_table;

typedef struct kmesh_file {
    const kmesh_header* header;
    const kmesh_section* sections; /* all of them, the unknown ones too */
    const uint8_t* gpu;            /* the one span to upload */
    uint32_t gpu_size;
#define KMESH_FIELD(field, name, type, tag) kmesh_table field;
    KMESH_TABLES(KMESH_FIELD)
#undef KMESH_FIELD
} kmesh_file;

/* kmesh_mesh_at(file, i), kmesh_part_at(file, i) and so on. */
#define KMESH_ACCESSOR(field, name, type, tag)                                             \
    static inline const type* kmesh_##name##_at(const kmesh_file* file, uint32_t i) {      \
        return (const type*)(const void*)(file->field.data + (size_t)i * file->field.stride); \
    }
KMESH_TABLES(KMESH_ACCESSOR)
#undef KMESH_ACCESSOR

/* UTF-8, with a terminator. */
static inline const char* kmesh_text(const kmesh_file* file, kmesh_string string) {
    return kmesh_character_at(file, string);
}

/* The first of a part's `chunk_count` draws, given `first_draw` or `first_depth_draw`. */
static inline uint32_t kmesh_part_draw(const kmesh_mesh* mesh, const kmesh_part* part, uint32_t first) {
    return first + (part->first_chunk - mesh->first_chunk);
}

static inline uint32_t kmesh_row_bits(const kmesh_track* track) {
    return (uint32_t)track->time_bits + track->bits[0] + track->bits[1] + track->bits[2] + track->bits[3];
}

/* `bits` bits of a track's keys, from bit `at` on. */
static inline uint32_t kmesh_key_field(const kmesh_file* file, const kmesh_track* track, uint64_t at, uint32_t bits) {
    const uint32_t word = track->first_word + (uint32_t)(at / 32), shift = (uint32_t)(at % 32);
    uint64_t pair = bits ? *kmesh_key_word_at(file, word) : 0;
    if (shift + bits > 32) pair |= (uint64_t)*kmesh_key_word_at(file, word + 1) << 32;
    return (uint32_t)(pair >> shift & ((1ull << bits) - 1));
}

/* Where a key's time is in `times`, counted from the track's `first_time`. */
static inline uint32_t kmesh_key_moment(const kmesh_file* file, const kmesh_track* track, uint32_t key) {
    const uint64_t row = track->flags & KMESH_CUBIC ? 3ull * key : key;
    return kmesh_key_field(file, track, row * kmesh_row_bits(track), track->time_bits);
}

/* `data` must outlive `file`. Bytes after the end of the .kmesh are ignored. After any result but
   KMESH_OK and KMESH_COMPRESSED, `file` is empty. */
kmesh_result kmesh_open(kmesh_file* file, const void* data, size_t size, uint32_t options);

/* meshoptimizer's meshopt_decodeVertexBuffer, meshopt_decodeIndexBuffer and
   meshopt_decodeIndexSequence, which you link. */
typedef int (*kmesh_decoder)(void*, size_t, size_t, const unsigned char*, size_t);
typedef struct kmesh_decoders {
    kmesh_decoder vertex_buffer, index_buffer, index_sequence;
} kmesh_decoders;

/* For a file that opened as KMESH_COMPRESSED. kmesh_unpack fills `memory`, which must be ordinary
   memory of kmesh_unpacked_size bytes, and reopens `file` on it. */
size_t kmesh_unpacked_size(const kmesh_file* file);
kmesh_result kmesh_unpack(kmesh_file* file, void* memory, size_t size, kmesh_decoders decoders,
                          uint32_t options);

/* The bytes in one value of a DXGI_FORMAT. 0 for one that a .kmesh never uses. */
uint32_t kmesh_format_size(uint32_t format);

const char* kmesh_describe(kmesh_result result);

#ifdef __cplusplus
}
#endif
#endif /* KMESH_H */

#if defined(KMESH_IMPLEMENTATION) && !defined(KMESH_IMPLEMENTED)
#define KMESH_IMPLEMENTED

#include <string.h>

#define KMESH_NEED(condition) do { if (!(condition)) return 0; } while (0)
#define KMESH_EACH(i, count) for (uint32_t i = 0; i < (count); ++i)

enum { KMESH_STORED, KMESH_VERTEX_BUFFER, KMESH_INDEX_BUFFER, KMESH_INDEX_SEQUENCE };

uint32_t kmesh_format_size(uint32_t format) {
    switch (format) {
    case 2: case 3: return 16;
    case 6: case 7: return 12;
    case 10: case 11: case 12: case 13: case 14: case 16: case 17: return 8;
    case 24: case 28: case 30: case 31: case 32: case 34: case 35: case 36: case 37: case 38:
    case 41: case 42: return 4;
    case 49: case 50: case 51: case 52: case 54: case 56: case 57: case 58: case 59: return 2;
    case 61: case 62: case 63: case 64: return 1;
    default: return 0;
    }
}

const char* kmesh_describe(kmesh_result result) {
    static const char* const texts[] = {
        "ok", "not a .kmesh", "too new for this kmesh.h", "truncated", "corrupt",
        "not at a multiple of 4 bytes", "compressed",
    };
    return (unsigned)result <= KMESH_COMPRESSED ? texts[result] : "unknown";
}

/* zlib's CRC-32, eight bytes at a time. The tables are made on the stack: there is no state. */
static uint32_t kmesh_crc(const uint8_t* bytes, size_t size) {
    uint32_t table[8][256], crc = 0xFFFFFFFFu;
    KMESH_EACH(i, 256) {
        table[0][i] = i;
        KMESH_EACH(bit, 8) table[0][i] = (table[0][i] >> 1) ^ (table[0][i] & 1 ? 0xEDB88320u : 0);
    }
    KMESH_EACH(n, 7) KMESH_EACH(i, 256) {
        table[n + 1][i] = (table[n][i] >> 8) ^ table[0][table[n][i] & 255];
    }
    for (; size >= 8; bytes += 8, size -= 8) {
        uint32_t a, b;
        memcpy(&a, bytes, 4);
        memcpy(&b, bytes + 4, 4);
        a ^= crc;
        crc = table[7][a & 255] ^ table[6][a >> 8 & 255] ^ table[5][a >> 16 & 255] ^ table[4][a >> 24] ^
              table[3][b & 255] ^ table[2][b >> 8 & 255] ^ table[1][b >> 16 & 255] ^ table[0][b >> 24];
    }
    for (; size; ++bytes, --size) crc = (crc >> 8) ^ table[0][(crc ^ *bytes) & 255];
    return ~crc;
}

/* Arguments are 64-bit so that no sum or product of two fields can wrap. */
static int kmesh_fits(uint64_t first, uint64_t count, uint64_t limit) {
    return first <= limit && count <= limit - first;
}

static int kmesh_optional(uint32_t index, const kmesh_table* table) {
    return index == KMESH_NONE || index < table->count;
}

static int kmesh_texts(const kmesh_file* f, kmesh_string first, kmesh_string second) {
    return first < f->strings.count && second < f->strings.count;
}

static int kmesh_point(kmesh_table* table, const kmesh_header* h, const kmesh_section* s, size_t size) {
    /* Plain numbers never grow. Records may, by whole words. */
    KMESH_NEED(s->stride == size || (size > 4 && s->stride > size && s->stride % 4 == 0));
    KMESH_NEED(!table->data);
    table->data = (const uint8_t*)h + s->offset;
    table->count = s->count;
    table->stride = s->stride;
    if (s->flags & KMESH_SECTION_FOR_GPU) {
        KMESH_NEED(s->offset >= h->gpu_offset);
        KMESH_NEED(kmesh_fits(s->offset - h->gpu_offset, (uint64_t)s->count * s->stride, h->gpu_size));
        table->gpu_offset = s->offset - h->gpu_offset;
    }
    return 1;
}

static kmesh_result kmesh_find_tables(kmesh_file* f) {
    const kmesh_header* h = f->header;
    uint64_t end = sizeof *h + (uint64_t)h->section_count * sizeof(kmesh_section);
    if (end > h->size || !kmesh_fits(h->gpu_offset, h->gpu_size, h->size)) return KMESH_CORRUPT;
    f->sections = (const kmesh_section*)(const void*)(h + 1);
    f->gpu = (const uint8_t*)h + h->gpu_offset;
    f->gpu_size = h->gpu_size;
#define KMESH_ABSENT(field, name, type, tag) f->field.gpu_offset = KMESH_NONE;
    KMESH_TABLES(KMESH_ABSENT)
#undef KMESH_ABSENT

    KMESH_EACH(i, h->section_count) {
        const kmesh_section* s = f->sections + i;
        uint64_t size = (uint64_t)s->count * s->stride;
        if (s->offset < end || s->offset % 16 || !kmesh_fits(s->offset, size, h->size)) return KMESH_CORRUPT;
        end = s->offset + size;
#define KMESH_MATCH(field, name, type, known)                                     \
        if (!memcmp(s->tag, known, 4)) {                                          \
            if (!kmesh_point(&f->field, h, s, sizeof(type))) return KMESH_CORRUPT; \
            continue;                                                             \
        }
        KMESH_TABLES(KMESH_MATCH)
#undef KMESH_MATCH
        if (s->flags & KMESH_SECTION_REQUIRED) return KMESH_TOO_NEW;
    }
    return KMESH_OK;
}

static int kmesh_check_gpu_span(const kmesh_file* f) {
    const kmesh_table* uploaded[] = {&f->vertices, &f->indices, &f->draws, &f->chunks, &f->decodes,
                                     &f->meshlets, &f->meshlet_vertices, &f->meshlet_triangles,
                                     &f->bundle_draws, &f->bundle_chunks, &f->placements};
    KMESH_EACH(i, sizeof uploaded / sizeof *uploaded) {
        KMESH_NEED(!uploaded[i]->count || uploaded[i]->gpu_offset != KMESH_NONE);
    }
    return 1;
}

static int kmesh_check_layout(const kmesh_file* f, const kmesh_layout* layout) {
    KMESH_NEED(layout->stream_count >= 1 && layout->stream_count <= 2);
    KMESH_EACH(s, layout->stream_count) {
        uint64_t size = (uint64_t)layout->vertex_count * layout->strides[s];
        KMESH_NEED(layout->strides[s] && layout->strides[s] % 4 == 0 && layout->offsets[s] % 4 == 0);
        KMESH_NEED(kmesh_fits(layout->offsets[s], size, f->vertices.count));
    }
    KMESH_NEED(layout->element_count <= 32);
    KMESH_NEED(kmesh_fits(layout->first_element, layout->element_count, f->elements.count));
    KMESH_EACH(i, layout->element_count) {
        const kmesh_element* e = kmesh_element_at(f, layout->first_element + i);
        uint32_t size = kmesh_format_size(e->format);
        KMESH_NEED(size && e->stream < layout->stream_count && e->offset % (size < 4 ? size : 4) == 0);
        KMESH_NEED(kmesh_fits(e->offset, size, layout->strides[e->stream]));
    }
    return 1;
}

static int kmesh_check_morph(const kmesh_file* f, const kmesh_morph* m) {
    uint32_t size = kmesh_format_size(m->format);
    KMESH_NEED(kmesh_texts(f, m->name, 0) && m->components >= 1 && m->components <= 4);
    KMESH_NEED(size && size <= m->stride && m->stride % 4 == 0 && m->values % 4 == 0);
    KMESH_NEED(kmesh_fits(m->values, (uint64_t)m->count * m->stride, f->vertices.count));
    if (m->vertices == KMESH_NONE) return 1;
    return m->vertices % 4 == 0 && kmesh_fits(m->vertices, (uint64_t)m->count * 4, f->vertices.count);
}

static int kmesh_check_part(const kmesh_file* f, const kmesh_mesh* mesh, const kmesh_part* part, int deep) {
    KMESH_NEED(kmesh_optional(part->material, &f->materials));
    KMESH_NEED(part->layout < f->layouts.count && part->decode < f->decodes.count);
    KMESH_NEED(part->topology == KMESH_POINTS || part->topology == KMESH_LINES ||
               part->topology == KMESH_TRIANGLES);
    KMESH_NEED(kmesh_fits(part->first_vertex, part->vertex_count, kmesh_layout_at(f, part->layout)->vertex_count));
    KMESH_NEED(kmesh_fits(part->first_morph, part->morph_count, f->morphs.count));
    KMESH_EACH(i, part->morph_count) {
        const kmesh_morph* m = kmesh_morph_at(f, part->first_morph + i);
        KMESH_NEED(m->target < mesh->target_count && m->count <= part->vertex_count);
        if (!deep || m->vertices == KMESH_NONE) continue;
        KMESH_EACH(n, m->count) {
            uint32_t vertex;
            memcpy(&vertex, f->vertices.data + m->vertices + (size_t)n * 4, 4);
            KMESH_NEED(vertex < part->vertex_count);
        }
    }
    return 1;
}

static int kmesh_check_meshlet(const kmesh_file* f, const kmesh_meshlet* m, int deep) {
    KMESH_NEED(m->vertex_count <= 256 && m->triangle_count <= 512);
    KMESH_NEED(kmesh_fits(m->first_vertex, m->vertex_count, f->meshlet_vertices.count));
    KMESH_NEED(kmesh_fits(m->first_triangle, m->triangle_count, f->meshlet_triangles.count));
    KMESH_EACH(i, deep ? m->triangle_count : 0) {
        uint32_t corners = *kmesh_meshlet_triangle_at(f, m->first_triangle + i);
        KMESH_EACH(c, 3) KMESH_NEED((corners >> 8 * c & 255) < m->vertex_count);
    }
    return 1;
}

/* Whether a draw's indices, and its meshlets, name only the `count` vertices of its chunk. */
static int kmesh_check_indices(const kmesh_file* f, uint32_t number, uint32_t count) {
    const kmesh_draw* draw = kmesh_draw_at(f, number);
    if (draw->index_count) {
        const uint16_t* indices = kmesh_index_at(f, draw->first_index);
        uint16_t highest = 0;
        KMESH_EACH(i, draw->index_count) highest = indices[i] > highest ? indices[i] : highest;
        KMESH_NEED(highest < count);
    }
    KMESH_EACH(i, f->meshlet_sets.count ? kmesh_meshlet_set_at(f, number)->meshlet_count : 0) {
        const kmesh_meshlet* m = kmesh_meshlet_at(f, kmesh_meshlet_set_at(f, number)->first_meshlet + i);
        KMESH_EACH(v, m->vertex_count) {
            KMESH_NEED(*kmesh_meshlet_vertex_at(f, m->first_vertex + v) - (uint32_t)draw->base_vertex < count);
        }
    }
    return 1;
}

/* One run of a mesh's draws. Runs follow one another, so that every draw is checked, once. */
static int kmesh_check_draws(const kmesh_file* f, const kmesh_mesh* mesh, uint32_t first, uint32_t* next, int deep) {
    KMESH_NEED(first == *next && kmesh_fits(first, mesh->chunk_count, f->draws.count));
    *next += mesh->chunk_count;
    KMESH_EACH(i, mesh->chunk_count) {
        const kmesh_draw* draw = kmesh_draw_at(f, first + i);
        const kmesh_chunk* chunk = kmesh_chunk_at(f, mesh->first_chunk + i);
        const kmesh_part* part = kmesh_part_at(f, chunk->part);
        KMESH_NEED(draw->instance_count == 1 && draw->first_instance == 0);
        KMESH_NEED(draw->index_count % (part->topology == KMESH_TRIANGLES ? 3 : part->topology) == 0);
        KMESH_NEED(kmesh_fits(draw->first_index, draw->index_count, f->indices.count));
        KMESH_NEED(draw->base_vertex >= 0 && (uint32_t)draw->base_vertex >= part->first_vertex);
        KMESH_NEED(kmesh_fits((uint32_t)draw->base_vertex - part->first_vertex, chunk->vertex_count, part->vertex_count));
        KMESH_NEED(chunk->vertex_count <= 65535);
        KMESH_NEED(!deep || kmesh_check_indices(f, first + i, chunk->vertex_count));
    }
    return 1;
}

static int kmesh_check_meshes(const kmesh_file* f, int deep) {
    uint32_t parts = 0, chunks = 0, levels = 0, draws = 0; /* how many the meshes so far own */
    KMESH_EACH(m, f->meshes.count) {
        const kmesh_mesh* mesh = kmesh_mesh_at(f, m);
        KMESH_NEED(kmesh_texts(f, mesh->name, mesh->extras));
        KMESH_NEED(kmesh_fits(mesh->first_target, mesh->target_count, f->targets.count));
        KMESH_NEED(mesh->first_part == parts && kmesh_fits(parts, mesh->part_count, f->parts.count));
        KMESH_NEED(mesh->first_chunk == chunks);
        for (; parts < mesh->first_part + mesh->part_count; ++parts) {
            const kmesh_part* part = kmesh_part_at(f, parts);
            KMESH_NEED(kmesh_check_part(f, mesh, part, deep));
            KMESH_NEED(part->first_chunk == chunks && kmesh_fits(chunks, part->chunk_count, f->chunks.count));
            KMESH_EACH(i, part->chunk_count) KMESH_NEED(kmesh_chunk_at(f, chunks++)->part == parts);
        }
        KMESH_NEED(chunks - mesh->first_chunk == mesh->chunk_count && mesh->level_count);
        KMESH_NEED(mesh->first_level == levels && kmesh_fits(levels, mesh->level_count, f->levels.count));
        KMESH_EACH(i, mesh->level_count) {
            const kmesh_level* level = kmesh_level_at(f, levels++);
            KMESH_NEED(kmesh_check_draws(f, mesh, level->first_draw, &draws, deep));
            KMESH_NEED(level->first_depth_draw == level->first_draw ||
                       kmesh_check_draws(f, mesh, level->first_depth_draw, &draws, deep));
        }
    }
    return parts == f->parts.count && chunks == f->chunks.count && levels == f->levels.count &&
           draws == f->draws.count;
}

static int kmesh_check_geometry(const kmesh_file* f, int deep) {
    KMESH_EACH(i, f->elements.count) {
        const kmesh_element* e = kmesh_element_at(f, i);
        KMESH_NEED(kmesh_texts(f, e->name, e->semantic) && e->components >= 1 && e->components <= 4);
    }
    KMESH_EACH(i, f->layouts.count) KMESH_NEED(kmesh_check_layout(f, kmesh_layout_at(f, i)));
    KMESH_EACH(i, f->decodes.count) KMESH_NEED(kmesh_decode_at(f, i)->normals <= KMESH_NORMALS_FRAME);
    KMESH_EACH(i, f->targets.count) KMESH_NEED(kmesh_texts(f, kmesh_target_at(f, i)->name, 0));
    KMESH_EACH(i, f->morphs.count) KMESH_NEED(kmesh_check_morph(f, kmesh_morph_at(f, i)));
    KMESH_EACH(i, f->meshlets.count) KMESH_NEED(kmesh_check_meshlet(f, kmesh_meshlet_at(f, i), deep));
    KMESH_NEED(!f->meshlet_sets.count || f->meshlet_sets.count == f->draws.count);
    KMESH_EACH(i, f->meshlet_sets.count) {
        const kmesh_meshlet_set* set = kmesh_meshlet_set_at(f, i);
        KMESH_NEED(kmesh_fits(set->first_meshlet, set->meshlet_count, f->meshlets.count));
    }
    return kmesh_check_meshes(f, deep);
}

static int kmesh_check_materials(const kmesh_file* f) {
    KMESH_EACH(i, f->materials.count) {
        const kmesh_material* m = kmesh_material_at(f, i);
        KMESH_NEED(kmesh_texts(f, m->name, m->json) && m->alpha_mode <= KMESH_BLEND);
        KMESH_NEED(kmesh_fits(m->first_texture, m->texture_count, f->textures.count));
    }
    KMESH_EACH(i, f->textures.count) {
        KMESH_NEED(kmesh_texts(f, kmesh_texture_at(f, i)->slot, kmesh_texture_at(f, i)->path));
    }
    return 1;
}

static int kmesh_check_nodes(const kmesh_file* f) {
    KMESH_EACH(i, f->nodes.count) {
        const kmesh_node* node = kmesh_node_at(f, i);
        KMESH_NEED(kmesh_texts(f, node->name, node->extras) && kmesh_optional(node->parent, &f->nodes));
        KMESH_NEED(kmesh_optional(node->mesh, &f->meshes) && kmesh_optional(node->skin, &f->skins));
        KMESH_NEED(kmesh_fits(node->first_weight, node->weight_count, f->weights.count));
        KMESH_NEED(kmesh_fits(node->first_instance, node->instance_count, f->instances.count));
        /* Depth falls by one towards a root, so there can be no cycle. */
        KMESH_NEED(node->depth == (node->parent == KMESH_NONE ? 0 : kmesh_node_at(f, node->parent)->depth + 1ull));
    }
    KMESH_EACH(i, f->skins.count) {
        const kmesh_skin* skin = kmesh_skin_at(f, i);
        KMESH_NEED(kmesh_texts(f, skin->name, 0) && kmesh_fits(skin->first_joint, skin->joint_count, f->joints.count));
    }
    KMESH_EACH(i, f->joints.count) KMESH_NEED(kmesh_joint_at(f, i)->node < f->nodes.count);
    KMESH_EACH(i, f->scenes.count) {
        const kmesh_scene* scene = kmesh_scene_at(f, i);
        KMESH_NEED(kmesh_texts(f, scene->name, 0) && kmesh_fits(scene->first_root, scene->root_count, f->roots.count));
    }
    KMESH_EACH(i, f->roots.count) KMESH_NEED(*kmesh_root_at(f, i) < f->nodes.count);
    return 1;
}

static int kmesh_check_optics(const kmesh_file* f) {
    KMESH_EACH(i, f->cameras.count) {
        const kmesh_camera* c = kmesh_camera_at(f, i);
        KMESH_NEED(kmesh_texts(f, c->name, 0) && c->node < f->nodes.count && c->kind <= KMESH_ORTHOGRAPHIC);
    }
    KMESH_EACH(i, f->lights.count) {
        const kmesh_light* l = kmesh_light_at(f, i);
        KMESH_NEED(kmesh_texts(f, l->name, 0) && l->node < f->nodes.count && l->kind <= KMESH_SPOT);
    }
    return 1;
}

/* The order ascends by depth and then by number, so it has every node once, after its parent. */
static int kmesh_check_rest_pose(const kmesh_file* f) {
    uint64_t least = 0;
    KMESH_NEED(f->order.count == f->rests.count && (!f->rests.count || f->rests.count == f->nodes.count));
    KMESH_EACH(i, f->rests.count) {
        const kmesh_rest* rest = kmesh_rest_at(f, i);
        const uint32_t mesh = kmesh_node_at(f, i)->mesh, node = *kmesh_order_at(f, i);
        uint64_t rank;
        KMESH_NEED(kmesh_fits(rest->first_weight, rest->weight_count, f->rest_weights.count));
        KMESH_NEED(rest->weight_count == (mesh == KMESH_NONE ? 0 : kmesh_mesh_at(f, mesh)->target_count));
        KMESH_NEED(node < f->nodes.count);
        rank = (uint64_t)kmesh_node_at(f, node)->depth << 32 | node;
        KMESH_NEED(rank >= least);
        least = rank + 1;
    }
    return 1;
}

/* Tracks follow one another in the keys, so that every key is checked, once. */
static int kmesh_check_track(const kmesh_file* f, const kmesh_track* t, uint32_t* next, int deep) {
    const uint64_t rows = (uint64_t)t->key_count * (t->flags & KMESH_CUBIC ? 3 : 1);
    const uint64_t words = (rows * kmesh_row_bits(t) + 31) / 32;
    uint32_t least = 0;
    KMESH_NEED(t->node < f->rests.count && (~t->flags & (KMESH_STEP | KMESH_CUBIC)));
    KMESH_NEED(t->property < (uint64_t)KMESH_WEIGHT + kmesh_rest_at(f, t->node)->weight_count);
    KMESH_NEED(t->time_bits <= 32 && t->first_time < f->times.count);
    KMESH_EACH(i, 4) KMESH_NEED(t->bits[i] <= KMESH_RAW_BITS);
    KMESH_NEED(t->key_count == 1 || (t->key_count && words));
    KMESH_NEED(t->first_word == *next && kmesh_fits(*next, words, f->keys.count));
    *next += (uint32_t)words;
    KMESH_EACH(key, deep ? t->key_count : 0) {
        const uint32_t moment = kmesh_key_moment(f, t, key);
        KMESH_NEED(moment >= least && moment < f->times.count - t->first_time);
        least = moment;
    }
    return 1;
}

static int kmesh_check_clips(const kmesh_file* f, int deep) {
    uint32_t words = 0;
    KMESH_EACH(i, f->clips.count) {
        const kmesh_clip* clip = kmesh_clip_at(f, i);
        KMESH_NEED(kmesh_texts(f, clip->name, clip->extras) && clip->duration >= 0);
        KMESH_NEED(kmesh_fits(clip->first_channel, clip->channel_count, f->channels.count));
    }
    KMESH_EACH(i, f->channels.count) KMESH_NEED(*kmesh_channel_at(f, i) < f->tracks.count);
    KMESH_EACH(i, f->times.count) KMESH_NEED(!i || *kmesh_time_at(f, i - 1) < *kmesh_time_at(f, i));
    KMESH_EACH(i, f->tracks.count) KMESH_NEED(kmesh_check_track(f, kmesh_track_at(f, i), &words, deep));
    return words == f->keys.count;
}

/* Each must be a draw of its first instance's mesh, checked above, but for its instances. Runs
   follow one another, so that every draw is checked, once. */
static int kmesh_check_bundle_draws(const kmesh_file* f, uint32_t first, uint32_t count, uint32_t layout, uint32_t* next) {
    KMESH_NEED(first == *next && count && kmesh_fits(first, count, f->bundle_draws.count));
    for (; *next < first + count; ++*next) {
        const kmesh_draw *draw = kmesh_bundle_draw_at(f, *next), *own;
        const kmesh_mesh* mesh;
        uint32_t chunk = *kmesh_bundle_chunk_at(f, *next);
        KMESH_NEED(draw->instance_count && kmesh_fits(draw->first_instance, draw->instance_count, f->placements.count));
        mesh = kmesh_mesh_at(f, kmesh_node_at(f, kmesh_placement_at(f, draw->first_instance)->node)->mesh);
        KMESH_NEED(chunk - mesh->first_chunk < mesh->chunk_count);
        KMESH_NEED(kmesh_part_at(f, kmesh_chunk_at(f, chunk)->part)->layout == layout);
        own = kmesh_draw_at(f, kmesh_level_at(f, mesh->first_level)->first_draw + (chunk - mesh->first_chunk));
        KMESH_NEED(draw->first_index == own->first_index && draw->index_count == own->index_count);
        KMESH_NEED(draw->base_vertex == own->base_vertex);
    }
    return 1;
}

static int kmesh_check_state(const kmesh_file* f, uint32_t op, uint32_t value) {
    switch (op) {
    case KMESH_SET_ALPHA_MODE: return value <= KMESH_BLEND;
    case KMESH_SET_PROGRAM: return value < f->programs.count;
    case KMESH_SET_LAYOUT: return value < f->layouts.count;
    case KMESH_SET_TOPOLOGY: return value == KMESH_POINTS || value == KMESH_LINES || value == KMESH_TRIANGLES;
    case KMESH_SET_MATERIAL: case KMESH_SET_POSE: return value < f->constants.count;
    case KMESH_SET_RASTER: return 1; /* a later version may use more bits */
    default: return 0;
    }
}

static int kmesh_check_commands(const kmesh_file* f) {
    uint32_t commands = 0, draws = 0;
    KMESH_EACH(l, f->command_lists.count) {
        const kmesh_command_list* list = kmesh_command_list_at(f, l);
        uint32_t layout = KMESH_NONE;
        KMESH_NEED(list->first_command == commands && kmesh_fits(commands, list->command_count, f->commands.count));
        KMESH_EACH(i, list->command_count) {
            const kmesh_command* c = kmesh_command_at(f, commands++);
            if (c->op == KMESH_SET_LAYOUT) layout = c->value;
            if (c->op == KMESH_DRAW) KMESH_NEED(kmesh_check_bundle_draws(f, c->value, c->count, layout, &draws));
            else if (c->op != KMESH_BIND_TEXTURES) KMESH_NEED(kmesh_check_state(f, c->op, c->value));
            else KMESH_NEED(c->count <= KMESH_TEXTURE_BATCH && kmesh_fits(c->value, c->count, f->binds.count));
        }
    }
    KMESH_EACH(i, f->loose.count) {
        const kmesh_loose* l = kmesh_loose_at(f, i);
        const uint32_t state[] = {l->alpha_mode, l->program, l->layout, l->topology, l->material, l->raster};
        KMESH_EACH(op, KMESH_SET_POSE) KMESH_NEED(kmesh_check_state(f, op, state[op]));
        KMESH_NEED(kmesh_optional(l->pose, &f->constants) && kmesh_fits(l->first_bind, l->bind_count, f->binds.count));
        KMESH_NEED(kmesh_check_bundle_draws(f, l->first_draw, l->draw_count, l->layout, &draws));
    }
    return commands == f->commands.count && draws == f->bundle_draws.count;
}

static int kmesh_check_ring(const kmesh_file* f) {
    const kmesh_bundle* bundle;
    if (!f->bundles.count) return !f->constants.count && !f->placements.count;
    bundle = kmesh_bundle_at(f, 0);
    KMESH_NEED(f->bundles.count == 1 && bundle->first_moving <= f->placements.count);
    KMESH_NEED(bundle->frame_bytes <= bundle->ring_bytes);
    KMESH_NEED(kmesh_fits(bundle->moving_offset, (uint64_t)(f->placements.count - bundle->first_moving) * f->placements.stride,
                          bundle->frame_bytes));
    KMESH_EACH(i, f->constants.count) {
        const kmesh_constant* c = kmesh_constant_at(f, i);
        KMESH_NEED(c->kind <= KMESH_CONSTANTS_POSE && kmesh_fits(c->offset, c->size, bundle->moving_offset));
        KMESH_NEED(kmesh_optional(c->index, c->kind == KMESH_CONSTANTS_POSE ? &f->skins : &f->materials));
        KMESH_NEED(kmesh_optional(c->node, &f->nodes) && kmesh_optional(c->part, &f->parts));
    }
    return 1;
}

static int kmesh_check_bundle(const kmesh_file* f) {
    KMESH_EACH(i, f->programs.count) {
        const kmesh_program* p = kmesh_program_at(f, i);
        KMESH_NEED(kmesh_texts(f, p->vertex, p->pixel) && kmesh_texts(f, p->defines, p->inputs));
        KMESH_NEED(kmesh_texts(f, p->textures, p->signature));
    }
    KMESH_EACH(i, f->images.count) {
        KMESH_NEED(kmesh_texts(f, kmesh_image_at(f, i)->path, kmesh_image_at(f, i)->stands_for));
    }
    KMESH_EACH(i, f->binds.count) KMESH_NEED(kmesh_bind_at(f, i)->image < f->images.count);
    KMESH_EACH(i, f->placements.count) {
        const kmesh_placement* p = kmesh_placement_at(f, i);
        KMESH_NEED(p->node < f->nodes.count && kmesh_node_at(f, p->node)->mesh != KMESH_NONE);
        KMESH_NEED(p->decode < f->decodes.count && kmesh_optional(p->copy, &f->instances));
    }
    return f->bundle_chunks.count == f->bundle_draws.count && kmesh_check_ring(f) && kmesh_check_commands(f);
}

/* The decoders survive any bytes, but trust their strides and counts. */
static int kmesh_check_blocks(const kmesh_file* f) {
    uint64_t packed = 0, unpacked = 0;
    KMESH_EACH(i, f->blocks.count) {
        const kmesh_block* b = kmesh_block_at(f, i);
        uint64_t size = (uint64_t)b->count * b->stride;
        KMESH_NEED(b->mode <= KMESH_INDEX_SEQUENCE && size && size <= (uint64_t)b->size * 1024);
        if (b->mode == KMESH_STORED) KMESH_NEED(size == b->size);
        if (b->mode == KMESH_VERTEX_BUFFER) KMESH_NEED(b->stride % 4 == 0 && b->stride <= 256);
        if (b->mode >= KMESH_INDEX_BUFFER) KMESH_NEED(b->stride == 2 && unpacked % 2 == 0);
        if (b->mode == KMESH_INDEX_BUFFER) KMESH_NEED(b->count % 3 == 0);
        KMESH_NEED(kmesh_fits(packed, b->size, f->packed.count) && kmesh_fits(unpacked, size, 0xFFFFFFFFu));
        packed += b->size;
        unpacked += size;
    }
    return 1;
}

static kmesh_result kmesh_check(kmesh_file* f, const void* data, size_t size, int checksum, int deep) {
    const kmesh_header* h = (const kmesh_header*)data;
    const size_t unchecked = offsetof(kmesh_header, major);
    kmesh_result result;
    if (size >= 8 && memcmp(data, "\211KMESH\r\n", 8)) return KMESH_NOT_KMESH;
    if (size < sizeof *h) return KMESH_TRUNCATED;
    if ((uintptr_t)data % 4) return KMESH_MISALIGNED;
    if (h->major != KMESH_MAJOR) return KMESH_TOO_NEW;
    if (h->size > size) return KMESH_TRUNCATED;
    if (h->size < sizeof *h) return KMESH_CORRUPT;
    if (checksum && kmesh_crc((const uint8_t*)data + unchecked, h->size - unchecked) != h->checksum) {
        return KMESH_CORRUPT;
    }
    f->header = h;
    if ((result = kmesh_find_tables(f)) != KMESH_OK) return result;
    if (f->blocks.count) return kmesh_check_blocks(f) ? KMESH_COMPRESSED : KMESH_CORRUPT;
    if (!f->strings.count || f->strings.data[0] || f->strings.data[f->strings.count - 1]) return KMESH_CORRUPT;
    if (!kmesh_check_gpu_span(f) || !kmesh_check_geometry(f, deep)) return KMESH_CORRUPT;
    if (!kmesh_check_materials(f) || !kmesh_check_nodes(f) || !kmesh_check_optics(f)) return KMESH_CORRUPT;
    return kmesh_check_rest_pose(f) && kmesh_check_clips(f, deep) && kmesh_check_bundle(f) ? KMESH_OK : KMESH_CORRUPT;
}

kmesh_result kmesh_open(kmesh_file* file, const void* data, size_t size, uint32_t options) {
    int deep = !(options & KMESH_TRUST_PAYLOAD);
    kmesh_result result;
    memset(file, 0, sizeof *file);
    result = kmesh_check(file, data, size, deep, deep);
    if (result != KMESH_OK && result != KMESH_COMPRESSED) memset(file, 0, sizeof *file);
    return result;
}

size_t kmesh_unpacked_size(const kmesh_file* file) {
    size_t size = 0;
    KMESH_EACH(i, file->blocks.count) size += (size_t)kmesh_block_at(file, i)->count * kmesh_block_at(file, i)->stride;
    return size;
}

static int kmesh_decode_blocks(const kmesh_file* f, uint8_t* to, kmesh_decoders decoders) {
    const kmesh_decoder by_mode[] = {NULL, decoders.vertex_buffer, decoders.index_buffer, decoders.index_sequence};
    const uint8_t* from = f->packed.data;
    KMESH_EACH(i, f->blocks.count) {
        const kmesh_block* b = kmesh_block_at(f, i);
        if (b->mode == KMESH_STORED) memcpy(to, from, b->size);
        else KMESH_NEED(by_mode[b->mode](to, b->count, b->stride, from, b->size) == 0);
        from += b->size;
        to += (size_t)b->count * b->stride;
    }
    return 1;
}

kmesh_result kmesh_unpack(kmesh_file* file, void* memory, size_t size, kmesh_decoders decoders,
                          uint32_t options) {
    size_t needed = kmesh_unpacked_size(file);
    kmesh_result result = size < needed ? KMESH_TRUNCATED : (uintptr_t)memory % 4 ? KMESH_MISALIGNED : KMESH_OK;
    if (result == KMESH_OK && !kmesh_decode_blocks(file, (uint8_t*)memory, decoders)) result = KMESH_CORRUPT;
    memset(file, 0, sizeof *file);
    /* The packed bytes had the checksum. Decoding may rotate a triangle, so these have none. */
    if (result == KMESH_OK) result = kmesh_check(file, memory, needed, 0, !(options & KMESH_TRUST_PAYLOAD));
    if (result != KMESH_OK) memset(file, 0, sizeof *file);
    return result == KMESH_COMPRESSED ? KMESH_CORRUPT : result;
}

#undef KMESH_NEED
#undef KMESH_EACH
#endif /* KMESH_IMPLEMENTATION */
