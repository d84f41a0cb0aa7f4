// Brick, clay and ground. Its entry points and permutations are in assetkiln.toml.
#include "lighting.hlsli"

Texture2D normalMap : register(t1);

Surface VSMain(Vertex vertex)
{
    Surface surface = Transform(vertex);
#if NORMAL_MAP
    float mirrored = sign(determinant((float3x3)world));
    surface.tangent = float4(mul((float3x3)world, vertex.tangent.xyz), vertex.tangent.w * mirrored);
#endif
    return surface;
}

float4 PSMain(Surface surface) : SV_Target
{
    float4 albedo = albedoMap.Sample(surfaceSampler, surface.uv) * baseColor;
    float3 normal = normalize(surface.normal);
#if NORMAL_MAP
    // BC5 keeps two channels; the third follows from them.
    float2 slope = normalMap.Sample(surfaceSampler, surface.uv).xy * 2 - 1;
    float3 tangent = normalize(surface.tangent.xyz);
    float3 bitangent = cross(normal, tangent) * surface.tangent.w;
    float height = sqrt(saturate(1 - dot(slope, slope)));
    normal = normalize(slope.x * tangent + slope.y * bitangent + height * normal);
#endif

    float visibility = 1;
#if SHADOWS
    visibility = SunVisibility(surface.position);
#endif
    float3 color = Shade(albedo.rgb, normal, visibility);
#if FOG
    color = AddFog(color, surface.position);
#endif
    return float4(color, albedo.a);
}
