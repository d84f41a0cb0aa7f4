// Depth from the sun, which needs no pixel shader. The file's name gives its stage.
#include "common.hlsli"

float4 main(float3 position : POSITION) : SV_Position
{
    return mul(sunViewProjection, mul(world, float4(position, 1)));
}
