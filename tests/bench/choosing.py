"""The maintainer scripts, on a machine with 20 alternatives groups of ten targets."""

import shutil
from functools import partial

from support.commands import run
from support.machines import per_target
from support.packages import Root, Source, split_stanza, stanza

from dh_rocm._gpu.tables import DEFAULT_TARGETS

from .building import scratch
from .measure import once, show, side_by_side


def scripts():
    fat = [f"fat{number:02}" for number in range(19)]
    install = f"for name in {' '.join(fat)}; do mkdir $(DESTDIR)/usr/$$name; cd $(DESTDIR)/usr/$$name; "
    install += "for file in a b c d e; do echo $(DH_ROCM_GFX) > $$file; done; cd -; done > /dev/null"
    files = {f"debian/{name}.install": f"usr/{name}\n" for name in fat} | {
        "debian/libfoo-dev.install": "usr/lib\nusr/include\n"
    }
    stanzas = split_stanza() + "".join(map(stanza, fat))
    source = Source.new(folder := scratch(), per_target(DEFAULT_TARGETS.split()), stanzas, install, files=files)
    source.build()
    root = Root(folder / "root")
    root.plug_in("gfx90a")
    root.dpkg("-i", *source.debs.values())
    architecture = run("dpkg", "--print-architecture").stdout.strip()
    env = ["env", f"DPKG_ROOT={root.path}", f"DPKG_MAINTSCRIPT_ARCH={architecture}"]

    def script(name, *arguments):
        return partial(once, [*env, root.path / "var/lib/dpkg/info" / name, *arguments])

    def first_install():
        root.dpkg("--purge", "fat00")
        root.dpkg("--unpack", source.debs["fat00"])
        return script("fat00.postinst", "configure")()

    jobs = {
        "a part's preinst": script("libfoo-dev-gfx90a.preinst", "upgrade"),
        "a part's postinst": script("libfoo-dev-gfx90a.postinst", "configure"),
        "a fat package's postinst, in an upgrade": script("fat01.postinst", "configure"),
        "a fat package's postinst, the first time": first_install,
    }
    peer, *costs = side_by_side(
        [partial(once, ["dpkg", *root.options, "-i", source.debs["libfoo-dev"]]), *jobs.values()], 7
    )
    print("Against dpkg -i of the metapackage:")
    for label, cost in zip(jobs, costs, strict=True):
        show(label, cost, peer, "0.5 s")
    shutil.rmtree(folder)
