"""Small random HLSL programs that are well defined, to find where two compilers disagree.

Each is about one topic, reads `I[k]`, which is k, and writes floats to `O` and integers to `U`.
"""

import random

HEAD = """RWStructuredBuffer<float> O : register(u0); RWStructuredBuffer<int> U : register(u1);
StructuredBuffer<float> I : register(t0);"""
BASES = ("float", "int", "uint", "bool")
LITERALS = {
    "float": "0.5 2.25f 3. .75 1e1 2.5e-1f 1.5h 7.0",
    "int": "1 2 3 7 010 0x1F 100 65537",
    "uint": "1u 2U 5u 0xFFu 3000000000u 0x80000001u",
    "bool": "true false",
}
WIDE_LITERALS = "2654435761 (2654435761) (1<<31) 0x9E3779B9 0xFFFFFFFF 2147483648 4294967295"
SIZED = "bool int half float3 double bool2 min16float float2x3 uint64_t"
FLOAT_FUNCTIONS = {
    1: "abs ceil floor frac round trunc saturate sign sin",
    2: "min max step",
    3: "lerp mad",
}


def kind(base, size):
    return base + str(size) * (size > 1)


class Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.above, self.lines, self.variables, self.outputs = [], [], {}, 0
        self.topic = TOPICS[seed % len(TOPICS)]
        self.topic(self)

    def __str__(self):
        body = ["[numthreads(1, 1, 1)] void main() {", *self.lines, "}\n"]
        return "\n".join([HEAD, *self.above, *body])

    def chance(self, share):
        return self.random.random() < share

    def word(self, words):
        return self.pick(words.split())

    def number(self, low, high):
        return self.random.randint(low, high)

    def input(self, base="float"):
        at = f"I[{self.number(1, 9)}]"
        signed = self.pick([at, f"-{at}", f"({at} - 4.25)", f"({at} * 0.75)"])
        return {"float": signed, "int": f"int({signed})", "uint": f"uint({at})"}.get(
            base, f"({at} > 4)"
        )

    def value(self, base, size):
        """A new variable that no compiler can fold."""
        name = f"{base[0]}{size}_{len(self.lines)}"
        parts = ", ".join(self.input(base) for _ in range(size))
        self.lines.append(f"{kind(base, size)} {name} = {kind(base, size)}({parts});")
        self.variables.setdefault((base, size), []).append(name)
        return name

    def variable(self, base, size):
        known = self.variables.get((base, size))
        return self.pick(known) if known and self.chance(0.6) else self.value(base, size)

    def show(self, *scalars, to="O"):
        for scalar in scalars:
            self.lines.append(f"{to}[{self.outputs}] = {scalar};")
            self.outputs += 1

    def show_vector(self, name, size, to="O"):
        self.show(*([f"{name}.{c}" for c in "xyzw"[:size]] if size > 1 else [name]), to=to)

    def swizzle(self, of, size, *, distinct=False):
        letters = self.pick(["xyzw", "rgba"])[:of]
        picked = (
            self.random.sample(letters, size) if distinct else self.random.choices(letters, k=size)
        )
        return "".join(picked)

    def converted(self, base, size, depth):
        """Of any type that converts to this one without leaving its range."""
        other = self.pick(BASES)
        text = self.expression(other, self.pick([1, size, size, self.number(size, 4)]), depth)
        return f"fmod(abs({text}), 1000)" if other == "float" and base in ("int", "uint") else text

    def expression(self, base, size, depth):
        """Of exactly this type."""
        if depth <= 0:
            return self.variable(base, size)
        whole = lambda base=base: self.expression(base, size, depth - 1)  # noqa: E731

        def operand():
            """Of this type, or one that gives way to it."""
            lower = self.pick([base, *BASES[{"float": 0, "uint": 1}.get(base, 3) :]])
            if self.chance(0.3):
                return self.word(LITERALS[lower])
            return self.expression(lower, self.pick([1, size]), depth - 1)

        def either_way(operator, first, second):
            return "({} {} {})".format(
                *self.pick([(first, operator, second), (second, operator, first)])
            )

        forms = [
            lambda: f"(({kind(base, size)}){self.converted(base, size, depth - 1)})",
            lambda: f"{self.expression(base, 4, depth - 1)}.{self.swizzle(4, size)}",
            lambda: (
                f"({self.expression(self.pick(BASES), 1, depth - 1)} ? {whole()} : {operand()})"
            ),
        ]
        if base == "bool":
            other = self.pick(BASES)
            compared = lambda: self.expression(self.pick(BASES), size, depth - 1)  # noqa: E731
            forms += [
                lambda: either_way(self.word("< > <= >= == !="), whole(other), compared())
            ] * 2
            forms += [lambda: f"(!{whole(other)})"]
            if size == 1:
                forms += [lambda: either_way(self.word("&& ||"), whole(other), whole())]
                forms += [lambda: f"{self.word('any all')}({self.expression(other, 3, depth - 1)})"]
            return self.pick(forms)()
        forms += [lambda: either_way(self.word("+ - *"), whole(), operand())] * 3
        forms += [
            lambda: f"({whole()} {self.word('/ %')} {self.word('2 3 7')})",
            lambda: f"(-{whole()})",
        ]
        forms += [lambda: f"{self.word('min max')}({whole()}, {operand()})"]
        if base == "float":
            count = self.number(1, 3)
            name = self.word(FLOAT_FUNCTIONS[count].replace(" sign", ""))
            forms += [
                lambda: f"{name}({', '.join([whole(), *(operand() for _ in range(count - 1))])})"
            ] * 2
        else:
            forms += [
                lambda: either_way(self.word("& | ^"), whole(), operand()),
                lambda: f"(~{whole()})",
            ]
            forms += [
                lambda: (
                    f"({whole()} {self.word('<< >>')} {self.variable(self.word('int uint'), 1)})"
                )
            ]
        if base == "int":
            forms += [lambda: either_way(self.word("+ - *"), whole("bool"), whole("bool"))]
            forms += [
                lambda: f"({self.word('- ~ +')}{whole('bool')})",
                lambda: f"sign({whole('float')})",
            ]
        return self.pick(forms)()


