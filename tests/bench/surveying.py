from functools import partial

from support.commands import run

from .measure import WORK, apt_for, download, once, show, side_by_side

PAIRS = (
    (("librocblas0", "trixie"), ("librocblas4", "sid")),
    (("libhipblaslt1", "sid"), ("libhipblaslt1", "sid")),
)


def diff():
    print("Against dh_rocm_check of both:")
    for pair in PAIRS:
        debs = [download(*each) for each in pair]
        jobs = [partial(once, ["dh_rocm_check", *debs], statuses=(0, 1)), partial(once, ["dh-rocm", "diff", *debs])]
        peer, cost = side_by_side(jobs, 3)
        show(f"diff {pair[0][0]} {pair[1][0]}", cost, peer, "1.2 x")
        print(f"dh_rocm_check itself: {peer.megabytes:.0f} MB")


def archive():
    """With unstable's lists of sources too, which only --rebuilds reads."""
    in_sid = ["env", f"APT_CONFIG={apt_for('sid', WORK / 'sid', kinds=('deb', 'deb-src'))}"]
    table = [*in_sid, "dh-rocm", "archive", "--targets=gfx1201"]
    commands = [[*in_sid, "apt-cache", "dumpavail"], table, [*table, "--rebuilds"]]
    peer, *costs = side_by_side([partial(once, command) for command in commands], 7)
    print("Against apt-cache dumpavail:")
    for label, cost in zip(("archive", "archive --rebuilds"), costs, strict=True):
        show(label, cost, peer, "5 x")
    order = run(*commands[-1]).stdout.split()
    print(f"For gfx1201: {' '.join(order)}")
    assert order.index("rocblas") < order.index("ggml")
