import pytest

from evolve.syntax.structure import analyse, distance, entry_points

PYTHON = """\
import math

LIMIT = 50

def swap(xs, i):
    xs[i], xs[i + 1] = xs[i + 1], xs[i]

def solve(items):
    out = list(items)
    for sweep in range(LIMIT):
        for at in range(len(out) - 1):
            if out[at] > out[at + 1] + 0.5:
                swap(out, at)
    return out
"""
C = """\
#include <stdlib.h>
int solve(int *items, int count) {
    int best = 0;
    for (int at = 0; at < count; at++) {
        if (abs(items[at]) > best + 50) best = abs(items[at]);
    }
    return best;
}
"""
RUST = """\
pub fn solve(items: &[i64]) -> i64 {
    let mut best = 0;
    for at in 0..items.len() {
        if items[at].abs() > best + 50 { best = items[at].abs(); }
    }
    return best;
}
"""
JAVASCRIPT = """\
function solve(items) {
    let best = 0
    for (let at = 0; at < items.length; at++) {
        if (Math.abs(items[at]) > best + 50) best = Math.abs(items[at])
    }
    return best
}
"""
TEXT = "Read the question, work through it in at most 50 steps, and check the answer twice.\n"
BASES = {"a.py": PYTHON, "a.c": C, "a.rs": RUST, "a.js": JAVASCRIPT, "a.txt": TEXT}


def novelty(path, before, after):
    entries = entry_points([{path: before}])
    return 4 * distance(*(analyse({path: text}, entries).signature for text in (before, after)))


def digest(path, text):
    return analyse({path: text}).digest


@pytest.mark.parametrize("path", ["a.py", "a.c", "a.rs", "a.js"])
def test_renaming_is_not_novel(path):
    text = BASES[path]
    for old, new in {
        "items": "v",
        "best": "top",
        "out": "id",
        "swap": "flip",
        "[at": "[ at",
    }.items():
        text = text.replace(old, new)
    assert text != BASES[path]
    assert novelty(path, BASES[path], text) == 0


@pytest.mark.parametrize("path", BASES)
@pytest.mark.parametrize("constant", ["64", "12.5", "-3"])
def test_a_nudged_constant_is_not_novel_but_is_another_program(path, constant):
    text = BASES[path].replace("50", constant)
    assert novelty(path, BASES[path], text) == 0
    assert digest(path, text) != digest(path, BASES[path])


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("a.py", "    out =", '    """Sorts."""\n\n    # A new idea!\n    out ='),
        ("a.py", "list(items)", "list(\n  items,\n)"),
        ("a.py", "\n", "\r\n"),
        ("a.c", "    int best", "    /* A new\n idea! */ int   best"),
        ("a.c", "at < count; at++) {", "at<count;at++)  // all\n{"),
        ("a.rs", "pub fn", "/// A new idea!\npub fn"),
        ("a.js", "best = 0\n", "best=0 // A new idea!\n\n"),
    ],
)
def test_comments_and_layout_make_a_duplicate(path, old, new):
    text = BASES[path].replace(old, new)
    assert text != BASES[path]
    assert analyse({path: text}) == analyse({path: BASES[path]})


@pytest.mark.parametrize(
    ("path", "old", "dead"),
    [
        ("a.py", "def solve", "def f(n):\n    return g(n) % 2\ndef g(n):\n    return f(n >> 1)\n"),
        ("a.py", "    return out", "    a = max(out)\n    b = a ** a\n    xs = {b: a}\n"),
        ("a.py", "    return out", "    if 1 > 2:\n        out.reverse()\n"),
        ("a.py", "    return out", "    t = 0\n    for x in out:\n        t += x * x\n"),
        ("a.py", "    return out", "    log = []\n    for x in out:\n        log.append(-x)\n"),
        ("a.py", "    return out", "    return out\n    out.clear()\n"),
        ("a.c", "int solve", "static int f(int n) { return n ? n * f(n - 1) : 1; }\n"),
        ("a.c", "    return", "    int a = best << 2;\n    long b = a ^ rand();\n"),
        ("a.c", "    return", "    if (0) { qsort(items, count, 4, 0); }\n"),
        ("a.c", "    return", "    return best;\n    free(items);\n"),
        ("a.rs", "pub fn", "fn f(n: u8) -> u8 { n.rotate_left(3) | n }\n"),
        ("a.rs", "    return", "    let _spare: i64 = items.iter().sum();\n"),
        ("a.js", "function", "const f = (n) => { return n.toString().split('') }\n"),
        ("a.js", "    return", "    const spare = items.map(x => x * x)\n"),
    ],
)
def test_dead_code_is_not_novel(path, old, dead):
    assert novelty(path, BASES[path], BASES[path].replace(old, dead + old)) == 0


