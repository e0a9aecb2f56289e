"""The relation rules, as tables. Nothing here starts a process."""

import pytest
from support.commands import write_tree
from support.packages import control, stanza

from dh_rocm._control.config import parse_config
from dh_rocm._control.document import parse_document
from dh_rocm._control.restrictions import applies
from dh_rocm._layout import dependencies
from dh_rocm._layout.dependencies import followed_by_related
from dh_rocm._layout.drop_in import readdressed_script
from dh_rocm._layout.family import Family, parent_among, parent_of, processor_of
from dh_rocm._merge.source import Source
from dh_rocm._split.layouts.loose import Loose
from dh_rocm._split.layouts.parts import library_depends
from dh_rocm._split.layouts.per_target import PerTargetFat, PerTargetSplit
from dh_rocm._split.site import Site

GPUS = ("gfx908", "gfx90a")


def family(name="foo", layout=PerTargetSplit, **fields):
    return layout(Family(name, GPUS, GPUS, {key.replace("_", "-"): value for key, value in fields.items()}))


def same(package):
    return f"{package} (= ${{binary:Version}})"


def older(package):
    return f"{package} (<< ${{binary:Version}})"


SIBLINGS = [family("lib"), family("fat", layout=PerTargetFat)]


@pytest.mark.parametrize(
    ("package", "parent", "processor", "among"),
    [
        ("foo", None, None, "foo"),
        ("foo-gfx90a", "foo", "gfx90a", "foo"),
        ("foo-gfx10-3-generic", "foo", "gfx10-3-generic", "foo"),
        ("foo-gfx-all", "foo", None, "foo"),
        ("foo-common", None, None, "foo"),
        ("bar-common", None, None, "bar-common"),
        ("bar-common-common", None, None, "bar-common"),
        ("libsdl-gfx1.2", None, None, None),
    ],
)
def test_names(package, parent, processor, among):
    assert (parent_of(package), processor_of(package)) == (parent, processor)
    assert parent_among(package, ["foo", "bar", "bar-common"]) == among


@pytest.mark.parametrize(
    ("field", "written", "in_part", "in_common"),
    [
        ("Pre-Depends", "dpkg (>= 1.17)", ["dpkg (>= 1.17)"], ["dpkg (>= 1.17)"]),
        ("Pre-Depends", "lib (>= 2) [amd64]", ["lib-gfx90a (>= 2) [amd64]"], []),
        ("Pre-Depends", "other | lib", ["other | lib-gfx90a"], []),
        ("Pre-Depends", "fat, library", ["fat", "library"], ["fat", "library"]),
        ("Recommends", "lib, other", ["lib-gfx90a", "other"], []),
        ("Suggests", "lib", ["lib"], []),
        ("Conflicts", "virtual, old (<< 2)", ["old (<< 2)"], ["old (<< 2)"]),
        ("Built-Using", "${x:Built-Using}", ["${x:Built-Using}"], ["${x:Built-Using}"]),
        ("Enhances", "other", [], []),
    ],
)
def test_what_generated_stanzas_inherit(field, written, in_part, in_common):
    foo = family(provides="virtual", **{field.lower(): written})
    assert foo.stanza_relations("gfx90a", SIBLINGS).get(field, []) == in_part
    assert foo.stanza_relations(None, SIBLINGS).get(field, []) == in_common


def test_a_part_with_loose_files_needs_nothing():
    assert family(layout=Loose, depends="lib").stanza_relations("gfx90a", SIBLINGS) == {
        "Depends": ["${misc:Depends}"],
        "Enhances": ["foo"],
        "Provides": [same("foo-gfx-part")],
        "Breaks": ["foo (<< ${binary:Version})"],
        "Replaces": ["foo (<< ${binary:Version})"],
    }


@pytest.mark.parametrize(
    ("rival", "conflicts"),
    [
        (family("bar", conflicts="foo"), ["bar", "bar-gfx-part", "bar-common"]),
        (family("bar", layout=Loose, conflicts="virtual"), ["bar", "bar-gfx-part"]),
        (family("bar", layout=PerTargetFat, conflicts="foo"), ["bar"]),
        (family("bar", conflicts="foo (<< 2)"), []),
    ],
)
def test_a_part_conflicts_with_its_parents_rivals(rival, conflicts):
    foo = family(provides="virtual")
    assert foo.stanza_relations("gfx90a", [foo, rival]).get("Conflicts", []) == conflicts


@pytest.mark.parametrize(
    ("foo", "package", "has_common", "depends"),
    [
        (family(), "foo", True, f"{same('foo-gfx-all')} | {same('foo-gfx908')} | {same('foo-gfx90a')}"),
        (family(), "foo-gfx-all", True, f"{same('foo-gfx908')}, {same('foo-gfx90a')}"),
        (family(), "foo-gfx90a", True, same("foo-common")),
        (family(), "foo-gfx90a", False, ""),
        (family(), "foo-common", True, ""),
        (family(layout=PerTargetFat), "foo", False, ""),
    ],
)
def test_rocm_depends(foo, package, has_common, depends):
    assert foo.rocm_depends(package, empty=[] if has_common else ["foo-common"]) == depends


def site_of(foo, other_stanzas=()):
    config = parse_config(parse_document(control(stanzas="".join(map(stanza, ["foo", *other_stanzas])))))
    return Site(Source(config, list(GPUS), ["gfx906"], {}, "ma", []), [foo], done=[], joined={})


