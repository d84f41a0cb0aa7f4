// The depth pass. What an entry point reads is stored in a stream of its own.
#include "yard.hlsli"

[shader("vertex")]
float4 Solid(float3 position : POSITION, Instance instance) : SV_Position
{
    return Project(instance, position);
}

[shader("vertex")]
float4 CutOut(float3 position : POSITION, float2 stored : TEXCOORD0, Instance instance,
              out float2 uv : TEXCOORD0) : SV_Position
{
    uv = KmeshUv(decodes[instance.decode], 0, stored);
    return Project(instance, position);
}
