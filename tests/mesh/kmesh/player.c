/* player FILE: for each line "clip seconds clip seconds share" of its input, blends those two poses
   with kmesh_pose.h, and writes as floats the world matrices, the weights and every palette. */
#define KMESH_IMPLEMENTATION
#include "kmesh_pose.h"

#include <stdio.h>
#include <stdlib.h>

static kmesh_pose sampled(const kmesh_file* f, uint32_t clip, float time) {
    kmesh_pose pose = {malloc(f->rests.count * sizeof(kmesh_transform)), malloc(f->rest_weights.count * 4)};
    kmesh_rest_pose(f, pose);
    if (clip < f->clips.count) kmesh_sample(f, kmesh_clip_at(f, clip), time, pose);
    return pose;
}

int main(int count, char** arguments) {
    static uint32_t bytes[1 << 24];
    FILE* input = count == 2 ? fopen(arguments[1], "rb") : NULL;
    kmesh_file f;
    if (!input || kmesh_open(&f, bytes, fread(bytes, 1, sizeof bytes, input), 0) != KMESH_OK) return 2;
    unsigned clips[2];
    float times[2], share;
    while (scanf("%u %f %u %f %f", clips, times, clips + 1, times + 1, &share) == 5) {
        kmesh_pose pose = sampled(&f, clips[0], times[0]), other = sampled(&f, clips[1], times[1]);
        kmesh_matrix* world = malloc((f.nodes.count + f.joints.count) * sizeof *world);
        kmesh_blend(&f, pose, other, share, pose);
        kmesh_world_matrices(&f, pose, world);
        for (uint32_t i = 0; i < f.skins.count; ++i) {
            const kmesh_skin* skin = kmesh_skin_at(&f, i);
            kmesh_palette(&f, skin, world, world + f.nodes.count + skin->first_joint);
        }
        fwrite(world, sizeof *world, f.nodes.count + f.joints.count, stdout);
        fwrite(pose.weights, 4, f.rest_weights.count, stdout);
        void* blocks[] = {pose.transforms, pose.weights, other.transforms, other.weights, world};
        for (int i = 0; i < 5; ++i) free(blocks[i]);
    }
    return 0;
}
