"""Packages as a release built them, kept as text in tests/stored/.

    python -m support.stored FOLDER > stored/NAME.json

writes such a file, with whichever dh-rocm is installed beside this Python.
"""

import json
import os
import sys
from pathlib import Path

from .commands import REPOSITORY, multiarch, run, snapshot, write_tree
from .packages import PER_TARGET, Source, split_stanza, stanza

# No device code is shipped, so that every file is text.
INSTALL = r"""rm $(LIBDIR)/libfoo.a; mkdir -p $(DESTDIR)/etc $(DESTDIR)/usr/share/foo/kernels
for file in $(LIBDIR)/libfoo.txt $(LIBDIR)/libbar.txt $(DESTDIR)/etc/foo.conf; do echo $(DH_ROCM_GFX) > $$file; done
echo $(DH_ROCM_GFX) > $(DESTDIR)/usr/share/foo/kernels/$(DH_ROCM_GFX).txt
"""
FILES = {
    "debian/libfoo-dev.install": "etc\nusr/include\nusr/share\nusr/lib/*/libfoo.txt\n",
    "debian/libbar-dev.install": "usr/lib/*/libbar.txt\n",
    "debian/libfoo-dev.rocm-overrides": "no-device-code\n",
}


def text_source(folder, install=INSTALL):
    return Source.new(folder, PER_TARGET, split_stanza() + stanza("libbar-dev"), install, files=FILES)


def _placeholders():
    return {multiarch(): "@MULTIARCH@", run("dpkg", "--print-architecture").stdout.strip(): "@ARCHITECTURE@"}


def _as_text(folder):
    source = text_source(folder)
    source.release("1")
    stored = {"control": (source.path / "debian/control").read_text(), "packages": {}}
    for name in source.debs:
        tree = source.unpacked(name)
        entries = {path: entry for path, entry in snapshot(tree).items() if not path.endswith(".gz")}
        stored["packages"][name] = {
            "folders": sorted(str(path.relative_to(tree)) for path in tree.rglob("*") if path.is_dir()),
            "links": {path: entry for path, entry in entries.items() if isinstance(entry, str)},
            "files": {path: entry[1].decode() for path, entry in entries.items() if not isinstance(entry, str)},
        }
    text = json.dumps(stored, indent=1, sort_keys=True)
    for value, placeholder in _placeholders().items():
        text = text.replace(value, placeholder)
    return text


def restore(name, folder):
    """Writes the .debs into the folder, and returns the source's debian/control."""
    text = (REPOSITORY / f"tests/stored/{name}.json").read_text()
    for value, placeholder in _placeholders().items():
        text = text.replace(placeholder, value)
    stored = json.loads(text)
    for package, entries in stored["packages"].items():
        tree = write_tree(folder / package, entries["files"])
        for path in entries["folders"]:
            (tree / path).mkdir(parents=True, exist_ok=True)
        for path, link in entries["links"].items():
            os.symlink(link, tree / path)
        for script in tree.glob("DEBIAN/p*"):
            script.chmod(0o755)
        run("dpkg-deb", "--root-owner-group", "--build", tree, folder)
    return stored["control"]


if __name__ == "__main__":
    print(_as_text(Path(sys.argv[1])))
