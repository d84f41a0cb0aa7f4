/* kmesh_pose.h: plays the clips of a .kmesh. C99 or C++. MIT licence.

   It allocates nothing, keeps no state and reads keys where they lie, so any number of threads and
   characters can share one file. The memory is yours:

       kmesh_pose pose = {transforms, weights};   file.rests.count and file.rest_weights.count
       kmesh_matrix world[], palette[];           file.nodes.count, and a skin's joint_count

       kmesh_rest_pose(&file, pose);
       kmesh_sample(&file, clip, fmodf(seconds, clip->duration), pose);
       kmesh_world_matrices(&file, pose, world);
       kmesh_palette(&file, skin, world, palette);

   A file in which nothing can move, or of version 1.0, has an empty pose. All of this still works.
*/
#ifndef KMESH_POSE_H
#define KMESH_POSE_H

#include <math.h>
#include <string.h>

#include "kmesh.h"

/* The rotation is a quaternion with w last. */
typedef struct kmesh_transform {
    float translation[3], rotation[4], scale[3];
} kmesh_transform;

/* The three rows of an affine transform of column vectors: HLSL's row_major float3x4. */
typedef struct kmesh_matrix {
    float rows[3][4];
} kmesh_matrix;

/* A transform for each node. A node's morph weights start at its kmesh_rest's first_weight. */
typedef struct kmesh_pose {
    kmesh_transform* transforms;
    float* weights;
} kmesh_pose;

/* Vectors and matrices */

static inline void kmesh_lerp(const float* a, const float* b, float share, uint32_t count, float* out) {
    for (uint32_t i = 0; i < count; ++i) out[i] = a[i] + (b[i] - a[i]) * share;
}

static inline float kmesh_dot4(const float* a, const float* b) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3];
}

static inline void kmesh_normalize(float* q) {
    float length = sqrtf(kmesh_dot4(q, q));
    for (int i = 0; i < 4; ++i) q[i] = length > 0 ? q[i] / length : (float)(i == 3);
}

/* Between two unit quaternions, the shorter way round. `out` may be either. */
static inline void kmesh_slerp(const float* a, const float* b, float share, float* out) {
    float cosine = kmesh_dot4(a, b), from = 1 - share, to = share;
    if (fabsf(cosine) < 0.9999f) { /* Any closer, and the chord is the arc. */
        float angle = acosf(fabsf(cosine));
        from = sinf(from * angle);
        to = sinf(to * angle);
    }
    for (int i = 0; i < 4; ++i) out[i] = from * a[i] + (cosine < 0 ? -to : to) * b[i];
    kmesh_normalize(out);
}

static inline kmesh_matrix kmesh_matrix_from(const float rows[3][4]) {
    kmesh_matrix m;
    memcpy(m.rows, rows, sizeof m.rows);
    return m;
}

static inline kmesh_matrix kmesh_compose(const float* translation, const float* rotation, const float* scale) {
    float x = rotation[0], y = rotation[1], z = rotation[2], w = rotation[3];
    float squared = kmesh_dot4(rotation, rotation), k = squared > 0 ? 2 / squared : 0;
    kmesh_matrix m = {{
        {1 - k * (y * y + z * z), k * (x * y - z * w), k * (x * z + y * w), translation[0]},
        {k * (x * y + z * w), 1 - k * (x * x + z * z), k * (y * z - x * w), translation[1]},
        {k * (x * z - y * w), k * (y * z + x * w), 1 - k * (x * x + y * y), translation[2]},
    }};
    for (int r = 0; r < 3; ++r)
        for (int c = 0; c < 3; ++c) m.rows[r][c] *= scale[c];
    return m;
}

/* `inner` is applied first. */
static inline kmesh_matrix kmesh_multiply(kmesh_matrix outer, kmesh_matrix inner) {
    kmesh_matrix m;
    for (int r = 0; r < 3; ++r) {
        const float* row = outer.rows[r];
        for (int c = 0; c < 4; ++c)
            m.rows[r][c] = row[0] * inner.rows[0][c] + row[1] * inner.rows[1][c] + row[2] * inner.rows[2][c];
        m.rows[r][3] += row[3];
    }
    return m;
}

