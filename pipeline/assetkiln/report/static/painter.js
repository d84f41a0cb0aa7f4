// Draws a posed model with WebGL 2. Each pane has a painter of its own.
"use strict";

const PLAIN_MATERIAL = {
  color: [0.7, 0.7, 0.7, 1],
  metal: 0,
  rough: 0.7,
  glow: [0, 0, 0],
  maps: {},
};
const CLAY = [0.55, 0.53, 0.5, 1];
const CHUNK_COLORS = [
  [0.72, 0.2, 0.06],
  [0.05, 0.38, 0.42],
  [0.66, 0.42, 0.04],
  [0.27, 0.18, 0.68],
  [0.17, 0.42, 0.08],
  [0.66, 0.13, 0.27],
  [0.1, 0.27, 0.7],
  [0.07, 0.5, 0.24],
];
const UNMOVED = [1, 0, 0, 0, 1, 0, 0, 0, 1];

class Painter {
  constructor(canvas) {
    // Keeping the picture lets a reader save it.
    const gl = (this.gl = canvas.getContext("webgl2", { preserveDrawingBuffer: true }));
    if (!gl) throw new Error("This browser has no WebGL 2, so there is only a still picture.");
    this.program = gl.createProgram();
    for (const [type, text] of [
      [gl.VERTEX_SHADER, VERTEX_SHADER],
      [gl.FRAGMENT_SHADER, FRAGMENT_SHADER],
    ]) {
      const shader = gl.createShader(type);
      gl.shaderSource(shader, text);
      gl.compileShader(shader);
      gl.attachShader(this.program, shader);
    }
    gl.linkProgram(this.program);
    if (!gl.getProgramParameter(this.program, gl.LINK_STATUS)) {
      const logs = gl.getAttachedShaders(this.program).map((shader) => gl.getShaderInfoLog(shader));
      throw new Error(`This browser refuses the viewer's shaders. ${logs.join(" ")}`);
    }
    gl.useProgram(this.program);
    Object.assign(this, {
      uniforms: {},
      buffers: new WeakMap(),
      textures: new WeakMap(),
      passing: [],
    });
    this.places = gl.createBuffer();
    this.white = new ImageData(new Uint8ClampedArray(4).fill(255), 1);
    MAPS.forEach((name, unit) => gl.uniform1i(this.uniform(`${name}Map`), unit));
    gl.enable(gl.DEPTH_TEST);
    gl.depthFunc(gl.LEQUAL);
    gl.enable(gl.BLEND);
    gl.blendFunc(gl.ONE, gl.ONE_MINUS_SRC_ALPHA);
    gl.polygonOffset(1, 1);
  }

  uniform(name) {
    return (this.uniforms[name] ??= this.gl.getUniformLocation(this.program, name));
  }

  set(values) {
    for (const [name, value] of Object.entries(values)) {
      const size = value.length ?? 1;
      if (size > 4)
        this.gl[`uniformMatrix${size === 16 ? 4 : 3}fv`](this.uniform(name), false, [...value]);
      else this.gl[`uniform${size}fv`](this.uniform(name), size > 1 ? value : [+value]);
    }
  }

  // `side` has the model, its images and its draws. `shapes` are draws to outline over it.
  paint({ model, images, draws }, shapes, view, camera, farthest) {
    const { gl } = this;
    fitCanvas(gl.canvas);
    gl.viewport(0, 0, gl.canvas.width, gl.canvas.height);
    gl.depthMask(true);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    const { eye, toView, toScreen } = camera.matrices(gl.canvas.width / gl.canvas.height);
    this.set({ eye, toView, toScreen, farthest, pointSize: 3 * devicePixelRatio });

    const materialOf = (draw) => model.materials[draw.part.material] ?? PLAIN_MATERIAL;
    const depthOf = (draw) => {
      if (view !== "shaded" || !materialOf(draw).blends) return Number.MAX_VALUE;
      return Math.hypot(
        ...(draw.middle ??= boundsOf([draw]).middle).map((part, k) => part - eye[k]),
      );
    };
    const sorted = draws.map((draw) => [depthOf(draw), draw]).sort((a, b) => b[0] - a[0]);
    gl[view === "wireframe" ? "enable" : "disable"](gl.POLYGON_OFFSET_FILL);
    for (const [, draw] of sorted)
      this.draw(draw, materialInView(materialOf(draw), view, draw.part), images);

    const ink = (color) => ({ ...PLAIN_MATERIAL, mode: "ink", color, blends: true });
    for (const draw of view === "wireframe" ? draws : [])
      this.draw(edgesOf(draw), ink([0.01, 0.01, 0.02, 0.6]));
    for (const draw of shapes) {
      this.draw(draw, ink([0.02, 0.7, 0.3, 0.16]));
      this.draw(edgesOf(draw), ink([0, 0.45, 0.15, 0.9]));
    }
    for (const values of this.passing.splice(0)) {
      gl.deleteBuffer(this.buffers.get(values));
      this.buffers.delete(values);
    }
  }

