"""Makes loops and pointer arithmetic from a seed, in the C that is also C++.

Every case is correct code: it holds its objects in locals, and no pointer in its source leaves its
object. It reads them between collections, through indices that tempt a compiler to rebase them.
"""

import random

# An element's type, and how to read a number from it.
ELEMENTS = (("unsigned char", ""), ("short", ""), ("int", ""), ("long", ""), ("double", ""),
            ("struct triple", ".middle"))

PRELUDE = """\
#include <wisp.h>

#include "cases.h"

#ifdef HIDDEN_USE_KEEP
#define KEEP(object) WISP_KEEP(object)
#else
#define KEEP(object) (void)0
#endif

struct triple { long left, middle, right; };

static inline void *resolve(wisp_thread *t, uint64_t bits)
{
    wisp_weak weak = {bits};
    return wisp_weak_get(t, weak);
}
"""

# Each runs BODY with `seq` in [first, end). INDEX is the type of all three.
LOOPS = {
    "up": "for (INDEX seq = first; seq < end; seq++) { BODY }",
    "until": "for (INDEX seq = first; seq != end; seq++) { BODY }",
    "down": "for (INDEX seq = end - 1; seq >= first; seq--) { BODY }",
    "stride": "for (INDEX seq = first; seq < end; seq += 3) { BODY }",
    "unknown stride": "for (INDEX seq = first, by = (INDEX)hidden_opaque(2); seq < end; seq += by) { BODY }",
    "from zero": "for (INDEX i = 0; i < count; i++) { INDEX seq = first + i; BODY }",
    "unknown end": "for (INDEX seq = first; hidden_opaque(seq < end); seq++) { BODY }",
    "scattered": "for (INDEX i = 0; i < count; i++) { INDEX seq = (INDEX)hidden_opaque((long)(first + i)); BODY }",
    "nested": "for (INDEX row = first; row + 2 < end; row += 3)\n"
              "        for (INDEX seq = row; seq < row + 3; seq++) { BODY }",
    "triangle": "for (INDEX row = end - 4; row < end; row++)\n"
                "        for (INDEX seq = row; seq < end; seq++) { BODY }",
    "straight": "{ INDEX seq = (INDEX)hidden_opaque((long)first); BODY }\n"
                "    { INDEX seq = (INDEX)hidden_opaque((long)first + 5); BODY }\n"
                "    { INDEX seq = end - 1; BODY }",
}

# An index for each `seq`, and the length that holds them all. The runner's `first` is a million.
INDICES = (
    ("seq - first", "count"),
    ("seq - first", "count"),
    ("end - 1 - seq", "count"),
    ("seq - 1000000", "count"),
    ("(seq - first) * 2 + 1", "count * 2"),
    ("seq * 4 - first * 4", "count * 4"),
    ("(seq - first) / 2", "count"),
    ("(seq - first) * count + 2", "count * count"),
    ("seq + shift", "count"),
    ("seq - first + 300", "count + 300"),
)

# The first cases of every seed: one for each pass that is known to hide a pointer.
KNOWN = (
    # gcc's induction variables keep values - from.
    """    long *values = (long *)hidden_fetch(16 + (size_t)items * sizeof(long));
    for (long seq = from; seq < from + items; seq++) { hidden_deliver(seq); hidden_deliver(values[seq - from]); }
    KEEP(values);
""",
    # gcc's temporary expression replacement keeps bytes + shift.
    """    long shift = hidden_opaque(-from);
    unsigned char *bytes = (unsigned char *)hidden_fetch(16 + (size_t)items);
    for (long seq = from; seq < from + items; seq++) { hidden_deliver(seq); hidden_deliver(bytes[seq + shift]); }
    KEEP(bytes);
""",
    # clang's strength reduction shares one counter between two objects.
    """    int first = (int)from, end = first + (int)items, shift = (int)hidden_opaque(-from);
    long *a = (long *)hidden_fetch(16 + (size_t)items * sizeof(long));
    double *b = (double *)resolve(t, hidden_fetch_weak(16 + (size_t)items * sizeof(double)));
    for (int seq = end - 1; seq >= first; seq--) hidden_deliver(a[seq + shift] ^ (long)b[seq - first]);
    KEEP(a); KEEP(b);
""",
)


