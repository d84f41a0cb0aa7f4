// kmesh.hlsli: decodes, morphs, skins and culls what assetkiln's .kmesh files hold. MIT licence.
//
// One vertex shader serves every layout. Declare the inputs as below, whatever their formats are,
// and give each draw its part's decode record as a constant. Branches on it are uniform.
//
//     float3 position : POSITION;    KmeshPosition(decode, position)
//     float3 normal   : NORMAL;      KmeshNormal(decode, normal)
//     float4 tangent  : TANGENT;     KmeshTangent(decode, tangent)
//     float2 uv       : TEXCOORD0;   KmeshUv(decode, 0, uv)
//
// Colours, BLENDWEIGHT (float4) and BLENDINDICES (uint4) need no decoding.
#ifndef KMESH_HLSLI
#define KMESH_HLSLI

#define KMESH_NONE 0xFFFFFFFFu
#define KMESH_NORMALS_PLAIN 0u
#define KMESH_NORMALS_OCTAHEDRAL 1u
#define KMESH_NORMALS_FRAME 2u

// Flags of a bundle's instance. Without them, the pose block that is bound is not meant for it.
#define KMESH_SKINNED 16u
#define KMESH_MORPHS 32u

// These match the file's records, in a constant buffer or a structured buffer.

struct KmeshDecode
{
    float4 position; // origin and step; a step of 0 means that positions are floats
    float4 uv[2];    // origin and steps, likewise
    uint4 normals;   // x is how normals are stored
};

struct KmeshDraw
{
    uint indexCount;
    uint instanceCount;
    uint firstIndex;
    int baseVertex;
    uint firstInstance;
};

struct KmeshChunk
{
    float3 center;
    float radius;
    float3 low;
    uint part;
    float3 high;
    uint vertexCount;
};

struct KmeshMeshlet
{
    float3 center;
    float radius;
    float3 coneAxis;
    float coneCutoff;
    uint firstVertex;
    uint vertexCount;
    uint firstTriangle;
    uint triangleCount;
};

struct KmeshMorph
{
    uint target;
    uint name;
    uint format;
    uint components;
    uint stride;
    float scale;
    uint count;
    uint valuesOffset;
    uint verticesOffset;
};

// Rounding back to the stored integer makes the result exact, so meshes that meet have no gap.
float3 KmeshPosition(KmeshDecode decode, float3 stored)
{
    if (decode.position.w == 0)
        return stored;
    return decode.position.xyz + round(stored * 65535) * decode.position.w;
}

// `set` is 0 or 1. Later sets need no decoding.
float2 KmeshUv(KmeshDecode decode, uint set, float2 stored)
{
    float4 grid = decode.uv[set];
    if (grid.z == 0)
        return stored;
    return grid.xy + round(stored * 65535) * grid.zw;
}

// From a point of the square -high..high.
float3 KmeshOctahedral(float2 square, float high)
{
    float z = high - abs(square.x) - abs(square.y);
    float2 size = abs(square) + min(z, 0);
    return normalize(float3(square.x < 0 ? -size.x : size.x, square.y < 0 ? -size.y : size.y, z));
}

float3 KmeshNormal(KmeshDecode decode, float3 stored)
{
    if (decode.normals.x == KMESH_NORMALS_OCTAHEDRAL)
        return KmeshOctahedral(stored.xy, 1);
    if (decode.normals.x == KMESH_NORMALS_FRAME)
        return KmeshOctahedral(round(stored.xy * 1023) - 511, 511);
    return normalize(stored);
}

// The bitangent is cross(normal, tangent.xyz) * tangent.w, as in glTF.
float4 KmeshTangent(KmeshDecode decode, float4 stored)
{
    if (decode.normals.x != KMESH_NORMALS_FRAME)
        return float4(normalize(stored.xyz), stored.w);

    float3 n = KmeshNormal(decode, stored.xyz);
    float side = n.z < 0 ? -1.0 : 1.0;
    float a = -1 / (side + n.z);
    float b = n.x * n.y * a;
    float3 along = float3(1 + side * n.x * n.x * a, side * b, -side * n.x);
    float3 across = float3(b, side + n.y * n.y * a, -n.y);
    float angle = round(stored.z * 1023) * (6.28318531 / 1024);
    return float4(along * cos(angle) + across * sin(angle), stored.w > 0.5 ? 1.0 : -1.0);
}