def conversions(p):
    for number in range(3):
        base, size = p.pick(BASES), p.pick([1, 1, 2, 3])
        text = p.converted(base, size, 2) if p.chance(0.5) else p.expression(base, size, 2)
        p.lines.append(f"{kind(base, size)} r{number} = {text};")
        if base != "bool" and p.chance(0.4):
            other = p.expression(
                p.pick(BASES if base != "uint" else BASES[1:]), p.pick([1, size]), 0
            )
            p.lines.append(f"r{number} {p.word('+= -= *=')} {other};")
        p.show_vector(f"r{number}", size, "O" if base == "float" else "U")


def literals(p):
    for _ in range(3):
        base, wide = p.word("int uint uint float"), p.word(WIDE_LITERALS)
        x, small = p.variable(base, 1), p.word(LITERALS["int"])
        shrink = "/ 4096" if base == "float" else p.pick([">> 28", "/ 65536", "% 1000", "> 0"])
        operator = p.word("* + -" if base == "float" else "* + - ^ & |")
        forms = [
            f"({x} {operator} {wide}) {shrink}",
            f"({wide} {operator} {x}) {shrink}",
            f"({x} {operator} {p.word(LITERALS[base])} {operator} {wide}) {shrink}",
            f"{x} * 4096.0 / {wide}",
            f"{x} {p.word('< > ==')} {p.pick([wide, '-1'])}",
            f"{small} / {p.word('2 2.0 2u 2.f')} + {x}",
            f"(-{small} {p.word('/ % >>')} 2) * {x}",
            f"{x} + sizeof({p.word(SIZED)})",
            f"({x} > 2 ? {small} : -{small}) / 2",
            f"{p.word('min max')}({x}, {p.pick([small, '-1', '0.5'])})",
            f"{p.word('abs sign sqrt exp2 rcp')}({small}) / 2",
            f"pow({p.word('2 3')}, {p.variable('uint', 1)}) / 2",
            f"{small}.xx.y + 1.5.xxx.z + '{p.word('a Z 0')}'",
        ]
        p.show(p.pick(forms))


