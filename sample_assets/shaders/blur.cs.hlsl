// One direction of a nine-tap blur. A group reads each texel once, into shared memory.
#define GROUP 64
#define RADIUS 4

Texture2D<float4> source : register(t0);
RWTexture2D<float4> blurred : register(u0);

static const float WEIGHTS[RADIUS + 1] = { 70.0 / 256, 56.0 / 256, 28.0 / 256, 8.0 / 256, 1.0 / 256 };
groupshared float4 texels[GROUP + 2 * RADIUS];

int2 Texel(int along, int across)
{
#if VERTICAL
    return int2(across, along);
#else
    return int2(along, across);
#endif
}

[numthreads(GROUP, 1, 1)]
void main(uint3 group : SV_GroupID, uint thread : SV_GroupIndex)
{
    int2 size;
    source.GetDimensions(size.x, size.y);
    int first = group.x * GROUP;
    for (int i = thread; i < GROUP + 2 * RADIUS; i += GROUP)
        texels[i] = source[clamp(Texel(first + i - RADIUS, group.y), 0, size - 1)];
    GroupMemoryBarrierWithGroupSync();

    float4 sum = 0;
    for (int offset = -RADIUS; offset <= RADIUS; offset++)
        sum += texels[thread + RADIUS + offset] * WEIGHTS[abs(offset)];
    blurred[Texel(first + thread, group.y)] = sum;
}
