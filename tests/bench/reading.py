import sys
from functools import partial

from support.commands import REPOSITORY, run, write_tree

from .building import scratch
from .measure import WORK, download, once, show, side_by_side, unpacked, wheel

PACKAGES = ("libggml0-backend-hip", "librocblas4", "libhipblaslt1")
WHEELS = ("cupy-rocm-5-0", "cupy-rocm-7-0")


def read():
    ggml, rocblas, hipblaslt = map(unpacked, PACKAGES)
    library = max((path for path in ggml.rglob("*") if path.is_file()), key=lambda path: path.stat().st_size)
    print(
        f"{', '.join(download(name).name for name in PACKAGES)}\nAgainst llvm-readobj-22 --offloading {library.name}:"
    )
    cases = [
        ("inspect --json, that library", ["dh-rocm", "inspect", "--json", library], "0.2 x, 48 MB"),
        ("inspect --json, unpacked librocblas4", ["dh-rocm", "inspect", "--json", rocblas], "2 x"),
        ("inspect --json, unpacked libhipblaslt1", ["dh-rocm", "inspect", "--json", hipblaslt], "2 x"),
        ("dh_rocm_check, unpacked libggml0-backend-hip", ["dh_rocm_check", ggml], "1 x, 64 MB"),
    ]
    commands = [["llvm-readobj-22", "--offloading", library], *(command for _, command, _ in cases)]
    peer, *costs = side_by_side([partial(once, command) for command in commands], 15)
    for (label, _, goal), cost in zip(cases, costs, strict=True):
        show(label, cost, peer, goal)
    print(f"llvm-readobj-22 itself: {peer.megabytes:.0f} MB")


def deep():
    """Against the release that first could read compressed bundles whole."""
    release = write_tree(WORK / "release", {})
    run("sh", "-c", f"git archive 5d4e538 dh_rocm | tar -x -C {release}", cwd=REPOSITORY)
    old = ["python", "-c", "from dh_rocm._cli.main import dh_rocm_check; dh_rocm_check()", "--deep"]
    tree = unpacked("libhipblaslt1")
    jobs = [partial(once, [*old, tree], release), partial(once, ["dh_rocm_check", tree], statuses=(1,))]
    peer, cost = side_by_side(jobs, 3)
    show("dh_rocm_check of libhipblaslt1, against 5d4e538", cost, peer, "0.6 x, 512 MB")


def debs():
    print("Against dpkg-deb --fsys-tarfile:")
    for deb in map(download, PACKAGES):
        commands = [["dpkg-deb", "--fsys-tarfile", deb], ["dh-rocm", "inspect", "--json", deb]]
        peer, cost = side_by_side([partial(once, command) for command in commands], 5)
        show(f"inspect --json {deb.name.partition('_')[0]}.deb", cost, peer, "1.3 x, 256 MB")


def wheels():
    print("Against python -m zipfile -e:")
    for packed in map(wheel, WHEELS):

        def unpacking(packed=packed):
            return once([sys.executable, "-m", "zipfile", "-e", packed, scratch()])

        peer, cost = side_by_side([unpacking, partial(once, ["dh_rocm_check", packed])], 7)
        show(f"dh_rocm_check {packed.name.partition('-cp')[0]}", cost, peer, "1.3 x")
    scratch()


def thin():
    library = max(
        (path for path in unpacked(PACKAGES[0]).rglob("*") if path.is_file()), key=lambda path: path.stat().st_size
    )
    output = WORK / "thin"

    def fresh(*command):
        output.unlink(missing_ok=True)
        return once(command)

    copying = partial(fresh, "cp", "--reflink=never", library, output)
    peer, cost = side_by_side(
        [copying, partial(fresh, "dh-rocm", "thin", "--targets=gfx1030", "-o", output, library)], 7
    )
    show("dh-rocm thin of ggml's library, against cp", cost, peer, "0.5 x, 64 MB")
    print(f"{library.stat().st_size / 1e6:.0f} MB became {output.stat().st_size / 1e6:.0f} MB; goal: 120 MB")
    deb = download("librocblas4")
    cost = fresh("dh-rocm", "thin", "--targets=gfx1030", "-o", output, deb)
    show("dh-rocm thin of librocblas4.deb, against dpkg-deb", cost, once(["dpkg-deb", "--fsys-tarfile", deb]), "none")
    for file in (deb, output):
        installed = int(run("dpkg-deb", "-f", file, "Installed-Size").stdout) * 1024
        print(f"{file.name}: {file.stat().st_size / 1e6:.0f} MB, and {installed / 1e6:.0f} MB when installed")
    output.unlink()
