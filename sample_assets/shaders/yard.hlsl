// Draws the bundled models. A bundle picks the permutation that suits each material and mesh.
//     MAPS     0: none, 1: colour, 2: normals and occlusion too
//     COLORED  the mesh has vertex colours
#include "yard.hlsli"

Texture2D albedoMap : register(t0);
Texture2D normalMap : register(t1);
Texture2D ormMap : register(t2);
SamplerState surfaceSampler : register(s0);

Surface VSMain(Vertex vertex, Instance instance)
{
    KmeshDecode decode = decodes[instance.decode];
    float3 position = KmeshPosition(decode, vertex.position);
    return Place(vertex, decode, World(instance), position, KmeshNormal(decode, vertex.normal));
}

float4 Albedo(Surface surface)
{
    float4 albedo = baseColor;
#if MAPS >= 1
    albedo *= albedoMap.Sample(surfaceSampler, surface.uv);
#endif
#if COLORED
    albedo *= surface.color;
#endif
    return albedo;
}

float4 Shade(float3 albedo, float3 normal, float openness)
{
    float light = saturate(dot(normal, sunDirection)) + (0.3 + 0.15 * normal.y) * openness;
    return float4(albedo * light + emissive, 1);
}

float4 PSMain(Surface surface) : SV_Target
{
    float3 normal = normalize(surface.normal);
    float openness = 1;
#if MAPS >= 2
    float2 slope = normalMap.Sample(surfaceSampler, surface.uv).xy * 2 - 1;
    float3 tangent = normalize(surface.tangent.xyz);
    float3 bitangent = cross(normal, tangent) * surface.tangent.w;
    float height = sqrt(saturate(1 - dot(slope, slope)));
    normal = normalize(slope.x * tangent + slope.y * bitangent + height * normal);
    openness = ormMap.Sample(surfaceSampler, surface.uv).r;
#endif
    return Shade(Albedo(surface).rgb, normal, openness);
}

float4 PSLeaf(Surface surface, bool isFront : SV_IsFrontFace) : SV_Target
{
    float4 albedo = Albedo(surface);
    clip(albedo.a - alphaCutoff);
    return Shade(albedo.rgb, normalize(isFront ? surface.normal : -surface.normal), 1);
}