def _shape(p, depth=1):
    """A type, what follows a variable's name, and the path to each of its numbers."""
    base, size, rows = p.word("float float int"), p.number(1, 4), p.number(2, 3)
    form = p.word("vector matrix" + " array struct" * 2 * (depth > 0))
    if form == "vector":
        return kind(base, size), "", [f".{c}" for c in "xyzw"[:size]] if size > 1 else [""]
    if form == "matrix":
        size = max(size, 2)
        return f"float{rows}x{size}", "", [f"[{r}][{c}]" for r in range(rows) for c in range(size)]
    if form == "array":
        name, after, paths = _shape(p, depth - 1)
        return name, f"[2]{after}", [f"[{n}]{path}" for n in range(2) for path in paths]
    members = [_shape(p, depth - 1) for _ in range(rows)]
    name = f"S{len(p.above)}"
    declared = " ".join(f"{t} m{n}{after};" for n, (t, after, _) in enumerate(members))
    p.above.append(f"struct {name} {{ {declared} }};")
    return name, "", [f".m{n}{path}" for n, (*_, paths) in enumerate(members) for path in paths]


def initializers(p):
    name, after, paths = _shape(p, p.number(1, 2))
    p.above.append(
        "static float calls = 0; float2 Next() { calls++; return calls * float2(1, 2); }"
    )
    parts, left = [], len(paths)
    while left:
        size = min(left, p.pick([1, 1, 2, 3, 4]))
        forms = [p.variable(p.word("float float int"), size), f"{p.variable('float', size)} * 2"]
        forms += [f"{kind('float', size)}({', '.join(str(p.number(1, 9)) for _ in range(size))})"]
        forms += {1: [str(p.number(1, 9))], 2: ["Next()"], 4: [f"float2x2({forms[0]})"]}.get(
            size, []
        )
        parts.append(p.pick(forms))
        if len(parts) > 1 and p.chance(0.15):
            parts[-2:] = [f"{{ {', '.join(parts[-2:])} }}"]
        left -= size
    after = after.replace("[2]", "[]", p.chance(0.3))
    form = p.number(0, 9)
    if form == 0:
        p.above.append(f"static {name} v{after.replace('[]', '[2]')};")
    elif form == 1:
        p.lines.append(f"static {name} v{after.replace('[]', '[2]')};")
    elif form == 2:
        numbers = ", ".join(str(p.number(1, 9)) for _ in paths)
        p.above.append(f"static const {name} v{after} = {{ {numbers} }};")
    else:
        p.lines.append(f"{p.pick(['', 'const '])}{name} v{after} = {{ {', '.join(parts)} }};")
    if form < 2:
        p.lines.append(f"v{p.pick(paths)} += {p.input()};")
    p.show(*(f"v{path}" for path in paths[:40]), "calls")


def scopes(p):
    p.above.append("static int i = 50, j; int Count() { static int n; return ++n + j; }")
    p.lines.append("int s = 0;" + p.pick(["", "int i = I[7];"]))

    def statement(depth):
        name, turns = p.word("i i j"), p.number(1, 3)
        inner = lambda: " ".join(statement(depth - 1) for _ in range(p.number(1, 2)))  # noqa: E731
        forms = [lambda: f"s = s * 3 + {name};", lambda: "s += Count();"]
        forms += [lambda: f"s += (s % 2 {p.word('&& ||')} Count() > 1);"]
        forms += [lambda: f"s += s % 2 ? Count() : {name};"]
        if depth:
            loop = f"for (int {name} = 0; {name} < {turns}; {name}++)"
            loop, leave = p.pick(["", "[unroll]", "[loop]"]) + loop, p.word("break break continue")
            forms += [
                lambda: f"{loop} {{ {inner()} }}",
                lambda: f"{loop} {statement(0)}",
                lambda: f"if (I[{turns}] > 1) {loop} {{ {inner()} }}",
                lambda: f"{{ s += {name}; int {name} = {turns}; {inner()} }}",
                lambda: (
                    f"switch(s&3) {{ case 0: s++; case 1: {{ {inner()} }} break; default: s--; }}"
                ),
                lambda: f"do {{ if (s & 1) {leave}; {inner()} }} while (false);",
                lambda: f"{loop} {{ if (s & 1) {leave}; {inner()} }}",
            ] * 2
        return p.pick(forms)()

    for _ in range(3):
        p.lines.append(statement(2))
        p.show("s", to="U")