/* Tracks */

static inline float kmesh_key_time(const kmesh_file* file, const kmesh_track* track, uint32_t key) {
    return *kmesh_time_at(file, track->first_time + kmesh_key_moment(file, track, key));
}

/* From three parts of a quaternion, and a number that gives their scale and the place of the fourth,
   which is the largest. Rounding to 16 bits gives the very keys that the GLB has. */
static inline void kmesh_complete_quaternion(float* q) {
    const uint32_t code = q[3] >= 0 && q[3] < 32768 ? (uint32_t)q[3] : 0;
    const float scale = 0.70710678f / (float)(code | 3);
    float parts[4] = {0, q[0] * scale, q[1] * scale, q[2] * scale};
    parts[0] = sqrtf(fmaxf(1 - kmesh_dot4(parts, parts), 0));
    for (uint32_t i = 0; i < 4; ++i) q[(code + i) & 3] = rintf(parts[i] * 32767) / 32767;
}

/* A row of a track. A cubic key is three: the tangent in, the value, and the tangent out. */
static inline void kmesh_key_row(const kmesh_file* file, const kmesh_track* track, uint64_t row, float* out) {
    uint64_t at = row * kmesh_row_bits(track) + track->time_bits;
    for (int i = 0; i < 4; at += track->bits[i++]) {
        uint32_t field = kmesh_key_field(file, track, at, track->bits[i]);
        if (track->bits[i] == KMESH_RAW_BITS) memcpy(out + i, &field, 4);
        else out[i] = track->origin[i] + track->step * (float)field;
    }
    if (track->flags & KMESH_THREE_PARTS) kmesh_complete_quaternion(out);
}

/* Writes four numbers, of which a track may use fewer. It holds still outside its keys. */
static inline void kmesh_sample_track(const kmesh_file* file, const kmesh_track* track, float time, float* out) {
    uint32_t key = 0, next = track->key_count; /* the last key that is not after `time`, or else the first */
    while (next - key > 1) {
        uint32_t middle = key + (next - key) / 2;
        if (kmesh_key_time(file, track, middle) <= time) key = middle;
        else next = middle;
    }
    const int is_cubic = track->flags & KMESH_CUBIC, is_rotation = track->property == KMESH_ROTATION;
    const uint64_t row = is_cubic ? 3ull * key + 1 : key;
    const float start = kmesh_key_time(file, track, key);
    kmesh_key_row(file, track, row, out);

    if (next < track->key_count && time > start && !(track->flags & KMESH_STEP)) {
        float span = kmesh_key_time(file, track, next) - start, t = (time - start) / span, to[4];
        kmesh_key_row(file, track, row + (is_cubic ? 3 : 1), to);
        if (is_cubic) {
            float leaving[4], arriving[4];
            kmesh_key_row(file, track, row + 1, leaving);
            kmesh_key_row(file, track, row + 2, arriving);
            kmesh_lerp(out, to, t * t * (3 - 2 * t), 4, out);
            for (int i = 0; i < 4; ++i) out[i] += span * t * (1 - t) * ((1 - t) * leaving[i] - t * arriving[i]);
        } else if (is_rotation) {
            kmesh_normalize(out);
            kmesh_normalize(to);
            kmesh_slerp(out, to, t, out);
            return;
        } else {
            kmesh_lerp(out, to, t, 4, out);
        }
    }
    if (is_rotation) kmesh_normalize(out);
}

/* Poses */

/* NULL if no clip has that name. */
static inline const kmesh_clip* kmesh_find_clip(const kmesh_file* file, const char* name) {
    for (uint32_t i = 0; i < file->clips.count; ++i)
        if (!strcmp(kmesh_text(file, kmesh_clip_at(file, i)->name), name)) return kmesh_clip_at(file, i);
    return NULL;
}

static inline void kmesh_rest_pose(const kmesh_file* file, kmesh_pose pose) {
    for (uint32_t i = 0; i < file->rests.count; ++i)
        memcpy(pose.transforms + i, kmesh_rest_at(file, i), sizeof(kmesh_transform));
    for (uint32_t i = 0; i < file->rest_weights.count; ++i) pose.weights[i] = *kmesh_rest_weight_at(file, i);
}