@pytest.mark.parametrize(
    ("path", "other"),
    [
        (
            "a.py",
            "def solve(items):\n    if len(items) < 2:\n        return items\n"
            "    pivot, *rest = items\n    low = [x for x in rest if x < pivot]\n"
            "    return solve(low) + [pivot] + solve([x for x in rest if x >= pivot])\n",
        ),
        (
            "a.c",
            "int solve(int *items, int count) {\n if (count == 1) return *items;\n"
            " int half = count / 2;\n"
            " return fmax(solve(items, half), solve(items + half, count - half));\n}\n",
        ),
        (
            "a.rs",
            "pub fn solve(items: &[i64]) -> i64 {\n let mut v = items.to_vec();\n"
            " v.sort_by_key(|x| x.abs());\n v.pop().unwrap_or(0)\n}\n",
        ),
        ("a.js", "function solve(items) {\n return items.sort((a, b) => b * b - a * a)[0]\n}\n"),
        ("a.txt", "You are three experts who debate. Vote, then give only what a majority says.\n"),
    ],
)
def test_a_different_method_is_novel(path, other):
    assert novelty(path, BASES[path], other) > 2.8


def test_a_small_change_lies_in_between():
    assert 0 < novelty("a.py", PYTHON, PYTHON.replace("list(items)", "list(set(items))")) < 1.5
    assert 0 < novelty("a.txt", TEXT, TEXT.replace("twice", "again")) < 1.5
    assert (
        0 < novelty("a.txt", "请一步一步地思考然后检查答案", "请一步一步地思考然后检查结果") < 1.5
    )


def test_naming_reordering_and_weighting_terms_is_not_novel():
    before = "def f(a, b, c):\n    return math.exp(a / b) + c\n"
    after = "def f(a, b, c):\n    ratio = a / (b + 1e-9)\n    return 0.5 * c + np.exp(ratio)\n"
    assert novelty("a.py", before, after) == 0
    assert novelty("a.py", before, before.replace("a / b", "b / a")) > 0.5


@pytest.mark.parametrize(("path", "mark"), [("a.py", "#"), ("a.c", "//")])
def test_frozen_code_does_not_dilute_a_change(path, mark):
    bodies = {
        "a.py": "def f(a, b):\n    return {}\n",
        "a.c": "int f(int a, int b) {{return {};}}\n",
    }
    frame = f"{BASES[path]}{mark} EVOLVE-BLOCK-START\n@{mark} EVOLVE-BLOCK-END\n"
    before, after = (frame.replace("@", bodies[path].format(e)) for e in ("-a", "pow(b, a) / b"))
    assert novelty(path, before, after) > 2


@pytest.mark.parametrize("path", ["a.c", "a.rs", "a.js"])
def test_code_in_use_is_never_taken_for_dead(path):
    text = BASES[path]
    changed = [text.replace("return best", "return best * best"), text.replace("+ 50", "% 50")]
    assert all(novelty(path, text, each) > 0 for each in changed)


def test_a_helper_that_another_file_calls_is_alive():
    main = "import lib\ndef solve(x):\n    return lib.helper(x)\n"
    programs = [
        {"main.py": main, "lib.py": f"def helper(x):\n    return {body}\n"}
        for body in ("sorted(x)", "[y * y for y in x if y]")
    ]
    assert distance(*(analyse(files, {"solve"}).signature for files in programs)) > 0.3


