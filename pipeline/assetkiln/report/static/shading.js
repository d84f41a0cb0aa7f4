// The model viewer's shaders: glTF's metal and roughness under studio lights, and the other views.
"use strict";

const MAPS = ["color", "surface", "normal", "occlusion", "glow"];
const MODES = ["shaded", "plain", "normals", "uvs", "distance", "ink"];
const INPUTS = { POSITION: 0, NORMAL: 1, TANGENT: 2, COLOR_0: 3, DISTANCE: 4, uvs: 5, place: 10 };

const VERTEX_SHADER = `#version 300 es
layout(location = ${INPUTS.POSITION}) in vec3 position;
layout(location = ${INPUTS.NORMAL}) in vec3 normal;
layout(location = ${INPUTS.TANGENT}) in vec4 tangent;
layout(location = ${INPUTS.COLOR_0}) in vec4 color;
layout(location = ${INPUTS.DISTANCE}) in float away;
${MAPS.map((_, at) => `layout(location = ${INPUTS.uvs + at}) in vec2 uv${at};`).join("\n")}
layout(location = ${INPUTS.place}) in mat4 place;
uniform mat4 toScreen;
uniform mat3 toTexture[${MAPS.length}];
uniform float pointSize;
out vec3 vWorld, vNormal;
out vec4 vTangent, vColor;
out vec2 vUv[${MAPS.length}];
out float vAway;

void main() {
  vWorld = (place * vec4(position, 1)).xyz;
  mat3 m = mat3(place) / (length(place[0].xyz) + length(place[1].xyz) + length(place[2].xyz));
  mat3 cofactors = mat3(cross(m[1], m[2]), cross(m[2], m[0]), cross(m[0], m[1]));
  float hand = dot(m[0], cofactors[0]) < 0. ? -1. : 1.;
  vNormal = cofactors * normal * hand;
  vTangent = vec4(m * tangent.xyz, tangent.w * hand);
  vColor = color;
  vAway = away;
  ${MAPS.map((_, at) => `vUv[${at}] = (toTexture[${at}] * vec3(uv${at}, 1)).xy;`).join("\n")}
  gl_Position = toScreen * vec4(vWorld, 1);
  gl_PointSize = pointSize;
}`;

const FRAGMENT_SHADER = `#version 300 es
precision highp float;
${MODES.map((name, at) => `#define ${name.toUpperCase()} ${at}`).join("\n")}
in vec3 vWorld, vNormal;
in vec4 vTangent, vColor;
in vec2 vUv[${MAPS.length}];
in float vAway;
uniform sampler2D ${MAPS.map((name) => `${name}Map`).join(", ")};
uniform int mode;
uniform vec3 eye, glow;
uniform vec4 tint;
uniform mat3 toView;
uniform float metal, rough, bump, green, cutoff, blends, unlit, isSurface, farthest;
out vec4 pixel;

const vec3 HEAT[5] = vec3[](${HEAT.map((color) => `vec3(${color}) / 255.`)});
const vec3 KEY = vec3(-.48, .64, .6), FILL = vec3(.8, .1, .59), RIM = vec3(.36, .48, -.8);

vec3 shadingNormal(vec3 toEye) {
  vec3 across = dFdx(vWorld), up = dFdy(vWorld);
  float size = max(length(across) + length(up), 1e-30);
  across /= size;
  up /= size;
  vec3 face = isSurface > 0. ? normalize(cross(across, up)) : toEye;
  vec2 du = dFdx(vUv[2]), dv = dFdy(vUv[2]);
  vec3 bent = (texture(normalMap, vUv[2]).xyz * 2. - 1.) * vec3(bump, bump * green, 1);
  float side = gl_FrontFacing || isSurface == 0. ? 1. : -1.;
  vec3 n = dot(vNormal, vNormal) > 0. ? normalize(vNormal) : face * side;
  if (bump == 0.) return n * side;

  // Without tangents, the frame follows the UVs. glTF's V runs down, and green points up.
  float turn = sign(du.x * dv.y - dv.x * du.y);
  vec3 t = vTangent.w != 0. ? vTangent.xyz : (across * dv.y - up * du.y) * turn;
  t -= n * dot(n, t);
  if (dot(t, t) == 0.) return n * side;
  t = normalize(t);
  vec3 b = cross(n, t);
  b *= vTangent.w != 0. ? sign(vTangent.w) : sign(dot(b, across * dv.x - up * du.x)) * turn;
  return normalize(mat3(t, b, n) * bent) * side;
}

