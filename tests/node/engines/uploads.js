// Counts the bytes that each WebGL texture is given, from the calls themselves.
const BYTES_PER_TEXEL = {
  0x1907: 4, 0x1908: 4, 0x8051: 4, 0x8058: 4, 0x8c41: 4, 0x8c43: 4, // RGB and RGBA: GPUs have no RGB
  0x8e8c: 1, 0x8e8d: 1, 0x93b0: 1, 0x93d0: 1, 0x9278: 1, 0x9279: 1, // BC7, ASTC 4x4, ETC2 with alpha
  0x9274: 0.5, 0x9275: 0.5, 0x8d64: 0.5, 0x83f0: 0.5, 0x83f1: 0.5, // ETC without, and BC1
};
const textures = new WeakMap();
const calls = WebGL2RenderingContext.prototype;

function after(name, note) {
  const call = calls[name];
  calls[name] = function (target, ...rest) {
    call.call(this, target, ...rest);
    const bound = target === this.TEXTURE_2D && this.getParameter(this.TEXTURE_BINDING_2D);
    if (bound) note(textures.get(bound) ?? textures.set(bound, { levels: 0 }).get(bound), ...rest);
  };
}

function define(texture, level, format, width, height) {
  if (level === 0) Object.assign(texture, { format, width, height });
  texture.levels = Math.max(texture.levels, level + 1);
}

after("texStorage2D", (texture, levels, format, width, height) =>
  Object.assign(texture, { levels, format, width, height, isFixed: true }));
after("compressedTexImage2D", define);
after("texImage2D", (texture, level, format, ...rest) =>
  rest.length === 3
    ? define(texture, level, format, rest[2].width, rest[2].height)
    : define(texture, level, format, ...rest));
after("generateMipmap", (texture) => {
  if (!texture.isFixed) texture.levels = 32 - Math.clz32(Math.max(texture.width, texture.height));
});

export function uploadedBytes(handles) {
  let total = 0;
  for (const handle of new Set(handles)) {
    const { levels, format, width, height } = textures.get(handle) ?? { levels: 0 };
    for (let level = 0; level < levels; level++)
      total += Math.max(width >> level, 1) * Math.max(height >> level, 1) * BYTES_PER_TEXEL[format];
  }
  return total;
}