  draw({ part, attributes, mirrored, places }, material, images = {}) {
    const { gl } = this;
    const { color, metal, rough, glow, maps } = material;
    gl.uniform1i(this.uniform("mode"), MODES.indexOf(material.mode ?? "shaded"));
    this.set({
      tint: color,
      metal,
      rough,
      glow,
      bump: images[maps.normal?.image] ? material.bump : 0,
      green: maps.normal?.greenDown ? -1 : 1,
      cutoff: material.cutoff ?? -1,
      blends: !!material.blends,
      unlit: !!material.unlit || (part.corners < 3 && !attributes.NORMAL),
      isSurface: part.corners === 3,
      toTexture: MAPS.flatMap((name) => maps[name]?.transform ?? UNMOVED),
    });
    gl.depthMask(!material.blends);
    gl[material.bothSides ? "disable" : "enable"](gl.CULL_FACE);
    gl.frontFace(mirrored ? gl.CW : gl.CCW);

    for (const name of ["POSITION", "NORMAL", "TANGENT", "COLOR_0", "DISTANCE"]) {
      this.feed(INPUTS[name], attributes[name], +(name === "COLOR_0"));
    }
    MAPS.forEach((name, unit) => {
      this.feed(INPUTS.uvs + unit, attributes[`TEXCOORD_${maps[name]?.uv ?? 0}`], 0);
      this.bindTexture(unit, images[maps[name]?.image] ?? this.white, maps[name] ?? {});
    });
    const matrices = new Float32Array(16 * places.length);
    places.forEach((place, at) => matrices.set(place, 16 * at));
    gl.bindBuffer(gl.ARRAY_BUFFER, this.places);
    gl.bufferData(gl.ARRAY_BUFFER, matrices, gl.STREAM_DRAW);
    for (let column = 0; column < 4; column++) {
      gl.enableVertexAttribArray(INPUTS.place + column);
      gl.vertexAttribPointer(INPUTS.place + column, 4, gl.FLOAT, false, 64, 16 * column);
      gl.vertexAttribDivisor(INPUTS.place + column, 1);
    }
    this.bind(gl.ELEMENT_ARRAY_BUFFER, part.indices);
    const topology = [gl.POINTS, gl.LINES, gl.TRIANGLES][part.corners - 1];
    gl.drawElementsInstanced(topology, part.indices.length, gl.UNSIGNED_INT, 0, places.length);
  }

  feed(location, values, otherwise) {
    const { gl } = this;
    if (!values) {
      gl.disableVertexAttribArray(location);
      return gl.vertexAttrib4f(location, otherwise, otherwise, otherwise, otherwise);
    }
    this.bind(gl.ARRAY_BUFFER, values);
    gl.enableVertexAttribArray(location);
    gl.vertexAttribPointer(location, values.columns, gl.FLOAT, false, 0, 0);
  }

  // An array is uploaded once, unless it is `passing`, as those of one pose are.
  bind(target, values) {
    const { gl, buffers } = this;
    const isNew = !buffers.has(values);
    if (isNew) buffers.set(values, gl.createBuffer());
    gl.bindBuffer(target, buffers.get(values));
    if (isNew) gl.bufferData(target, values, gl.STATIC_DRAW);
    if (isNew && values.passing) this.passing.push(values);
  }

  bindTexture(unit, image, { wrap = [10497, 10497], nearest = false, srgb = false }) {
    const { gl } = this;
    const made = this.textures.get(image) ?? this.textures.set(image, {}).get(image);
    const key = [wrap, nearest, srgb].join();
    gl.activeTexture(gl.TEXTURE0 + unit);
    if (made[key]) return gl.bindTexture(gl.TEXTURE_2D, made[key]);
    gl.bindTexture(gl.TEXTURE_2D, (made[key] = gl.createTexture()));
    gl.texImage2D(
      gl.TEXTURE_2D,
      0,
      srgb ? gl.SRGB8_ALPHA8 : gl.RGBA8,
      gl.RGBA,
      gl.UNSIGNED_BYTE,
      image,
    );
    gl.generateMipmap(gl.TEXTURE_2D);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR_MIPMAP_LINEAR);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MAG_FILTER, nearest ? gl.NEAREST : gl.LINEAR);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_S, wrap[0]);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_T, wrap[1]);
  }
}

// Only the shaded view has the whole material. The others keep its sides, and the UVs its set.
function materialInView(material, view, part) {
  if (view === "shaded") return material;
  const color = view === "chunks" ? [...CHUNK_COLORS[part.number % CHUNK_COLORS.length], 1] : CLAY;
  const maps = view === "uvs" ? { color: { ...material.maps.color, image: null } } : {};
  const mode = MODES.includes(view) ? view : "plain";
  return { ...PLAIN_MATERIAL, bothSides: material.bothSides, mode, color, maps };
}

function edgesOf(draw) {
  const { part } = draw;
  if (part.corners < 3) return draw;
  const end = (_, at) => part.indices[3 * Math.floor(at / 6) + ((((at % 6) + 1) >> 1) % 3)];
  part.edges ??= { corners: 2, indices: new Uint32Array(2 * part.indices.length).map(end) };
  return { ...draw, part: part.edges };
}