// The room: a bright ceiling, a horizon that rough surfaces blur, and a dim floor.
vec3 room(vec3 direction, float blur) {
  float above = smoothstep(-.02 - blur, .02 + blur, direction.y);
  return mix(vec3(.17, .15, .13), vec3(.42, .45, .5) + .18 * direction.y, above);
}

vec3 lamp(vec3 l, vec3 n, vec3 v, vec3 diffuse, vec3 f0, float roughness) {
  vec3 h = normalize(l + v);
  float nl = max(dot(n, l), 0.), nv = max(dot(n, v), 1e-3), nh = max(dot(n, h), 0.);
  float a = max(roughness * roughness, .015), d = a / (nh * nh * (a * a - 1.) + 1.);
  float visible = .5 / mix(2. * nl * nv, nl + nv, a);
  vec3 fresnel = f0 + (1. - f0) * pow(1. - clamp(dot(v, h), 0., 1.), 5.);
  return (diffuse + fresnel * d * d * visible) * nl;
}

// The lights follow the camera, so that no side of a model stays in the dark.
vec3 lit(vec3 base, float metalness, float roughness, float open, vec3 normal, vec3 toEye) {
  vec3 n = toView * normal, v = toView * toEye;
  vec3 diffuse = base * (1. - metalness), f0 = mix(vec3(.04), base, metalness);
  vec3 fresnel = f0 + (1. - f0) * pow(1. - min(abs(dot(n, v)), 1.), 5.) * (1. - roughness) * .6;
  vec3 around = diffuse * room(n, 1.) + fresnel * room(reflect(-v, n), roughness) * 1.3;
  return around * open * .8
    + lamp(KEY, n, v, diffuse, f0, roughness) * vec3(.85, .81, .74)
    + lamp(FILL, n, v, diffuse, f0, roughness) * vec3(.14, .16, .2)
    + lamp(RIM, n, v, diffuse, f0, roughness) * .3;
}

vec3 toLight(vec3 c) {
  return mix(c / 12.92, pow((c + .055) / 1.055, vec3(2.4)), step(.04045, c));
}

vec3 toDisplay(vec3 c) {
  return mix(c * 12.92, 1.055 * pow(max(c, 0.), vec3(1. / 2.4)) - .055, step(.0031308, c));
}

// Bright surfaces keep their shape, rather than clipping to white.
vec3 rolledOff(vec3 c) {
  return min(c, .7) + .3 * (1. - exp(-max(c - .7, 0.) / .3));
}

void main() {
  vec3 toEye = normalize(eye - vWorld), n = shadingNormal(toEye);
  vec4 base = mode == SHADED ? tint * vColor * texture(colorMap, vUv[0]) : tint;
  vec3 surface = texture(surfaceMap, vUv[1]).rgb, glowing = glow * texture(glowMap, vUv[4]).rgb;
  float open = texture(occlusionMap, vUv[3]).r;
  if (base.a < cutoff) discard;

  if (mode == UVS) {
    vec2 cell = floor(vUv[0] * 16.);
    base.rgb = toLight(vec3(.25 + .7 * fract(cell / 16.), .6)) * (.55 + .45 * mod(cell.x + cell.y, 2.));
  } else if (mode == DISTANCE) {
    float at = clamp(vAway / farthest, 0., .9999) * 4.;
    base.rgb = toLight(mix(at < 1. ? vec3(.45, .48, .55) : HEAT[int(at)], HEAT[int(at) + 1], fract(at)));
  }
  vec3 light = mode == INK || unlit > 0. ? base.rgb
    : mode == SHADED ?
      rolledOff(lit(base.rgb, metal * surface.b, rough * surface.g, open, n, toEye) + glowing)
    : lit(base.rgb, 0., .6, 1., n, toEye);
  float alpha = blends > 0. ? clamp(base.a, 0., 1.) : 1.;
  pixel = vec4((mode == NORMALS ? n * .5 + .5 : min(toDisplay(light), 1.)) * alpha, alpha);
}`;
