"""Packages as a release built them, kept as text in tests/stored/.

    python -m support.stored SOURCE FOLDER > stored/RELEASE-SOURCE.json
    python -m support.stored FILE.deb FOLDER > stored/RELEASE-NAME.json

write such a file. One of SOURCES is built in the folder, by whichever dh-rocm is installed beside this Python.
"""

import json
import os
import sys
from pathlib import Path

from .commands import REPOSITORY, multiarch, run, snapshot, write_tree
from .packages import PER_TARGET, Source, split_stanza, stanza

RELEASES = ("5d4e538", "00b2b29")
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


# What may change its kind in a later version: a link, a link to a folder, a file and a shared conffile.
CHANGING = r"""cd $(DESTDIR)/usr/share && for n in gfx908 gfx90a same; do mkdir -p to/$$n; echo $$n > to/$$n/file; done
cd $(DESTDIR)/usr/share && ln -s to/$(DH_ROCM_GFX)/file link && ln -s to/$(DH_ROCM_GFX) folder
echo $(DH_ROCM_GFX) > $(DESTDIR)/usr/share/file; echo same > $(DESTDIR)/etc/shared.conf
"""
# A later version, in which each of them has the other kind, and a file has become a folder.
CHANGED = r"""cd $(DESTDIR)/usr/share && for n in gfx908 gfx90a same; do mkdir -p to/$$n; echo $$n > to/$$n/file; done
cd $(DESTDIR)/usr/share && ln -s to/same/file link && ln -s to/same folder
mkdir $(DESTDIR)/usr/share/file; echo $(DH_ROCM_GFX) | tee $(DESTDIR)/usr/share/file/inside $(DESTDIR)/etc/shared.conf
"""


def text_source(folder, install=INSTALL):
    return Source.new(folder, PER_TARGET, split_stanza() + stanza("libbar-dev"), install, files=FILES)


def other_source(folder):
    """baz has nothing to do with foo, and names its targets in another order."""
    install = "rm -r $(LIBDIR)/libfoo.a $(DESTDIR)/usr/include; echo $(DH_ROCM_GFX) > $(LIBDIR)/libbaz.txt"
    fields = PER_TARGET.replace("gfx908 gfx90a", "gfx90a gfx908 gfx1030")
    files = {"debian/libbaz-dev.rocm-overrides": "no-device-code\n"}
    source = Source.new(folder, fields, stanza("libbaz-dev"), install, files=files)
    return source.edit("debian/control", "Source: foo", "Source: baz")


SOURCES = {"foo": lambda folder: text_source(folder, INSTALL + CHANGING), "baz": other_source}


def _placeholders():
    return {multiarch(): "@MULTIARCH@", run("dpkg", "--print-architecture").stdout.strip(): "@ARCHITECTURE@"}


def _as_text(name, folder):
    debs, control = [Path(name)], ""
    if name in SOURCES:
        source = SOURCES[name](folder)
        source.release("1")
        debs, control = source.debs.values(), (source.path / "debian/control").read_text()
    stored = {"control": control, "packages": {}}
    for deb in debs:
        tree = folder / deb.name.partition("_")[0]
        run("dpkg-deb", "-R", deb, tree)
        entries = {path: entry for path, entry in snapshot(tree).items() if not path.endswith(".gz")}
        stored["packages"][tree.name] = {
            "folders": sorted(str(path.relative_to(tree)) for path in tree.rglob("*") if path.is_dir()),
            "links": {path: entry for path, entry in entries.items() if isinstance(entry, str)},
            "files": {path: entry[1].decode() for path, entry in entries.items() if not isinstance(entry, str)},
        }
    text = json.dumps(stored, indent=1, sort_keys=True)
    for value, placeholder in _placeholders().items():
        text = text.replace(value, placeholder) if name in SOURCES else text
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
        for script in (*tree.glob("DEBIAN/p*"), *tree.glob("usr/bin/*")):
            script.chmod(0o755)
        run("dpkg-deb", "--root-owner-group", "--build", tree, folder)
    return stored["control"]


if __name__ == "__main__":
    print(_as_text(sys.argv[1], Path(sys.argv[2])))
