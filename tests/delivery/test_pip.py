"""A copy that pip installs, away from the checkout."""

import shutil
import sys

import pytest
from support.commands import REPOSITORY, run
from support.packages import Source

pytestmark = pytest.mark.delivery


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_it_packages_an_example(tmp_path, origin):
    checkout = tmp_path / "checkout"
    for folder in ("dh_rocm", "debian-templates", "rocm-select"):
        shutil.copytree(REPOSITORY / folder, checkout / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(REPOSITORY / name, checkout)
    run(sys.executable, "-m", "venv", tmp_path / "a venv")
    pip = [tmp_path / "a venv/bin/python", "-m", "pip"]
    if origin == "wheel":
        run(*pip, "wheel", "--no-deps", checkout, cwd=tmp_path)
        run(*pip, "install", *tmp_path.glob("*.whl"))
    else:
        run(
            "sh",
            "-c",
            "git init && git add . && git -c user.name=test -c user.email=t@example commit -m x",
            cwd=checkout,
        )
        run(*pip, "install", f"git+file://{checkout}")
    shutil.rmtree(checkout)
    source = Source.example("blocksum", tmp_path)
    script = f'eval "$("{tmp_path}/a venv/bin/dh-rocm" env)" && dpkg-buildpackage -b -us -uc'
    env = {"PATH": "/usr/sbin:/usr/bin", "PERL5LIB": "", "ROCM_TARGET_ARCH_FIXED": "gfx908"}
    assert "libblocksum-dev: loaded for gfx908" in source.run("sh", "-c", script, env=env)
    assert source.field("libblocksum-dev-gfx908") == "gfx908"
