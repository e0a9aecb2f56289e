"""Forms that no packaged compiler writes, and sizes that would take too long to compile."""

import hashlib
import io
import struct
import tarfile
import zlib

import msgpack
import zstandard

BUNDLE_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"


def code_object(flags=0x53F, size=64, kernels=()):
    """Only a header and the kernels' names, for gfx90a unless the flags say otherwise. Flags of 0 name no processor."""
    names = b"\0.shstrtab\0" + "".join(f"{name}.kd\0" for name in kernels).encode()
    count = 3 if kernels else 2
    header = struct.pack(
        "<4sBBBBB7xHHIQQQIHHHHHH", b"\x7fELF", 2, 1, 1, 64, 2, 3, 224, 1, 0, 0, 64, flags, 64, 0, 0, 64, count, 1
    )
    section = struct.Struct("<IIQQQQIIQQ")
    sections = bytes(64) + section.pack(1, 3, 0, 0, 64 + 64 * count, len(names), 0, 0, 1, 0)
    if kernels:
        sections += section.pack(0, 11, 0, 0, 0, 0, 1, 0, 8, 24)
    return (header + sections + names).ljust(size, b"\0")


def tensile_index(*names):
    rows = [{"predicate": {"type": "True"}, "library": {"type": "Placeholder", "value": name}} for name in names]
    return msgpack.packb({"solutions": [], "library": {"type": "Problem", "rows": rows}})


def bundle(payloads, alignment=1):
    """Keys are target IDs, or whole entry IDs as bytes."""
    ids = [key if isinstance(key, bytes) else f"hipv4-amdgcn-amd-amdhsa--{key}".encode() for key in payloads]
    offset = 32 + sum(24 + len(entry_id) for entry_id in ids)
    table, body = b"", []
    for entry_id, payload in zip(ids, payloads.values(), strict=True):
        padding = -offset % alignment
        table += struct.pack("<QQQ", offset + padding, len(payload), len(entry_id)) + entry_id
        body += [bytes(padding), payload]
        offset += padding + len(payload)
    return BUNDLE_MAGIC + struct.pack("<Q", len(ids)) + table + b"".join(body)


def compressed(raw, version=2, method="zstd", level=3, raw_size=None):
    data = zlib.compress(raw, level) if method == "zlib" else zstandard.compress(raw, level)
    raw_size = len(raw) if raw_size is None else raw_size
    sizes = {1: struct.pack("<I", raw_size & 0xFFFFFFFF), 3: struct.pack("<QQ", 32 + len(data), raw_size)}
    header = sizes.get(version) or struct.pack("<II", 24 + len(data), raw_size)
    return b"CCOB" + struct.pack("<HH", version, method == "zstd") + header + hashlib.md5(raw).digest()[:8] + data


def offload_binary(images, version=2, compress=None):
    """Version 2 or 3, which `compress` may shrink."""
    header_size = 32 if version == 2 else 40
    entries, strings, text = b"", b"", b""
    strings_at = header_size + 40 * len(images)
    text_at = strings_at + 48 * len(images)
    for target, image in images.items():
        table_at = strings_at + len(strings)
        for key, value in ((b"triple", b"amdgcn-amd-amdhsa"), (b"arch", target.encode())):
            strings += struct.pack("<QQQ", text_at + len(text), text_at + len(text) + len(key) + 1, len(value))
            text += key + b"\0" + value + b"\0"
        entries += struct.pack("<HHIQQQQ", 1, 4, 0, table_at, 2, text_at + len(text), len(image))
        text += image
    body = entries + strings + text
    inflated_size = header_size + len(body) if compress else 0
    body = compress(body) + bytes(3) if compress else body
    header = struct.pack("<IQQQQ", version, header_size + len(body), header_size, len(images), inflated_size)
    return (b"\x10\xff\x10\xad" + header)[:header_size] + body


def kpack(binaries, *targets):
    entries = {target: {"type": "hsaco", "ordinal": n, "original_size": 8} for n, target in enumerate(targets)}
    toc = dict.fromkeys(binaries.split(), entries)
    body = bytes(48 + 8 * len(targets))
    return b"KPAK" + struct.pack("<IQ", 1, 16 + len(body)) + body + msgpack.packb({"gfx_arches": targets, "toc": toc})


def kpack_reference(binary, archive):
    return msgpack.packb({"kpack_search_paths": [archive], "kernel_name": binary})


def host_elf(fatbin, declared_size=None, name=b".hip_fatbin", kind=1):
    """A file whose last bytes are its one section. It is an object file, or with kind 3 a library."""
    names = b"\0.shstrtab\0" + name + b"\0"
    header = struct.pack("<4sBBB9xHHIQQQIHHHHHH", b"\x7fELF", 2, 1, 1, kind, 62, 1, 0, 0, 64, 0, 64, 0, 0, 64, 3, 1)
    section = struct.Struct("<IIQQQQIIQQ")
    table = bytes(64) + section.pack(1, 3, 0, 0, 256, len(names), 0, 0, 1, 0)
    table += section.pack(11, 1, 2, 0, 256 + len(names), declared_size or len(fatbin), 0, 0, 1, 0)
    return header + table + names + fatbin


def archive(members):
    entries = (f"{name:<48}{len(data):<10}`\n".encode() + data + b"\n" * (len(data) % 2) for name, data in members)
    return b"!<arch>\n" + b"".join(entries)


def tar(files, dialect=tarfile.GNU_FORMAT):
    """A value is bytes, or the type and the target of a link."""
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w", format=dialect) as output:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                member.size = len(content)
            else:
                member.type, member.linkname = content
            output.addfile(member, io.BytesIO(content) if member.size else None)
    return stream.getvalue()


def deb(data, name="data.tar", control=b"Package: sample\nVersion: 1\n"):
    return archive([("debian-binary", b"2.0\n"), ("control.tar", tar({"./control": control})), (name, data)])