def swizzles(p):
    v, m = p.value("float", 4), f"float3x3({p.value('float', 3)}, float3(4, 5, 6), float3(7, 8, 9))"
    p.above.append("struct C { float3 rgb; float a; };")
    p.lines.append(f"float3x3 m = {m}; C c = {{ 1, 2, 3, 4 }}; uint k = I[1];")
    for _ in range(3):
        size = p.number(2, 3)
        inner = f"{v}.{p.swizzle(4, size + p.number(0, 1), distinct=True)}"
        two, one = p.swizzle(size, 2, distinct=True), p.swizzle(size, 1)
        cells = p.random.sample([f"{r}{c}" for r in "123" for c in "123"], 2)
        pairs = [
            f"{inner}.{two}",
            f"({inner}).{two}",
            f"c.rgb.{two}",
            f"m[k].{two}",
            f"m[2].zyx.{two}",
        ]
        pairs += ["m._{}_{}".format(*cells), f"{v}.{p.swizzle(4, 2, distinct=True)}"]
        singles = [
            f"{inner}.{one}",
            f"{v}[k]",
            "m[k][k + 1]",
            "m._m12",
        ]
        operator = p.word("= = += *=")
        forms = [
            f"{p.pick(pairs)} {operator} {p.pick([p.variable('float', 2), *pairs])};",
            f"{p.pick(singles)} {operator} {p.pick([p.input(), inner + '[1]', p.pick(singles)])};",
            f"{p.pick(singles)}++;",
        ]
        p.lines.append(p.pick(forms))
    p.show_vector(v, 4)
    p.show(*(f"m._{r}{c}" for r in "123" for c in "123"), "c.rgb.x", "c.rgb.y", "c.rgb.z", "c.a")


def overloads(p):
    name = p.word("Pick Pick fract mix inversesqrt select2 saturate max dot lerp sqr mod")
    count = {"max": 2, "dot": 2, "mod": 2, "mix": 3, "lerp": 3}.get(name, 1)
    kinds = [kind(base, size) for base in BASES for size in (1, 1, 2, 3)]
    for number, chosen in enumerate(dict.fromkeys(p.random.sample(kinds, p.number(1, 3)))):
        parameters = ", ".join(f"{chosen} p{n}" for n in range(count))
        p.above.append(f"float {name}({parameters}) {{ return {100 * (number + 1)} + p0.x; }}")
    for _ in range(2):
        base, size = p.pick(BASES), p.pick([1, 1, 2, 3])
        given = (
            p.word(LITERALS[base]) if p.chance(0.2) else p.variable(base, size)
            for _ in range(count)
        )
        p.show(
            f"{name}({', '.join(given)}).x".replace("3000000000u", "3u").replace(
                "0x80000001u", "4u"
            )
        )


def intrinsics(p):
    f, i, u = (lambda size=1, base=base: p.variable(base, size) for base in BASES[:3])
    m = lambda: f"float2x2({f(4)})"  # noqa: E731
    whole = lambda: p.pick([i, u])()  # noqa: E731
    forms = [
        lambda: f"{p.word(FLOAT_FUNCTIONS[1])}({p.pick([f, i])()})",
        lambda: f"{p.word('fmod atan2 ldexp step distance')}({f()}, {p.pick([f(), '3', '-2'])})",
        lambda: f"{f()} % {p.word('3 -2 1.5')}",
        lambda: f"{i()} {p.word('% /')} {p.word('3 -2 3u')}",
        lambda: f"{p.word('lerp smoothstep mad')}(-9, {p.word('10 12.5')}, {p.pick([f, i])()})",
        lambda: f"clamp({p.pick([f, i, u])()}, {p.word('0 1 0.5')}, {p.word('3 4.5')})",
        lambda: f"int({p.word('countbits firstbithigh firstbitlow reversebits')}({whole()}))",
        lambda: f"{p.word('dot distance')}({p.pick([f, i])(3)}, {p.pick([f(3), f(), '1', f(4)])})",
        lambda: f"{p.word('cross reflect')}({f(3)}, {f(3)}).y",
        lambda: f"{p.word('length normalize')}({p.pick([f(), f(2), i(2) + ' * 2 + 1'])}).x",
        lambda: f"mul({p.pick([m(), f(2), f()])}, {m()})[1].x",
        lambda: f"mul({p.pick([m(), f(2), i(2)])}, {f(2)}).x",
        lambda: f"({m()} {p.word('* + -')} {p.pick([m(), f()])})._12",
        lambda: f"{p.word('determinant any all')}({m()})",
        lambda: f"transpose(float2x3({f(3)}, {f(3)}))._21",
        lambda: f"((float2x2){f()})._{p.word('11 12')} + ((float4){m()}).y",
        lambda: f"f16tof32(f32tof16({f()}))",
        lambda: f"lit({f()}, {f()}, 2).y",  # DXC's SPIR-V has z as a product, unlike its DXIL.
        lambda: f"dst({f(4)}, {f(4)}).{p.word('x y z w')}",
        lambda: f"D3DCOLORtoUBYTE4(frac({f(4)})).x",
        lambda: f"faceforward({f(2)}, {f(2)}, {f(2)}).x",
        lambda: f"asuint({p.pick([f(), i(), '1', '1.0'])}) >> 20",
        lambda: f"{p.word('degrees radians exp2 tanh')}({p.pick([f, i])()})",
        lambda: f"{p.word('rsqrt log10 log2 rcp sqrt')}({u()})",
        lambda: f"abs({p.pick([u(), i(), u() + ' - 5'])})",
        lambda: f"select({f(2)}, {f(2)}, {i()}).y",
    ]
    for _ in range(3):
        p.show(p.pick(forms)())


