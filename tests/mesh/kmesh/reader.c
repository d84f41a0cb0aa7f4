/* Uses kmesh.h as an engine would: follows every reference that it vouches for, unchecked.
   Each file is in a heap block of its exact size, so a sanitizer sees any stray read.

   reader MESHOPTIMIZER show FILE      prints the result of opening it, and what it holds
   reader MESHOPTIMIZER damage FILE    prints how many damaged copies were accepted */
#define KMESH_IMPLEMENTATION
#include "kmesh_pose.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define EACH(i, first, count) for (uint32_t i = (first); i - (first) < (count); ++i)

/* The decoders come from Python's meshoptimizer module, which wants these to load but not to run. */
char PyCapsule_Type, PyExc_ImportError, PyExc_ModuleNotFoundError, PyExc_RuntimeError, _Py_NoneStruct;

static kmesh_decoders decoders;
static volatile uint32_t sink;

static void touch(const void* bytes, size_t size) {
    if (size) sink = sink + ((const uint8_t*)bytes)[0] + ((const uint8_t*)bytes)[size - 1];
}

static void text(const kmesh_file* f, kmesh_string string) {
    sink = sink + (uint32_t)strlen(kmesh_text(f, string));
}

static void fetch(const kmesh_file* f, const kmesh_layout* layout, uint32_t vertex) {
    if (vertex >= layout->vertex_count) abort();
    EACH(i, layout->first_element, layout->element_count) {
        const kmesh_element* e = kmesh_element_at(f, i);
        size_t at = layout->offsets[e->stream] + (size_t)vertex * layout->strides[e->stream];
        touch(f->gpu + f->vertices.gpu_offset + at + e->offset, kmesh_format_size(e->format));
    }
}

static void draw(const kmesh_file* f, const kmesh_layout* layout, uint32_t number) {
    const kmesh_draw* d = kmesh_draw_at(f, number);
    EACH(i, d->first_index, d->index_count) fetch(f, layout, *kmesh_index_at(f, i) + (uint32_t)d->base_vertex);
    if (!f->meshlet_sets.count) return;
    EACH(i, kmesh_meshlet_set_at(f, number)->first_meshlet, kmesh_meshlet_set_at(f, number)->meshlet_count) {
        const kmesh_meshlet* m = kmesh_meshlet_at(f, i);
        EACH(t, m->first_triangle, m->triangle_count) EACH(c, 0u, 3u) {
            uint32_t corner = *kmesh_meshlet_triangle_at(f, t) >> 8 * c & 255;
            fetch(f, layout, *kmesh_meshlet_vertex_at(f, m->first_vertex + corner));
        }
    }
}

static void use_part(const kmesh_file* f, const kmesh_mesh* mesh, const kmesh_part* part) {
    const kmesh_layout* layout = kmesh_layout_at(f, part->layout);
    touch(kmesh_decode_at(f, part->decode), sizeof(kmesh_decode));
    EACH(i, layout->first_element, layout->element_count) text(f, kmesh_element_at(f, i)->semantic);
    EACH(l, mesh->first_level, mesh->level_count) EACH(i, 0u, part->chunk_count) {
        draw(f, layout, kmesh_part_draw(mesh, part, kmesh_level_at(f, l)->first_draw) + i);
        draw(f, layout, kmesh_part_draw(mesh, part, kmesh_level_at(f, l)->first_depth_draw) + i);
    }
    EACH(i, part->first_morph, part->morph_count) {
        const kmesh_morph* m = kmesh_morph_at(f, i);
        text(f, kmesh_target_at(f, mesh->first_target + m->target)->name);
        EACH(n, 0u, m->count) {
            uint32_t vertex = n;
            if (m->vertices != KMESH_NONE) memcpy(&vertex, kmesh_vertex_byte_at(f, m->vertices + 4 * n), 4);
            fetch(f, layout, part->first_vertex + vertex);
            touch(kmesh_vertex_byte_at(f, m->values + n * m->stride), kmesh_format_size(m->format));
        }
    }
    if (part->material == KMESH_NONE) return;
    const kmesh_material* material = kmesh_material_at(f, part->material);
    text(f, material->json);
    EACH(i, material->first_texture, material->texture_count) text(f, kmesh_texture_at(f, i)->path);
}

