// A forward-lit material shader, as the shader benchmark's subject. Every define below changes
// the pixel stage, except BONES, which only the vertex stage reads. With LEAN, a permutation
// declares only what it uses.

struct Light
{
    float3 position;
    float range;
    float3 color;
    float spotScale;
    float3 direction;
    float spotOffset;
};

cbuffer Frame : register(b0)
{
    float4x4 viewProjection;
    float4x4 cascades[4];
    float4 cascadeEnds;
    float3 eye;
    float exposure;
    float3 sunDirection;
    float shadowTexel;
    float3 sunColor;
    float fogDensity;
#if FOG || !LEAN
    float3 fogColor;
    float fogFalloff;
#endif
    float4 irradiance[9];
    Light lights[16];
    uint lightCount;
};

cbuffer Material : register(b1)
{
    float4x4 world;
    float4 baseColor;
    float3 emissiveColor;
#if ALPHA_TEST || !LEAN
    float cutoff;
#endif
    float roughnessScale;
    float metalScale;
#if CLEAR_COAT || !LEAN
    float coat;
    float coatRoughness;
#endif
};

cbuffer Skeleton : register(b2)
{
    float4x4 bones[64];
};

Texture2D albedoMap : register(t0);
#if NORMAL_MAP || !LEAN
Texture2D normalMap : register(t1);
#endif
Texture2D surfaceMap : register(t2);
#if EMISSIVE || !LEAN
Texture2D emissiveMap : register(t3);
#endif
TextureCube environment : register(t4);
#if SHADOWS || !LEAN
Texture2DArray<float> shadowMap : register(t5);
#endif
SamplerState wrapping : register(s0);
SamplerComparisonState comparing : register(s1);

static const float PI = 3.14159265;

struct Vertex
{
    float3 position : POSITION;
    float3 normal : NORMAL;
    float4 tangent : TANGENT;
    float2 uv : TEXCOORD0;
    uint4 joints : BLENDINDICES;
    float4 weights : BLENDWEIGHT;
};

struct Pixel
{
    float4 clip : SV_Position;
    float3 position : TEXCOORD0;
    float3 normal : TEXCOORD1;
#if NORMAL_MAP || !LEAN
    float4 tangent : TEXCOORD2;
#endif
    float2 uv : TEXCOORD3;
#if SHADOWS || !LEAN
    float depth : TEXCOORD4;
#endif
};

struct Surface
{
    float3 diffuse;
    float3 reflectance;
    float3 normal;
    float3 view;
    float roughness;
    float occlusion;
};

#ifdef VERTEX_STAGE
float4x4 Skin(Vertex vertex)
{
    float4x4 sum = 0;
    for (int i = 0; i < BONES; i++)
        sum += bones[vertex.joints[i]] * vertex.weights[i];
    return sum;
}

Pixel VSMain(Vertex vertex)
{
    float4x4 model = mul(world, Skin(vertex));
    Pixel pixel;
    pixel.position = mul(model, float4(vertex.position, 1)).xyz;
    pixel.clip = mul(viewProjection, float4(pixel.position, 1));
    pixel.normal = mul((float3x3)model, vertex.normal);
    pixel.tangent = float4(mul((float3x3)model, vertex.tangent.xyz), vertex.tangent.w);
    pixel.uv = vertex.uv;
    pixel.depth = pixel.clip.w;
    return pixel;
}
#endif

float Distribution(float nh, float alpha)
{
    float a2 = alpha * alpha;
    float d = nh * nh * (a2 - 1) + 1;
    return a2 / (PI * d * d);
}

float Visibility(float nv, float nl, float alpha)
{
    float a2 = alpha * alpha;
    float v = nl * sqrt(nv * nv * (1 - a2) + a2);
    float l = nv * sqrt(nl * nl * (1 - a2) + a2);
    return 0.5 / max(v + l, 1e-5);
}

float3 Fresnel(float3 reflectance, float vh)
{
    return reflectance + (1 - reflectance) * pow(1 - vh, 5);
}

float3 Reflect(Surface surface, float3 toLight)
{
    float3 halfway = normalize(toLight + surface.view);
    float nl = saturate(dot(surface.normal, toLight));
    float nv = abs(dot(surface.normal, surface.view)) + 1e-4;
    float nh = saturate(dot(surface.normal, halfway));
    float vh = saturate(dot(surface.view, halfway));
    float alpha = surface.roughness * surface.roughness;
    float3 specular = Distribution(nh, alpha) * Visibility(nv, nl, alpha) * Fresnel(surface.reflectance, vh);
    float3 color = surface.diffuse / PI + specular;
#if CLEAR_COAT
    float coatFresnel = (0.04 + 0.96 * pow(1 - vh, 5)) * coat;
    float coatLobe = Distribution(nh, coatRoughness * coatRoughness) * 0.25 / max(vh * vh, 1e-4);
    color = color * (1 - coatFresnel) + coatLobe * coatFresnel;
#endif
    return color * nl;
}

