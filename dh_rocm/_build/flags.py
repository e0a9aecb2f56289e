"""Debian's build flags, made safe for clang's device pass."""

import re
from collections.abc import Sequence

HOST_ONLY_FLAGS = "-fcf-protection|-fstack-protector|-fstack-clash-protection|-mbranch-protection"
_HOST_ONLY = re.compile(rf"(?<!-Xarch_host )(?<!\S)(?={HOST_ONLY_FLAGS})")
_DPKG_LTO = re.compile(r"(?<!\S)(-flto=auto|-ffat-lto-objects)( |$)")
_OFFLOADING = re.compile(r"(?<!\S)(-Xarch_device\s+\S+|-Xarch_host|(--offload-|--hip-|--rocm-|-f(no-)?gpu-)\S*)")
# Outside these brackets, clang warns about -Xarch_* in every call that lacks that pass, which -Werror makes fatal.
_QUIET_START, _QUIET_END = "--start-no-unused-arguments", "--end-no-unused-arguments"


def for_clang(flags: str, *, keep_device_debug_info: bool) -> str:
    """Applying it twice changes nothing. gcc and gfortran must never see the result."""
    flags = _HOST_ONLY.sub("-Xarch_host ", re.sub(r"-Xarch_host\s+", "-Xarch_host ", without_lto(flags)))
    flags = flags.removeprefix(_QUIET_START).removesuffix(_QUIET_END).strip()
    if not keep_device_debug_info and not _sets_device_debug_info(flags):
        flags += " -Xarch_device -g0"
    return f"{_QUIET_START} {flags.strip()} {_QUIET_END}"


def driver_edits(flags: str, *, keep_device_debug_info: bool, has_old_clang: bool) -> str:
    """For CCC_OVERRIDE_OPTIONS: clang appends these to every call, after a -g of upstream's or flags meant for gcc."""
    added = ["-Xarch_device", "-fcf-protection=none"]
    if not keep_device_debug_info and not _sets_device_debug_info(flags):
        added += ["-Xarch_device", "-g0"]
    added = ["-Qunused-arguments", *added] if has_old_clang else [_QUIET_START, *added, _QUIET_END]
    # After "--" they would be taken for files, so that goes.
    return " ".join(["#", "x--", *(f"+{flag}" for flag in added)])


def comma_list_edit(ids: Sequence[str], config_file: str) -> str:
    """Returns an edit for CCC_OVERRIDE_OPTIONS, since clang 21 keeps only the first GPU of --offload-arch=A,B.

    One argument cannot become several, so it becomes the name of a file that has an option for each GPU.
    """
    lists = dict.fromkeys(",".join(order).replace("+", "[+]") for order in (ids, sorted(ids)))
    return f"s/^--(offload-arch|cuda-gpu-arch)=({'|'.join(lists)})$/--config={config_file}/"


def _sets_device_debug_info(flags: str) -> bool:
    return bool(re.search(r"-Xarch_device\s+-g", flags))


def without_lto(flags: str) -> str:
    """Only dpkg's own spelling, which is meant for gcc: any other is the maintainer's."""
    return _DPKG_LTO.sub("", flags).strip()


def without_offloading(flags: str) -> str:
    """For the host's own compiler, which refuses clang's options for GPUs."""
    return " ".join(_OFFLOADING.sub("", flags).split())


def is_clang(compiler: str) -> bool:
    return bool(re.search(r"(^|[\s/-])(hipcc|(amd)?clang(\+\+)?)(-[\d.]+)?(\s|$)", compiler))