@pytest.mark.parametrize(
    ("foo", "stanzas", "replaced"),
    [
        (family(layout=PerTargetFat), [], ["foo-gfx906", "foo-common"]),
        (family(layout=Loose), ["foo-common"], ["foo-gfx906"]),
        (family(), [], ["foo-common"]),
        (family(layout=PerTargetFat, architecture="all"), [], []),
    ],
)
def test_a_parent_supersedes_older_parts(foo, stanzas, replaced):
    superseded = foo.added_relations("foo", site_of(foo, stanzas))
    assert superseded.get("Replaces", []) == [older(package) for package in replaced]
    assert superseded["Breaks"] == [older(package) for package in (*replaced, "foo-gfx-part")]


def test_a_part_takes_files_over_from_an_older_common_package():
    added = family().added_relations("foo-gfx90a", site_of(family()))
    assert added["Breaks"] == added["Replaces"] == [older("foo-common")]


@pytest.mark.parametrize(
    ("name", "value", "in_part", "in_common", "in_all"),
    [
        ("python3:Depends", "python3:any, lib, foo", "python3:any, lib-gfx90a", "python3:any", ""),
        ("x:Provides", "virtual", "", "", ""),
        ("x:Conflicts", "rival", "rival", "rival", ""),
        ("x:Recommends", "lib", "lib-gfx90a", "", ""),
        ("x:Text", "words", "words", "words", "words"),
        ("shlibs:Depends", "libc6", None, None, None),
        ("misc:Commands", "tool", None, None, None),
    ],
)
def test_what_generated_packages_get_of_the_parents_variables(name, value, in_part, in_common, in_all):
    inherited = [
        family().inherited_substvars(package, {name: value}, SIBLINGS).get(name)
        for package in ("foo-gfx90a", "foo-common", "foo-gfx-all")
    ]
    assert inherited == [in_part, in_common, in_all]


def test_a_part_does_not_conflict_with_what_a_variable_makes_its_parent_provide():
    of_parent = {"x:Provides": "virtual", "x:Conflicts": "virtual, rival"}
    assert family().inherited_substvars("foo-gfx90a", of_parent, [])["x:Conflicts"] == "rival"


@pytest.mark.parametrize(
    ("package", "depends"),
    [
        ("foo-gfx90a", ["libc6 (>= 2.36)", same("lib-gfx90a"), "fat"]),
        ("foo-common", ["libc6 (>= 2.36)", "lib (>= 1)", "fat"]),
    ],
)
def test_library_depends(package, depends):
    found = ["libc6 (>= 2.36)", "foo (>= 1)", "lib (>= 1)", "fat"]
    assert library_depends(family(), package, found, SIBLINGS) == depends


@pytest.mark.parametrize(
    ("fields", "added"),
    [
        (
            {"Breaks": "bar (<< 2), other (<< 1)", "Replaces": "bar (<< 2), foo (<< 2)"},
            {
                "Replaces": ["bar-gfx906 (<< 2)", "bar-common (<< 2)"],
                "Breaks": ["bar-gfx906 (<< 2)", "bar-common (<< 2)", "bar-gfx-part (<< 2)"],
            },
        ),
        (
            {"Conflicts": "bar", "Replaces": "bar"},
            {"Replaces": ["bar-gfx906", "bar-common"], "Conflicts": ["bar-gfx906", "bar-gfx-part"]},
        ),
        ({"Replaces": "bar (<< 2)", "Depends": "bar-common"}, {"Replaces": ["bar-gfx906 (<< 2)"]}),
    ],
)
def test_replaces_reaches_the_packages_that_hold_the_files(fields, added):
    assert dependencies.taken_over("foo", fields, ["gfx906"], ["foo"]) == added


def test_dependents_follow_their_libraries():
    needs = {"a-dev": {"meta"}, "meta": {"lib"}, "lib": set(), "tools": {"lib"}, "alone": set()}
    related = followed_by_related("tools", needs, choosing={"a-dev", "lib", "tools", "alone"})
    assert list(related.items()) == [("lib", []), ("tools", ["lib"]), ("a-dev", ["lib"])]


@pytest.mark.parametrize(
    ("line", "is_changed"),
    [
        ("py3compile -p foo:amd64 /usr/lib", True),
        ("py3clean --package=foo", True),
        ("dpkg-query --listfiles 'foo' | xargs ls", True),
        ("dpkg-divert --add \\\n  --package foo --rename /bin/x", True),
        ("mkdir -p foo", False),
        ("dpkg -L foo-data", False),
    ],
)
def test_a_script_is_readdressed_only_where_it_names_the_files_owner(line, is_changed):
    assert readdressed_script(line, "foo", "new") == (line.replace("foo", "new") if is_changed else line)


@pytest.mark.parametrize(
    ("clause", "holds"),
    [
        ("bar", True),
        ("bar (<= 0.5)", False),
        ("bar (>= 0.5)", True),
        ("bar (<< ${binary:Version})", False),
        ("bar [s390x]", False),
        ("bar [linux-any]", True),
        ("bar <nocheck>", False),
        ("bar <!nocheck>", True),
    ],
)
def test_a_restricted_relation(tmp_path, monkeypatch, clause, holds):
    monkeypatch.chdir(write_tree(tmp_path, {"debian/changelog": "foo (1.0) unstable; urgency=low\n"}))
    monkeypatch.delenv("DEB_BUILD_PROFILES", raising=False)
    assert applies(clause, "amd64") == holds