// The vertex, counted from its part's first, that an entry of a morph moves.
// `region` starts where the vertex region does.
uint KmeshMorphVertex(ByteAddressBuffer region, KmeshMorph morph, uint entry)
{
    if (morph.verticesOffset == KMESH_NONE)
        return entry;
    return region.Load(morph.verticesOffset + 4 * entry);
}

// What an entry adds to the decoded attribute at a weight of 1.
float4 KmeshMorphValue(ByteAddressBuffer region, KmeshMorph morph, uint entry)
{
    uint at = morph.valuesOffset + entry * morph.stride;
    if (morph.format == 31) // R8G8B8A8_SNORM
        return float4(asint(region.Load(at).xxxx << uint4(24, 16, 8, 0)) >> 24) * (morph.scale / 127);
    if (morph.format == 13 || morph.format == 14) // R16G16B16A16_SNORM and _SINT
    {
        float4 whole = float4(asint(region.Load2(at).xxyy << uint4(16, 0, 16, 0)) >> 16);
        return whole * (morph.format == 13 ? morph.scale / 32767 : morph.scale);
    }
    float4 value = 0; // 32-bit floats
    [unroll] for (uint i = 0; i < 4; ++i)
        if (i < morph.components)
            value[i] = asfloat(region.Load(at + 4 * i));
    return value * morph.scale;
}

// The same for a vertex shader: what a morph adds to one vertex, counted from its part's first.
// Add it, times the target's weight, to the decoded attribute, and then skin the sum.
float4 KmeshMorphDelta(ByteAddressBuffer region, KmeshMorph morph, uint vertex)
{
    uint entry = vertex;
    if (morph.verticesOffset != KMESH_NONE)
    {
        entry = 0;
        [loop] for (uint left = morph.count; left > 1; left -= left / 2)
            if (KmeshMorphVertex(region, morph, entry + left / 2) <= vertex)
                entry += left / 2;
    }
    float4 delta = 0;
    if (entry < morph.count && KmeshMorphVertex(region, morph, entry) == vertex)
        delta = KmeshMorphValue(region, morph, entry);
    return delta;
}

// A kmesh_matrix, such as kmesh_palette writes. As rows, it does not depend on the matrix order.
struct KmeshMatrix
{
    float4 x, y, z;
};

// The blend of a vertex's four joints. With a second set of four, add the two results.
float3x4 KmeshSkin(KmeshMatrix a, KmeshMatrix b, KmeshMatrix c, KmeshMatrix d, float4 weights)
{
    return float3x4(mul(weights, float4x4(a.x, b.x, c.x, d.x)),
                    mul(weights, float4x4(a.y, b.y, c.y, d.y)),
                    mul(weights, float4x4(a.z, b.z, c.z, d.z)));
}

// `palette` is an array or a structured buffer of KmeshMatrix.
#define KMESH_SKIN(palette, joints, weights) \
    KmeshSkin(palette[(joints).x], palette[(joints).y], palette[(joints).z], palette[(joints).w], weights)

// A normal under a skin's or a node's matrix. Uneven scales and mirrors leave it true.
float3 KmeshTurnNormal(float3x4 transform, float3 normal)
{
    float3 x = transform[0].xyz, y = transform[1].xyz, z = transform[2].xyz;
    float3x3 cofactors = float3x3(cross(y, z), cross(z, x), cross(x, y));
    return normalize(mul(cofactors, normal) * (dot(x, cofactors[0]) < 0 ? -1.0 : 1.0));
}

// Whether a box lies wholly outside the view. Depth runs from 0 to 1, either way round.
bool KmeshBoxIsOutside(float4x4 meshToClip, float3 low, float3 high)
{
    float3 center = (low + high) / 2, extent = (high - low) / 2;
    float4 x = meshToClip[0], y = meshToClip[1], z = meshToClip[2], w = meshToClip[3];
    float4 planes[6] = { w + x, w - x, w + y, w - y, z, w - z };
    bool outside = false;
    [unroll] for (uint i = 0; i < 6; ++i)
        outside = outside || dot(planes[i], float4(center, 1)) + dot(abs(planes[i].xyz), extent) < 0;
    return outside;
}

// Whether all of a meshlet's triangles face away. `camera` is in the mesh's space.
bool KmeshFacesAway(KmeshMeshlet meshlet, float3 camera)
{
    float3 view = meshlet.center - camera;
    return dot(view, meshlet.coneAxis) > meshlet.coneCutoff * length(view) + meshlet.radius;
}

// The corners of a meshlet's triangle, as numbers of that meshlet's vertices.
uint3 KmeshMeshletTriangle(uint word)
{
    return uint3(word, word >> 8, word >> 16) & 255;
}

#endif
