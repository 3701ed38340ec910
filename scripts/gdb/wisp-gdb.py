"""Shows a weak pointer's target and an object's type, in a live process or a core file.

It only reads memory, and needs libwisp's debug information.
"""
from typing import Iterator, NamedTuple, Optional

import gdb  # type: ignore

GRANULE_BYTES = 16
PAGE_BYTES = 32768
TOMBSTONE = 0xFFFFFFFF
MARK_DOOMED = 4


class Slot(NamedTuple):
    address: int
    type_name: str
    mark: int
    serial: int


def spaces() -> Iterator[gdb.Value]:
    for symbol in gdb.lookup_static_symbols("heaps"):
        if symbol.symtab.filename.endswith("runtime/fork.c"):
            heap = symbol.value()
            while int(heap):
                yield heap["space"]
                heap = heap["next"]


def text_of(name: gdb.Value) -> str:
    text = name.string("utf-8", "backslashreplace")
    return "".join(c if c.isprintable() else f"\\x{ord(c):02x}" for c in text)


def slot_at(space: gdb.Value, offset: int) -> Optional[Slot]:
    """The slot in use that holds the byte at `offset`."""
    index = offset // PAGE_BYTES
    index -= int(space["pages"][index]["pages_from_head"])
    page = space["pages"][index]
    if not int(page["pool"]):
        return None
    offset -= (offset - index * PAGE_BYTES) % int(page["slot_bytes"])
    mark = int(space["marks"][offset // GRANULE_BYTES])
    if not mark:
        return None
    name = text_of(space["page_types"][index]["name"])
    return Slot(int(space["base"]) + offset, name, mark, int(space["serials"][offset // GRANULE_BYTES]))


def holds(space: gdb.Value, offset: int) -> bool:
    return 0 <= offset < int(space["page_count"]) * PAGE_BYTES


def resolve(bits: int) -> Optional[Slot]:
    offset, serial = (bits & 0xFFFFFFFF) * GRANULE_BYTES, bits >> 32
    for space in spaces():
        slot = slot_at(space, offset) if holds(space, offset) and 0 < serial < 1 << 31 else None
        if slot and slot.serial == serial and slot.address == int(space["base"]) + offset:
            if not slot.mark & MARK_DOOMED and slot.mark & int(space["live_colours"]):
                return slot
    return None


def describe_weak(bits: int) -> str:
    slot = resolve(bits)
    if slot:
        return f"weak -> ({slot.type_name} *) {slot.address:#x}"
    return f"weak (dead, {bits:#x})" if bits else "weak (null)"


def describe_pointer(address: int) -> Optional[str]:
    for space in spaces():
        offset = address - int(space["base"])
        if holds(space, offset):
            slot = slot_at(space, offset)
            if not slot:
                return f"{address:#x} <freed slot>"
            inside = f"+{address - slot.address}" if address != slot.address else ""
            return f"{address:#x} <{slot.type_name}{inside}{', killed' if slot.serial == TOMBSTONE else ''}>"
    return None


class Printer(NamedTuple):
    text: str

    def to_string(self) -> str:
        return self.text


def find_printer(value: gdb.Value) -> Optional[Printer]:
    kind = value.type.strip_typedefs()
    text = None
    try:
        if kind.code == gdb.TYPE_CODE_STRUCT and kind.tag == "wisp_weak" and list(spaces()):
            text = describe_weak(int(value["bits"]))
        elif kind.code == gdb.TYPE_CODE_PTR and kind.target().strip_typedefs().unqualified().name != "char":
            text = describe_pointer(int(value))
    except gdb.error:  # optimized out, or memory that the core file lacks
        pass
    return Printer(text) if text else None


class Target(gdb.Function):  # type: ignore[misc]
    """$wisp_target(WEAK): the object of a weak pointer, as a pointer to its own type, or NULL."""

    def __init__(self) -> None:
        super().__init__("wisp_target")

    def invoke(self, weak: gdb.Value) -> gdb.Value:
        while weak.type.strip_typedefs().code == gdb.TYPE_CODE_STRUCT:
            weak = weak[weak.type.strip_typedefs().fields()[0]]
        slot = resolve(int(weak))
        try:
            target = gdb.lookup_type(slot.type_name if slot else "void")
        except gdb.error:  # described at run time
            target = gdb.lookup_type("void")
        return gdb.Value(slot.address if slot else 0).cast(target.pointer())


gdb.pretty_printers.append(find_printer)
Target()
