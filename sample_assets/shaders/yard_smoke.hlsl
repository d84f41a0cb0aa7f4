// Unlit, so the smoke's normals are dropped.
#include "yard.hlsli"

struct Puff
{
    float4 clip : SV_Position;
    float4 color : COLOR0;
};

[shader("vertex")]
Puff VSMain(float3 position : POSITION, float4 color : COLOR0, Instance instance)
{
    Puff puff = { Project(instance, position), color * baseColor };
    return puff;
}

[shader("pixel")]
float4 PSMain(Puff puff) : SV_Target
{
    return puff.color;
}