static void use_node(const kmesh_file* f, const kmesh_node* node) {
    text(f, node->name);
    text(f, node->extras);
    EACH(i, node->first_weight, node->weight_count) touch(kmesh_weight_at(f, i), 4);
    EACH(i, node->first_instance, node->instance_count) touch(kmesh_instance_at(f, i), 40);
    if (node->mesh != KMESH_NONE) text(f, kmesh_mesh_at(f, node->mesh)->name);
    if (node->skin != KMESH_NONE) {
        EACH(i, kmesh_skin_at(f, node->skin)->first_joint, kmesh_skin_at(f, node->skin)->joint_count) {
            text(f, kmesh_node_at(f, kmesh_joint_at(f, i)->node)->name);
        }
    }
    while (node->parent != KMESH_NONE) node = kmesh_node_at(f, node->parent);
}

static void use_draws(const kmesh_file* f, uint32_t layout, uint32_t first, uint32_t count) {
    EACH(n, first, count) {
        const kmesh_draw* d = kmesh_bundle_draw_at(f, n);
        touch(kmesh_chunk_at(f, *kmesh_bundle_chunk_at(f, n)), sizeof(kmesh_chunk));
        EACH(i, d->first_index, d->index_count) {
            fetch(f, kmesh_layout_at(f, layout), *kmesh_index_at(f, i) + (uint32_t)d->base_vertex);
        }
        EACH(i, d->first_instance, d->instance_count) {
            touch(kmesh_decode_at(f, kmesh_placement_at(f, i)->decode), sizeof(kmesh_decode));
            use_node(f, kmesh_node_at(f, kmesh_placement_at(f, i)->node));
        }
    }
}

static void use_binds(const kmesh_file* f, uint32_t first, uint32_t count) {
    EACH(i, first, count) text(f, kmesh_image_at(f, kmesh_bind_at(f, i)->image)->path);
}

static void use_bundle(const kmesh_file* f) {
    EACH(l, 0u, f->command_lists.count) {
        uint32_t layout = KMESH_NONE;
        EACH(i, kmesh_command_list_at(f, l)->first_command, kmesh_command_list_at(f, l)->command_count) {
            const kmesh_command* c = kmesh_command_at(f, i);
            if (c->op == KMESH_SET_LAYOUT) layout = c->value;
            if (c->op == KMESH_SET_PROGRAM) text(f, kmesh_program_at(f, c->value)->inputs);
            if (c->op == KMESH_SET_MATERIAL || c->op == KMESH_SET_POSE) touch(kmesh_constant_at(f, c->value), 24);
            if (c->op == KMESH_BIND_TEXTURES) use_binds(f, c->value, c->count);
            if (c->op == KMESH_DRAW) use_draws(f, layout, c->value, c->count);
        }
    }
    EACH(i, 0u, f->loose.count) {
        const kmesh_loose* l = kmesh_loose_at(f, i);
        text(f, kmesh_program_at(f, l->program)->inputs);
        use_binds(f, l->first_bind, l->bind_count);
        use_draws(f, l->layout, l->first_draw, l->draw_count);
    }
}

static void use_clips(const kmesh_file* f) {
    kmesh_pose pose = {malloc(f->rests.count * sizeof(kmesh_transform)), malloc(f->rest_weights.count * 4)};
    kmesh_matrix *world = malloc(f->nodes.count * sizeof *world), *palette = malloc(f->joints.count * sizeof *world);
    kmesh_rest_pose(f, pose);
    EACH(i, 0u, f->clips.count) EACH(moment, 0u, 5u) {
        const kmesh_clip* clip = kmesh_find_clip(f, kmesh_text(f, kmesh_clip_at(f, i)->name));
        kmesh_sample(f, clip, clip->duration * (float)moment * 0.3f, pose);
    }
    kmesh_world_matrices(f, pose, world);
    EACH(i, 0u, f->skins.count) kmesh_palette(f, kmesh_skin_at(f, i), world, palette);
    EACH(i, 0u, f->placements.count) sink = sink + kmesh_place(f, i, world).flags;
    EACH(i, 0u, f->cameras.count) touch(world + kmesh_camera_at(f, i)->node, sizeof *world);
    EACH(i, 0u, f->lights.count) touch(world + kmesh_light_at(f, i)->node, sizeof *world);
    void* blocks[] = {pose.transforms, pose.weights, world, palette};
    EACH(i, 0u, 4u) free(blocks[i]);
}

