#pragma once
#include "common.hlsli"

Texture2D<float> shadowMap : register(t2);
SamplerComparisonState shadowSampler : register(s1);

float SunVisibility(float3 position)
{
    float4 clip = mul(sunViewProjection, float4(position, 1));
    float3 projected = clip.xyz / clip.w;
    float2 uv = projected.xy * float2(0.5, -0.5) + 0.5;
    return shadowMap.SampleCmpLevelZero(shadowSampler, uv, projected.z - 0.002);
}

float3 Shade(float3 albedo, float3 normal, float visibility)
{
    float sun = saturate(dot(normal, sunDirection)) * visibility;
    float sky = normal.y * 0.5 + 0.5;
    return albedo * (sunColor * sun + skyColor * sky);
}

float3 AddFog(float3 color, float3 position)
{
    return lerp(skyColor, color, exp(-fogDensity * distance(position, eyePosition)));
}
