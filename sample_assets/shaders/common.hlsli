#pragma once

cbuffer Frame : register(b0)
{
    float4x4 viewProjection;
    float4x4 sunViewProjection;
    float3 eyePosition;
    float fogDensity;
    float3 sunDirection;  // towards the sun
    float3 sunColor;
    float3 skyColor;
};

cbuffer Object : register(b1)
{
    float4x4 world;
    float4 baseColor;
    float alphaCutoff;
};

Texture2D albedoMap : register(t0);
SamplerState surfaceSampler : register(s0);

// Every pixel shader declares all of this, so preserve-inputs gives them one input signature.
struct Surface
{
    float4 clip : SV_Position;
    float2 uv : TEXCOORD0;
    float3 position : POSITION;
    float3 normal : NORMAL;
    float4 tangent : TANGENT;
};

struct Vertex
{
    float3 position : POSITION;
    float3 normal : NORMAL;
    float2 uv : TEXCOORD0;
    float4 tangent : TANGENT;
};

// Leaves the tangent to the caller, so that meshes without a normal map need none.
Surface Transform(Vertex vertex)
{
    Surface surface;
    surface.position = mul(world, float4(vertex.position, 1)).xyz;
    surface.clip = mul(viewProjection, float4(surface.position, 1));
    surface.normal = mul((float3x3)world, vertex.normal);
    surface.uv = vertex.uv;
    surface.tangent = 0;
    return surface;
}
