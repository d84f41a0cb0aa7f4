// What the shaders of a draw bundle share. `assetkiln sdk` wrote kmesh.hlsli.
#pragma once
#include "kmesh.hlsli"

cbuffer View : register(b0)
{
    float4x4 viewProjection;
    float3 sunDirection;  // towards the sun
};

cbuffer Material : register(b1)
{
    float4 baseColor;
    float3 emissive;
    float alphaCutoff;
};

StructuredBuffer<KmeshDecode> decodes : register(t8);

// One record of the bundle's instance stream.
struct Instance
{
    float4 x : INSTANCE0;
    float4 y : INSTANCE1;
    float4 z : INSTANCE2;
    uint decode : INSTANCE3;
};

float3x3 Linear(Instance instance)
{
    return float3x3(instance.x.xyz, instance.y.xyz, instance.z.xyz);
}

float4 Project(Instance instance, float3 stored)
{
    float4 own = float4(KmeshPosition(decodes[instance.decode], stored), 1);
    return mul(viewProjection, float4(mul(float3x4(instance.x, instance.y, instance.z), own), 1));
}
