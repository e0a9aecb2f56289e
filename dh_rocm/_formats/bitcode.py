"""LLVM bitcode: a device module, or a host's -flto object with bundles among its constants."""

import re

from .._errors import FormatError
from .._gpu.targets import FEATURES, SPIRV, Target, has_feature, parse_id
from . import bundle, compressed_bundle, offload_binary
from .bitstream import Bitstream, Record
from .fat_binary import read_bundles
from .model import CodeObject, Contents, Unit
from .window import Window

_MODULE, _ATTRIBUTE_GROUPS, _CONSTANTS = 8, 10, 11
_TRIPLE, _SECTION_NAME, _GLOBAL_VARIABLE = 2, 5, 7
_GLOBALS = (_GLOBAL_VARIABLE, 8, 14, 15)  # and functions, aliases and ifuncs
_SET_TYPE, _NULL, _STRING = 1, 2, 8
_METADATA = 15
_VALUE, _NODE, _STRINGS = 2, 3, 35
_DEVICE_SECTIONS = (".hip_fatbin", ".llvm.offloading")


def read_bitcode(window: Window, contents: Contents) -> None:
    contents.breaks_strip = True  # strip drops the index of an archive of bitcode
    stream = Bitstream(window)
    stream.wanted_blocks = {_MODULE}
    triple = ""
    has_module = False
    sections: list[str] = []
    defines_device_code = found_code = False
    for record in stream.records():
        has_module = True
        if (record.block, record.code) == (_MODULE, _TRIPLE):
            triple = record.text()
        elif (record.block, record.code) == (_MODULE, _SECTION_NAME):
            sections.append(record.text())
        elif (record.block, record.code) == (_MODULE, _GLOBAL_VARIABLE) and _is_device_code(record, sections):
            defines_device_code = True
            stream.wanted_blocks.add(_CONSTANTS)
        elif (record.block, record.code) == (_CONSTANTS, _STRING) and record.data:
            found_code |= _read_constant(record.data, contents)
    if not has_module:
        raise FormatError("the bitcode is cut short: it has no module")
    if triple.startswith(("amdgcn", "amdgpu")):
        _read_device_module(window, contents)
    elif triple.startswith("spirv64-amd"):
        contents.add_unit(Unit((CodeObject(Target(SPIRV), window.size),)))
    elif triple.startswith("nvptx"):
        contents.foreign.add(triple)
    elif defines_device_code and not found_code:
        raise FormatError("the bitcode defines device code, but no bundle is among its constants")


def _is_device_code(variable: Record, sections: list[str]) -> bool:
    """With -fgpu-rdc, the host's half declares a variable in such a section, but gives it no value."""
    if len(variable.values) < 8:
        return False
    initializer, section = variable.values[4], variable.values[7]
    return initializer > 0 and 0 < section <= len(sections) and sections[section - 1].startswith(_DEVICE_SECTIONS)


def _read_constant(data: Window, contents: Contents) -> bool:
    head = data.peek(0, len(bundle.MAGIC) + 1)
    if len(head) <= len(bundle.MAGIC):
        return False
    if head.startswith((bundle.MAGIC, compressed_bundle.MAGIC)):
        first = len(contents.units)
        read_bundles(data, contents)
        # The constant was decoded from bits, so its offsets are not the file's.
        contents.units[first:] = [unit._replace(extent=None) for unit in contents.units[first:]]
    elif head.startswith(offload_binary.MAGIC):
        offload_binary.read_offload_binaries(data, contents)
    else:
        return False
    return True


def _read_device_module(window: Window, contents: Contents) -> None:
    """A module whose functions name no processor, as in the device libraries, is for any, and is no unit."""
    stream = Bitstream(window)
    stream.wanted_blocks = {_MODULE, _ATTRIBUTE_GROUPS}
    flags = _features_in_flags(window)
    targets = {_target_of(record, flags) for record in stream.records() if record.block == _ATTRIBUTE_GROUPS}
    known = sorted(target for target in targets if target is not None)
    if known:
        code = tuple(CodeObject(target, window.size // len(known)) for target in known)
        contents.add_unit(Unit(code, is_relocatable=True))


def _features_in_flags(window: Window) -> dict[str, str]:
    """From LLVM 24 on, xnack and sramecc are module flags: nodes of a behaviour, a name and a constant."""
    if not any(window.contains(f"amdgpu.{feature}".encode()) for feature in FEATURES):
        return {}
    stream = Bitstream(window)
    stream.wanted_blocks = {_MODULE, _CONSTANTS, _METADATA}
    is_zero: list[bool] = []  # by value: the globals, and then the constants
    metadata: list[str | int] = []  # the strings, and then the numbers of values. Nodes come after both
    settings = {}
    for record in stream.records():
        if (record.block == _MODULE and record.code in _GLOBALS) or (
            record.block == _CONSTANTS and record.code != _SET_TYPE
        ):
            is_zero.append((record.block, record.code) == (_CONSTANTS, _NULL))
        elif (record.block, record.code) == (_METADATA, _STRINGS):
            metadata += record.strings()
        elif (record.block, record.code) == (_METADATA, _VALUE):
            metadata += record.values[1:2]
        elif (record.block, record.code) == (_METADATA, _NODE) and len(record.values) == 3:
            name, value = (metadata[number - 1] if 0 < number <= len(metadata) else "" for number in record.values[1:])
            if isinstance(name, str) and isinstance(value, int) and value < len(is_zero):
                settings[name.removeprefix("amdgpu.")] = "-" if is_zero[value] else "+"
    return settings


def _target_of(attributes: Record, flags: dict[str, str]) -> Target | None:
    text = attributes.text()
    processor = re.search(r"target-cpu\0([^\0]+)\0", text)
    if processor is None or parse_id(processor[1]) is None:
        return None
    features = re.search(r"target-features\0([^\0]*)\0", text)
    settings = {feature[1:]: feature[:1] for feature in features[1].split(",")} if features else {}

    def setting(feature: str) -> str:
        sign = settings.get(feature) or flags.get(feature, "")
        return sign if sign in ("+", "-") and has_feature(processor[1], feature) else ""

    return Target(processor[1], setting("sramecc"), setting("xnack"))