static void use(const kmesh_file* f) {
    use_clips(f);
    use_bundle(f);
    touch(f->gpu, f->gpu_size);
    EACH(m, 0u, f->meshes.count) {
        const kmesh_mesh* mesh = kmesh_mesh_at(f, m);
        EACH(p, mesh->first_part, mesh->part_count) use_part(f, mesh, kmesh_part_at(f, p));
    }
    EACH(i, 0u, f->nodes.count) use_node(f, kmesh_node_at(f, i));
    EACH(s, 0u, f->scenes.count) EACH(i, kmesh_scene_at(f, s)->first_root, kmesh_scene_at(f, s)->root_count) {
        text(f, kmesh_node_at(f, *kmesh_root_at(f, i))->name);
    }
}

static void show(const kmesh_file* f) {
#define SHOW(field, name, type, tag) printf("%s %u %u\n", tag, (unsigned)f->field.count, (unsigned)sizeof(type));
    KMESH_TABLES(SHOW)
    EACH(i, 0u, f->nodes.count) {
        const kmesh_node* node = kmesh_node_at(f, i);
        printf("node '%s' at y %g\n", kmesh_text(f, node->name), node->world[1][3]);
    }
}

static kmesh_result load(const uint8_t* bytes, size_t size, int verbose) {
    void *copy = memcpy(malloc(size + !size), bytes, size), *unpacked = NULL;
    kmesh_file file;
    kmesh_result result = kmesh_open(&file, copy, size, 0);
    if (result == KMESH_COMPRESSED) {
        size_t needed = kmesh_unpacked_size(&file);
        result = kmesh_unpack(&file, unpacked = malloc(needed), needed, decoders, 0);
    }
    use(&file); /* which is empty after a failure */
    if (verbose) puts(kmesh_describe(result));
    if (verbose && result == KMESH_OK) show(&file);
    free(copy);
    free(unpacked);
    return result;
}

static void damage(uint8_t* bytes, size_t size) {
    unsigned truncated = 0, flipped = 0, forged = 0, tries = 0;
    for (size_t length = 0; length < size; ++length) truncated += load(bytes, length, 0) == KMESH_OK;
    for (size_t at = 0; at < size; at += at < 1024 ? 1 : 7) {
        bytes[at] ^= (uint8_t)(1 << at % 8);
        flipped += load(bytes, size, 0) == KMESH_OK;
        bytes[at] ^= (uint8_t)(1 << at % 8);
    }
    /* With the checksum put right, only the other checks stand between a lie and `use`. */
    uint32_t* words = (uint32_t*)(void*)bytes;
    for (size_t at = 3; at < size / 4; ++at) {
        const uint32_t was = words[at], lies[] = {was + 1, was + 256, 0x40000000u + was, 0xFFFFFFFFu};
        EACH(i, 0u, 4u) {
            words[at] = lies[i];
            words[2] = kmesh_crc(bytes + 12, size - 12);
            forged += load(bytes, size, 0) == KMESH_OK;
            ++tries;
        }
        words[at] = was;
    }
    printf("%u %u %u %u\n", truncated, flipped, forged, tries);
}

int main(int count, char** arguments) {
    static uint32_t bytes[1 << 22];
    if (count != 4) return 2;
    void* library = dlopen(arguments[1], RTLD_LAZY);
    FILE* file = fopen(arguments[3], "rb");
    if (!library || !file) return 2;
    *(void**)&decoders.vertex_buffer = dlsym(library, "meshopt_decodeVertexBuffer");
    *(void**)&decoders.index_buffer = dlsym(library, "meshopt_decodeIndexBuffer");
    *(void**)&decoders.index_sequence = dlsym(library, "meshopt_decodeIndexSequence");
    size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    if (!strcmp(arguments[2], "damage")) damage((uint8_t*)bytes, size);
    else load((const uint8_t*)bytes, size, 1);
    return 0;
}
