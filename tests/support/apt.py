"""An archive that the real apt reads, with none of this machine's lists."""

from .commands import run, write_tree


def entry(name, source=None, depends="libc6", gpus=None, fields="", architecture="amd64"):
    """A package's stanza in the lists, with no file behind it."""
    declared = f"X-Rocm-Gpu-Architecture: {gpus}\n" if gpus else ""
    return (
        f"Package: {name}\nSource: {source or name}\nVersion: 1\nArchitecture: {architecture}\nDepends: {depends}\n"
        f"{declared}{fields}Filename: {name}.deb\nSize: 1\nDescription: sample\n\n"
    )


def apt_archive(folder, *entries, debs=(), sources="", updates=True):
    """Returns the environment in which apt has these packages."""
    repository = write_tree(folder / "repository", {deb.name: deb for deb in debs})
    scanned = run("dpkg-scanpackages", ".", cwd=repository).stdout
    write_tree(repository, {"Packages": scanned + "".join(entries), "Sources": sources})
    settings = {
        "Dir::Etc::Parts": folder / "empty",
        "Dir::Etc::SourceParts": folder / "empty",
        "Dir::Etc::SourceList": folder / "sources.list",
        "Dir::State": folder,
        "Dir::State::status": folder / "status",
        "Dir::Cache": folder,
        "APT::Sandbox::User": "root",
        "APT::Architecture": "amd64",
        "APT::Architectures": "amd64,arm64",
    }
    kinds = ("deb", "deb-src") if sources else ("deb",)
    files = {
        "apt.conf": "".join(f'{name} "{value}";\n' for name, value in settings.items()),
        "sources.list": "".join(f"{kind} [trusted=yes] file:{repository} ./\n" for kind in kinds),
        "status": "",
        "lists/partial/.keep": "",
    }
    write_tree(folder, files)
    write_tree(folder / "empty", {})
    environment = {"APT_CONFIG": folder / "apt.conf", "DH_ROCM_KFD_TOPOLOGY": folder / "empty"}
    if updates:
        run("apt-get", "-qq", "update", env=environment)
    return environment