def make_object(rng: random.Random, name: str, index_type: str) -> tuple[str, str]:
    """The declarations of one object, and an element of it for `seq`."""
    element, member = rng.choice(ELEMENTS)
    index, length = rng.choice(INDICES)
    size = f"16 + (size_t)({length}) * sizeof({element})"
    fetch = rng.choice((f"hidden_fetch({size})", f"resolve(t, hidden_fetch_weak({size}))"))
    match rng.choice(("array", "member", "end", "bytes")):
        case "array":
            return f"{element} *{name} = ({element} *){fetch};", f"{name}[{index}]{member}"
        case "member":
            return (f"struct {name}s {{ long header[2]; {element} values[]; }} *{name} = (struct {name}s *){fetch};",
                    f"{name}->values[{index}]{member}")
        case "end":
            return (f"{element} *{name} = ({element} *)((char *){fetch} + 16) + {length};",
                    f"{name}[(long)({index}) - (long)({length})]{member}")
        case _:
            return (f"char *{name} = (char *){fetch};",
                    f"(*({element} *)({name} + ({index}) * ({index_type})sizeof({element}))){member}")


def make_body(rng: random.Random) -> str:
    index_type = rng.choice(("long", "long", "size_t", "int", "unsigned"))
    names = list("abc"[:rng.choice((1, 1, 2, 3))])
    objects = [make_object(rng, name, index_type) for name in names]
    declarations = [declaration for declaration, _ in objects]
    reads = [f"(long){element}" for _, element in objects]
    if rng.random() < 0.25:
        declarations.append("long *walker = (long *)hidden_fetch(16 * (size_t)count * sizeof(long));")
        names.append("walker")
        reads.append(rng.choice(("*walker++", "(walker += 2)[-1]")))
    total = " ^ ".join(reads)
    body = rng.choice((
        f"hidden_deliver({total});",
        f"hidden_deliver((long)seq); hidden_deliver({total});",
        " ".join(f"hidden_deliver({read} ^ (long)seq);" for read in reads),
        f"hidden_deliver(0); if (hidden_opaque((long)seq) % 3) hidden_deliver({total});",
        f"{objects[0][1]} += 1; wisp_poll(t); hidden_deliver({total});",
    ))
    lines = [
        "INDEX first = (INDEX)from, count = (INDEX)items, end = first + count;",
        "INDEX shift = (INDEX)hidden_opaque(-from);",
        "(void)end, (void)shift;",
        *declarations,
        rng.choice(list(LOOPS.values())).replace("BODY", body),
        " ".join(f"KEEP({name});" for name in names),
    ]
    return "".join(f"    {line}\n" for line in lines).replace("INDEX", index_type)


def signature(number: int) -> str:
    return f"void case_{number}(struct wisp_thread *t, long from, long items)"


def make_cases(seed: int, count: int) -> list[str]:
    rng = random.Random(seed)
    bodies = [*KNOWN, *(make_body(rng) for _ in range(count - len(KNOWN)))]
    return [f"{signature(number)}\n{{\n{body}}}\n" for number, body in enumerate(bodies)]


def cases_file(cases: list[str]) -> str:
    return "\n".join([PRELUDE, *(f"HIDDEN_EXTERN {case}" for case in cases)])


def caller_file(count: int) -> str:
    """A file that does not include wisp.h, into which LTO may inline the cases."""
    lines = ['#include "cases.h"']
    for number in range(count):
        lines += [f"HIDDEN_EXTERN {signature(number)};",
                  f"static void call_{number}(struct wisp_thread *t, long first, long count)",
                  f"{{ case_{number}(t, first, count); }}"]
    lines += ["static void (*const calls[])(struct wisp_thread *, long, long) = {",
              *(f"    call_{number}," for number in range(count)), "};",
              "int hidden_run(int number, struct wisp_thread *t, long first, long count)",
              f"{{ return number < {count} && (calls[number](t, first, count), 1); }}", ""]
    return "\n".join(lines)