/* Overwrites what the clip moves, and leaves the rest. So start from the rest pose, or from another
   clip to lay this one over it. `time` is in seconds; to loop, wrap it by the clip's duration. */
static inline void kmesh_sample(const kmesh_file* file, const kmesh_clip* clip, float time, kmesh_pose pose) {
    for (uint32_t i = 0; i < clip->channel_count; ++i) {
        const kmesh_track* track = kmesh_track_at(file, *kmesh_channel_at(file, clip->first_channel + i));
        kmesh_transform* transform = pose.transforms + track->node;
        float value[4];
        kmesh_sample_track(file, track, time, value);
        switch (track->property) {
        case KMESH_TRANSLATION: memcpy(transform->translation, value, sizeof transform->translation); break;
        case KMESH_ROTATION: memcpy(transform->rotation, value, sizeof transform->rotation); break;
        case KMESH_SCALE: memcpy(transform->scale, value, sizeof transform->scale); break;
        default: pose.weights[kmesh_rest_at(file, track->node)->first_weight + track->property - KMESH_WEIGHT] = value[0];
        }
    }
}

/* A share of 0 gives `a`, and 1 gives `b`. `out` may be either. */
static inline void kmesh_blend(const kmesh_file* file, kmesh_pose a, kmesh_pose b, float share, kmesh_pose out) {
    for (uint32_t i = 0; i < file->rests.count; ++i) {
        const kmesh_transform *from = a.transforms + i, *to = b.transforms + i;
        kmesh_lerp(from->translation, to->translation, share, 3, out.transforms[i].translation);
        kmesh_slerp(from->rotation, to->rotation, share, out.transforms[i].rotation);
        kmesh_lerp(from->scale, to->scale, share, 3, out.transforms[i].scale);
    }
    kmesh_lerp(a.weights, b.weights, share, file->rest_weights.count, out.weights);
}

/* One for each node, in the model's space. */
static inline void kmesh_world_matrices(const kmesh_file* file, kmesh_pose pose, kmesh_matrix* world) {
    for (uint32_t i = file->order.count; i < file->nodes.count; ++i) /* all of them, or none */
        world[i] = kmesh_matrix_from(kmesh_node_at(file, i)->world);
    for (uint32_t i = 0; i < file->order.count; ++i) {
        const uint32_t number = *kmesh_order_at(file, i);
        const kmesh_node* node = kmesh_node_at(file, number);
        const kmesh_transform* own = pose.transforms + number;
        const kmesh_matrix local = kmesh_rest_at(file, number)->flags & KMESH_REST_KEEPS_MATRIX
                                       ? kmesh_matrix_from(node->local)
                                       : kmesh_compose(own->translation, own->rotation, own->scale);
        world[number] = node->parent == KMESH_NONE ? local : kmesh_multiply(world[node->parent], local);
    }
}

/* One for each of a skin's joints. It takes a vertex to the model's space: a skinned node's own
   matrix plays no part. It is written once, in order, so it may be in upload memory. */
static inline void kmesh_palette(const kmesh_file* file, const kmesh_skin* skin, const kmesh_matrix* world,
                                 kmesh_matrix* palette) {
    for (uint32_t i = 0; i < skin->joint_count; ++i) {
        const kmesh_joint* joint = kmesh_joint_at(file, skin->first_joint + i);
        palette[i] = kmesh_multiply(world[joint->node], kmesh_matrix_from(joint->inverse_bind));
    }
}

/* An instance of a bundle, moved to where its node now is. */
static inline kmesh_placement kmesh_place(const kmesh_file* file, uint32_t number, const kmesh_matrix* world) {
    kmesh_placement placement = *kmesh_placement_at(file, number);
    kmesh_matrix moved = world[placement.node];
    if (placement.copy != KMESH_NONE) {
        const kmesh_instance* copy = kmesh_instance_at(file, placement.copy);
        moved = kmesh_multiply(moved, kmesh_compose(copy->translation, copy->rotation, copy->scale));
    }
    if (!(placement.flags & KMESH_SKINNED)) memcpy(placement.world, moved.rows, sizeof placement.world);
    return placement;
}

#endif /* KMESH_POSE_H */