float3 LocalLight(Surface surface, Light light, float3 position)
{
    float3 offset = light.position - position;
    float squared = dot(offset, offset);
    float3 toLight = offset * rsqrt(squared);
    float reach = squared / (light.range * light.range);
    float window = saturate(1 - reach * reach);
    float cone = saturate(dot(-toLight, light.direction) * light.spotScale + light.spotOffset);
    return Reflect(surface, toLight) * light.color * (window * window * cone * cone / max(squared, 1e-4));
}

#if SHADOWS || !LEAN
float SunShadow(float3 position, float depth)
{
    uint cascade = (uint)dot(step(cascadeEnds.xyz, depth.xxx), float3(1, 1, 1));
    float4 projected = mul(cascades[cascade], float4(position, 1));
    float2 uv = projected.xy * float2(0.5, -0.5) + 0.5;
    float lit = 0;
    for (int y = -1; y <= 1; y++)
    {
        for (int x = -1; x <= 1; x++)
        {
            float3 tap = float3(uv + float2(x, y) * shadowTexel, cascade);
            lit += shadowMap.SampleCmpLevelZero(comparing, tap, projected.z);
        }
    }
    return lit / 9;
}
#endif

float3 Irradiance(float3 n)
{
    float3 sum = irradiance[0].rgb + irradiance[1].rgb * n.y + irradiance[2].rgb * n.z;
    sum += irradiance[3].rgb * n.x + irradiance[4].rgb * (n.x * n.y) + irradiance[5].rgb * (n.y * n.z);
    sum += irradiance[6].rgb * (3 * n.z * n.z - 1) + irradiance[7].rgb * (n.x * n.z);
    return max(sum + irradiance[8].rgb * (n.x * n.x - n.y * n.y), 0);
}

float3 Ambient(Surface surface)
{
    float nv = saturate(dot(surface.normal, surface.view));
    float3 mirror = reflect(-surface.view, surface.normal);
    float3 radiance = environment.SampleLevel(wrapping, mirror, surface.roughness * 8).rgb;
    float3 grazing = max(surface.reflectance, 1 - surface.roughness);
    float3 weight = lerp(surface.reflectance, grazing, pow(1 - nv, 5));
    return (surface.diffuse * Irradiance(surface.normal) + radiance * weight) * surface.occlusion;
}

#if NORMAL_MAP || !LEAN
float3 Bump(Pixel pixel, float3 normal)
{
    float2 slope = normalMap.Sample(wrapping, pixel.uv).xy * 2 - 1;
    float3 tangent = normalize(pixel.tangent.xyz - normal * dot(normal, pixel.tangent.xyz));
    float3 bitangent = cross(normal, tangent) * pixel.tangent.w;
    return normalize(slope.x * tangent + slope.y * bitangent + sqrt(saturate(1 - dot(slope, slope))) * normal);
}
#endif

#if FOG || !LEAN
float3 Fog(float3 color, float3 position)
{
    float3 ray = position - eye;
    float rise = max(abs(ray.y * fogFalloff), 1e-3);
    float thickness = fogDensity * exp(-eye.y * fogFalloff) * length(ray) * (1 - exp(-rise)) / rise;
    float glow = pow(saturate(dot(normalize(ray), sunDirection)), 8);
    return lerp(fogColor + sunColor * glow, color, exp(-thickness));
}
#endif

float3 ToneMap(float3 color)
{
    color *= exposure * SCENE_SCALE;
#if TONE_MAP == 1
    color = color / (1 + color);
#elif TONE_MAP == 2
    color = 1 - exp(-color);
#endif
    return color;
}

float4 PSMain(Pixel pixel) : SV_Target
{
    float4 albedo = albedoMap.Sample(wrapping, pixel.uv) * baseColor;
#if ALPHA_TEST
    clip(albedo.a - cutoff);
#endif
    float3 packed = surfaceMap.Sample(wrapping, pixel.uv).rgb;
    float metal = packed.b * metalScale;

    Surface surface;
    surface.diffuse = albedo.rgb * (1 - metal);
    surface.reflectance = lerp(float3(0.04, 0.04, 0.04), albedo.rgb, metal);
    surface.normal = normalize(pixel.normal);
    surface.view = normalize(eye - pixel.position);
    surface.roughness = max(packed.g * roughnessScale, 0.045);
    surface.occlusion = packed.r;
#if NORMAL_MAP
    surface.normal = Bump(pixel, surface.normal);
#endif

    float3 color = Reflect(surface, sunDirection) * sunColor;
#if SHADOWS
    color *= SunShadow(pixel.position, pixel.depth);
#endif
    for (uint i = 0; i < lightCount; i++)
        color += LocalLight(surface, lights[i], pixel.position);
    color += Ambient(surface);
#if EMISSIVE
    color += emissiveMap.Sample(wrapping, pixel.uv).rgb * emissiveColor;
#endif
#if FOG
    color = Fog(color, pixel.position);
#endif
    return float4(ToneMap(color), albedo.a);
}