def preprocessor(p):
    def condition(depth):
        if not depth:
            return p.word(
                f"0 1 2 7 1u true false A B UNSET defined(A) F(1,2) 'a' 010 {WIDE_LITERALS}"
            )
        a, b = condition(depth - 1), condition(p.number(0, depth - 1))
        operator = p.word("+ - * < > <= >= == != & | ^ && ||")
        forms = [f"({a} {operator} {b})"] * 3 + [f"{a} {operator} {b}", f"({p.word('! - ~')} {a})"]
        return p.pick(
            [*forms, f"({a} ? {b} : -1)", f"({a} {p.word('<< >> / %')} {p.word('1 3 31')})"]
        )

    p.above += [f"#define A {p.word('true 0 -1 3u')}", f"#define B (A + {p.number(0, 2)})"]
    p.above += ["#define F(a, b) a - b", "#define CAT(a, b) a##b", "#define X(a, b) CAT(a, b)"]
    p.above += ["#define ALL(f, ...) f(__VA_ARGS__)", "#define N 4", "#define N2 9"]
    known = (
        "__HLSL_VERSION __SHADER_TARGET_MAJOR __SHADER_TARGET_STAGE __LINE__ __COUNTER__ __spirv__"
    )
    for _ in range(3):
        p.lines += [f"#if {condition(2)}", f"O[{p.outputs}] = 1;", f"#elif {condition(1)}"]
        p.lines += [f"O[{p.outputs}] = 2;", "#endif"]
        p.outputs += 1
        uses = ["CAT(N, 2)", "X(N, 2)", "ALL(F, 5, N) * 2", "ALL(max, 1, X(1, N))", "CAT(, N)"]
        p.show(p.pick([*uses, "F(F(1,\n2), 3)", "X(1., 5)", *known.split()]))


def layouts(p):
    members, paths = [], []
    for number in range(p.number(2, 4)):
        name, after, inner = _shape(p, p.number(0, 1))
        packing = p.pick(["", "row_major ", "column_major "]) * ("x" in name)
        name = p.pick([name, name, name.replace("float", p.word("half min16float"))])
        members.append(f"{packing}{name} m{number}{after};")
        paths += [f"m{number}{path}" for path in inner]
    if p.chance(0.2):
        p.above.insert(p.number(0, len(p.above)), "#pragma pack_matrix(row_major)")
    body = " ".join(members)
    declared, prefix = p.pick(
        [
            (f"cbuffer B : register(b0) {{ {body} }};", ""),
            (body, ""),
            (f"struct T {{ {body} }}; ConstantBuffer<T> b : register(b0);", "b."),
            (f"struct T {{ {body} }}; StructuredBuffer<T> b : register(t1);", "b[1]."),
            (f"struct T {{ {body} }}; ByteAddressBuffer b : register(t1);", "b.Load<T>(4)."),
        ]
    )
    p.above.append(declared)
    p.show(*(prefix + path for path in p.random.sample(paths, min(len(paths), 8))))


TOPICS = (
    conversions,
    literals,
    initializers,
    scopes,
    swizzles,
    overloads,
    intrinsics,
    preprocessor,
    layouts,
    conversions,
)
