"""Runs the unit tests of the Perl helper."""

from support.commands import REPOSITORY, run, write_tree

from dh_rocm._gpu.table_file import gpu_table


def test_the_helper(tmp_path):
    table = write_tree(tmp_path, {"gpus": gpu_table()}) / "gpus"
    assert run("perl", REPOSITORY / "tests/perl/helper.t", table).stderr == ""
