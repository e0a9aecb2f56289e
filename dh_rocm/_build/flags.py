"""Debian's build flags, made safe for clang's device pass."""

from __future__ import annotations

import re

_HOST_ONLY = re.compile(
    r"(?<!-Xarch_host )(?<!\S)(?=-fcf-protection|-fstack-protector|-fstack-clash-protection|-mbranch-protection)"
)
_DPKG_LTO = re.compile(r"(?<!\S)(-flto=auto|-ffat-lto-objects)( |$)")
# Without the brackets, clang warns about the flag in every compile that has no device pass.
_NO_DEVICE_DEBUG_INFO = "--start-no-unused-arguments -Xarch_device -g0 --end-no-unused-arguments"


def for_clang(flags: str, *, keep_device_debug_info: bool) -> str:
    """Applying it twice changes nothing. gcc and gfortran must never see the result."""
    flags = _HOST_ONLY.sub("-Xarch_host ", re.sub(r"-Xarch_host\s+", "-Xarch_host ", without_lto(flags)))
    if keep_device_debug_info or re.search(r"-Xarch_device\s+-g", flags):
        return flags
    return f"{flags} {_NO_DEVICE_DEBUG_INFO}".strip()


def without_lto(flags: str) -> str:
    """Only dpkg's own spelling, which is meant for gcc: any other is the maintainer's."""
    return _DPKG_LTO.sub("", flags).strip()


def is_clang(compiler: str) -> bool:
    return bool(re.search(r"(^|[\s/-])(hipcc|(amd)?clang(\+\+)?)(-[\d.]+)?(\s|$)", compiler))
