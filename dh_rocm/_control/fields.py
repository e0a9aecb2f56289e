"""The X-ROCm fields. The man page and the validation both come from this table."""

TARGETS = "X-ROCm-Targets"
BUILD = "X-ROCm-Build"
CONFIGURE = "X-ROCm-Configure"
LAYOUT = "X-ROCm-Layout"
FLAVOUR = "X-ROCm-Flavour"
FALLBACK_FOR = "X-ROCm-Fallback-For"
TESTS = "X-ROCm-Tests"
GENERATED_FROM = "X-ROCm-Generated-From"

SOURCE_FIELDS = {
    TARGETS: "Target IDs such as gfx90a or gfx90a:xnack-, each optionally followed by =UpstreamName. "
    "The word default, like no field at all, stands for the distribution's list, and !NAME takes a target out.",
    BUILD: "once (the default): one build for all targets. per-target: one build for each processor, "
    "which its xnack and sramecc variants share.",
    CONFIGURE: "More configure arguments, quoted as in a shell but never given to one. The placeholders are {targets} "
    "(joined by semicolons), {targets:SEP} and, in per-target builds, {gfx} and {name}.",
    TESTS: "needs-gpu: dh_auto_test runs only for builds that this machine's GPU can run. any (the default): always.",
}
BINARY_FIELDS = {
    LAYOUT: "fat (the default): one package holds every target. split: a package for each processor. "
    "Before compat 14, the stanza's Depends must then have ${rocm:Depends}. thin: the package stays whole, and "
    "each processor also gets a small copy of it.",
    TARGETS: "In a thin stanza: the GPUs that get a thin package. The default is all of the source's.",
    FLAVOUR: "The package's files come from a separate build of this name, such as cpu or opencl, "
    "which gets no HIP settings.",
    FALLBACK_FOR: "In a flavour's stanza: the package stands in for this per-target package, on a machine that none "
    "of its targets serves. It installs beside that package or without it, and the first in debian/control is used.",
    BUILD: "In a flavour's stanza, once makes that flavour a HIP build too, with the targets, flags and check.",
    CONFIGURE: "The configure arguments of the stanza's flavour. One stanza of each flavour may have it.",
    GENERATED_FROM: "Marks a stanza that dh_rocm_control owns, and names the stanza that it is made from.",
}


def spelled_by_dpkg(field: str) -> str:
    """lintian names a field as the package spells it, so existing overrides have this spelling."""
    return field.title()
