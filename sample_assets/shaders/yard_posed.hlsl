// The vertex stage of models that morph or have a skin. Its pixel stages are in yard.hlsl.
//     SKINNED  the mesh has joints and weights
#include "yard.hlsli"

// One morph of the part that is drawn, and its weight in this frame.
struct Morph
{
    KmeshMorph record;
    uint firstVertex; // the part's
    uint isNormal;
    float weight;
};

ByteAddressBuffer vertexRegion : register(t9);
StructuredBuffer<KmeshMatrix> palette : register(t10);
StructuredBuffer<Morph> morphs : register(t11);

Surface VSMain(Vertex vertex, Instance instance, uint flags : INSTANCE4, uint number : VERTEX,
               uint4 joints : BLENDINDICES, float4 weights : BLENDWEIGHT)
{
    KmeshDecode decode = decodes[instance.decode];
    float3 position = KmeshPosition(decode, vertex.position);
    float3 normal = KmeshNormal(decode, vertex.normal);

    uint count = 0, stride = 0;
    if (flags & KMESH_MORPHS)
        morphs.GetDimensions(count, stride);
    [loop] for (uint i = 0; i < count; ++i)
    {
        Morph morph = morphs[i];
        float3 delta = morph.weight * KmeshMorphDelta(vertexRegion, morph.record, number - morph.firstVertex).xyz;
        if (morph.isNormal)
            normal += delta;
        else
            position += delta;
    }

#if SKINNED
    return Place(vertex, decode, KMESH_SKIN(palette, joints, weights), position, normal);
#else
    return Place(vertex, decode, World(instance), position, normal);
#endif
}