@pytest.mark.parametrize(
    ("path", "first", "second"),
    [
        ("a.py", "x = {**a}", "x = {None: a}"),
        ("a.py", "def f(*, a): pass", "def f(*, a=None): pass"),
        ("a.py", "raise E", "raise E from None"),
        ("a.py", "x = 1", "x = 1.0"),
        ("a.py", "x = 1", "x = True"),
        ("a.py", "x = 'a'", "x = a"),
        ("a.py", "x = 'a # b'", "x = 'a # c'"),
        ("a.py", "x = ['a', 'b']", "x = ['a']"),
        ("a.py", "if a:\n  b()\nc()", "if a:\n  b()\n  c()"),
        ("a.py", "'one'\nprint(__doc__)", "'two'\nprint(__doc__)"),
        ("a.py", "x = '''\ndef a(): 1\n'''", "x = '''\ndef a():  1\n'''"),
        ("a.py", "x = (", "x = ["),
        ("a.c", "int x = a - -b;", "int x = a--b;"),
        ("a.c", "int x = a++ + b;", "int x = a + ++b;"),
        ("a.c", "#define F(x) x\n", "#define F (x) x\n"),
        ("a.c", "#define A 1\nint b;\n", "#define A 1 int b;\n"),
        ("a.c", "#define A 1 // c\nint b;\n", "#define A 1 int b;\n"),
        ("a.c", "#if 0 || 1\nint a;\n#endif\n", "#if 0 || 1\nint b;\n#endif\n"),
        ("a.c", "#pragma omp parallel\nint a;", "int a;"),
        ("a.c", 'char *s = "a  b // c";', 'char *s = "a b // c";'),
        ("a.c", "unsigned/**/x;", "unsignedx;"),
        ("a.rs", "let x = a & &b;", "let x = a && b;"),
        ("a.rs", "#[inline]\nfn f() {}", "fn f() {}"),
        ("a.rs", "fn f() { g() }", "fn f() { g(); }"),
        ("a.js", "function f() { return\n1 }", "function f() { return 1 }"),
        ("a.js", "function f() { return /*\n*/ 1 }", "function f() { return 1 }"),
        ("a.js", "x = `a\n\nb`", "x = `a\nb`"),
        ("a.js", "a\n++\nb", "a++\nb"),
        ("a.go", "//go:noinline\nfunc f() {}", "func f() {}"),
        ("a.f90", "!$omp parallel\nx = 1", "x = 1"),
        ("a.sh", "cat <<E\na\n\nb\nE", "cat <<E\na\nb\nE"),
        ("a.yaml", "a:\n  b: 1\n  c: 2", "a:\n  b: 1\nc: 2"),
        ("a.md", "a  \nb", "a\nb"),
        ("a.txt", "# Be brief", "# Be thorough"),
    ],
)
def test_programs_that_differ_in_meaning_are_never_duplicates(path, first, second):
    assert digest(path, first) != digest(path, second)


@pytest.mark.parametrize("path", [*BASES, "a.go", "a.sh", "Makefile"])
@pytest.mark.parametrize(
    "text",
    ["", "\0\ud800", "}}} ((", "{" * 1500, "x = " + "a+" * 900 + "a", "x = 0x" + "f" * 4000, "-1"],
    ids=range(7),
)
def test_any_text_has_a_signature(path, text):
    assert len(analyse({path: text}).signature) == 256


def test_every_kind_of_python_statement_is_read():
    text = (
        "from a import b as c\n@d\nclass K(B):\n    n: int\n    async def m(self, *v, k=1, **o):\n"
        "        global g\n        g = f'{v!r:>{k}}'\n        async with a as (p, q):\n"
        "            async for x in p: yield await x\n        try: del o[k]\n"
        "        except* E as e: raise\n        finally: assert (y := k)\n"
        "        match v:\n            case [1, *r] if r: return {z: 1 for z in r}\n"
    )
    assert novelty("a.py", text, text.replace("{z: 1 for z in r}", "sum(r) / len(r)")) > 0


def test_a_string_that_looks_like_definitions_can_come_after_many_real_ones():
    functions = "".join(f"def f{n}(x):\n    return x * x + {n}\n" for n in range(70))
    spread = functions + 'TEXT = """\ndef inside(): pass\n"""\n' + functions
    escaped = functions + 'TEXT = "\\ndef inside(): pass\\n"\n' + functions
    assert len({analyse({"p.py": text}).digest for text in (spread, escaped, spread)}) == 1


@pytest.mark.parametrize("name", ["exchange", "_swap2", "échange", "交换"])
def test_a_function_is_the_programs_own_in_any_script(name):
    assert novelty("a.py", PYTHON, PYTHON.replace("swap", name)) == 0


def test_a_tuned_number_keeps_the_signature_unless_it_cuts_code_off():
    text = "def solve(x):\n    if 2 > {}:\n        return abs(x) ** x\n    return sorted(x)\n"
    first, tuned, cut = (analyse({"a.py": text.format(n)}) for n in (0, 1, 3))
    assert first.digest != tuned.digest
    assert (first.signature, first.hashes) == (tuned.signature, tuned.hashes)
    assert first.signature != cut.signature
