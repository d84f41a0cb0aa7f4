// Alpha-tested, two-sided leaves. Attributes name its entry points.
#include "lighting.hlsli"

[shader("vertex")]
Surface VSMain(Vertex vertex)
{
    return Transform(vertex);
}

[shader("pixel")]
float4 PSMain(Surface surface, bool isFront : SV_IsFrontFace) : SV_Target
{
    float4 albedo = albedoMap.Sample(surfaceSampler, surface.uv) * baseColor;
    clip(albedo.a - alphaCutoff);
    float3 normal = normalize(isFront ? surface.normal : -surface.normal);
    return float4(Shade(albedo.rgb, normal, 1), 1);
}
