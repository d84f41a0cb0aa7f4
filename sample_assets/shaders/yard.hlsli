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

struct Vertex
{
    float3 position : POSITION;
    float3 normal : NORMAL;
    float4 tangent : TANGENT;
    float2 uv : TEXCOORD0;
    float4 color : COLOR0;
};

struct Surface
{
    float4 clip : SV_Position;
    float3 normal : NORMAL;
    float4 tangent : TANGENT;
    float2 uv : TEXCOORD0;
    float4 color : COLOR0;
};

float3x4 World(Instance instance)
{
    return float3x4(instance.x, instance.y, instance.z);
}

float4 Project(float3x4 world, float3 position)
{
    return mul(viewProjection, float4(mul(world, float4(position, 1)), 1));
}

float4 Project(Instance instance, float3 stored)
{
    return Project(World(instance), KmeshPosition(decodes[instance.decode], stored));
}

// `position` and `normal` are already decoded.
Surface Place(Vertex vertex, KmeshDecode decode, float3x4 world, float3 position, float3 normal)
{
    Surface surface = (Surface)0;
    surface.clip = Project(world, position);
    surface.normal = KmeshTurnNormal(world, normal);
#if MAPS >= 1
    surface.uv = KmeshUv(decode, 0, vertex.uv);
#endif
#if MAPS >= 2
    float3x3 turn = (float3x3)world;
    float4 tangent = KmeshTangent(decode, vertex.tangent);
    surface.tangent = float4(mul(turn, tangent.xyz), tangent.w * sign(determinant(turn)));
#endif
#if COLORED
    surface.color = vertex.color;
#endif
    return surface;
}
