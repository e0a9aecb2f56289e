import re
import shlex

import pytest
from support.commands import REPOSITORY, run, write_tree

import dh_rocm
from dh_rocm._check.findings import TAGS
from dh_rocm._cli import spec
from dh_rocm._cli.manual import manual_files
from dh_rocm._cli.options import make_parser
from dh_rocm._control import fields
from dh_rocm._errors import size_text
from dh_rocm._formats import limits


@pytest.fixture(scope="module")
def manual(tmp_path_factory):
    return write_tree(tmp_path_factory.mktemp("manual"), manual_files())


def rendered(path):
    result = run("man", "--warnings", "-l", path, env={"MANWIDTH": 200})
    assert result.stderr == ""
    return result.stdout


@pytest.mark.parametrize("command", [*spec.DEBHELPER_COMMANDS, *spec.SUBCOMMANDS], ids=lambda command: command.name)
def test_the_man_page_has_every_option_of_the_help(manual, command):
    flags = set(re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", run(*command.name.split(), "--help").stdout))
    page = rendered(manual / f"{command.name.replace(' ', '-')}.1")
    assert {flag for flag in flags if flag not in page} <= {"-h", "--help", "--version"} < flags | {""}


@pytest.mark.parametrize("command", [*spec.DEBHELPER_COMMANDS, *spec.SUBCOMMANDS], ids=lambda command: command.name)
def test_each_example_is_a_call_that_can_be_pasted(manual, command):
    usage = run(*command.name.split(), "--help").stdout
    page = rendered(manual / f"{command.name.replace(' ', '-')}.1")
    assert command.examples
    for _, line in command.examples:
        assert f"\n  {line}\n" in usage
        assert line in page
        make_parser(command).parse_args(shlex.split(line.partition(command.name)[2].rstrip(')"')))


def test_check_has_another_name(cc):
    arguments = ("--targets", "gfx90a gfx1100", cc.hip())
    assert run("dh-rocm", "check", *arguments, status=1).stdout == run("dh_rocm_check", *arguments, status=1).stdout
    assert "\n  check " in run("dh-rocm", "--help").stdout


def test_every_field_and_variable_is_documented(manual):
    page, reference = rendered(manual / "dh-rocm.7"), (REPOSITORY / "docs/reference.md").read_text()
    variables = [name for names, _ in spec.BUILD_ENVIRONMENT for name in names.split(", ")]
    for name in (*fields.SOURCE_FIELDS, *fields.BINARY_FIELDS, *variables):
        assert name in page
        assert name in reference
    assert "inspect" in rendered(manual / "dh-rocm.1")


def test_the_docs_are_current(manual):
    assert (REPOSITORY / "docs/tags.md").read_text() == (manual / "tags.md").read_text(), "run: make docs"
    assert f"({dh_rocm.__version__})" in (REPOSITORY / "debian/changelog").read_text().partition("\n")[0]


def test_the_manual_has_each_limit_as_the_code_has_it():
    table = (REPOSITORY / "docs/formats.md").read_text().partition("## Limits")[2]
    documented = dict(re.findall(r"^\| `(\w+)` \|.*\| ([\d,.]+(?: [MG]B)?)[^|]*\|$", table, re.MULTILINE))
    values = {name: value for name, value in vars(limits).items() if name.isupper() and name != "MIB"}
    assert documented == {
        name: f"{value:,}" if value % limits.MIB else size_text(value) for name, value in values.items()
    }


def test_sizes_are_in_the_same_units_everywhere():
    for page in (REPOSITORY / "README.md", *(REPOSITORY / "docs").glob("*.md")):
        assert not re.findall(r"\b[KMG]iB\b", page.read_text()), page


@pytest.mark.parametrize(
    ("words", "offers"),
    [
        ("dh-rocm in", "inspect"),
        ("dh-rocm inspect --j", "--json"),
        ("dh-rocm check --lo", "--load"),
        ("dh_rocm_check --fail-on w", "warning"),
        ("dh_rocm_control --ch", "--check"),
    ],
)
def test_bash_completion(manual, words, offers):
    name = words.split()[0]
    script = (
        f". {manual}/completions/{name}; COMP_WORDS=({words}); COMP_CWORD={words.count(' ')}; _{name.replace('-', '_')}"
    )
    assert run("bash", "-c", script + '; echo "${COMPREPLY[@]}"').stdout.strip() == offers


def test_rocm_selects_man_page_help_and_completion(selector, tmp_path):
    run("dpkg-deb", "-x", selector, tmp_path)
    run("pod2man", REPOSITORY / "rocm-select/rocm-select.pod", tmp_path / "rocm-select.1")
    page, usage = rendered(tmp_path / "rocm-select.1"), run(tmp_path / "usr/bin/rocm-select", "--help").stdout
    for command in ("set GFX", "auto", "update", "env [GFX]", "run [--target GFX] -- COMMAND..."):
        assert command in page
        assert f"\n  {command}\n" in usage
    assert run(tmp_path / "usr/bin/rocm-select", "--version").stdout == f"rocm-select {dh_rocm.__version__}\n"
    script = f". {REPOSITORY}/rocm-select/completion.bash; COMP_WORDS=(rocm-select set gfx94); COMP_CWORD=2"
    offers = run("bash", "-c", script + '; _rocm_select; echo "${COMPREPLY[@]}"', env={"DPKG_ROOT": tmp_path})
    assert offers.stdout == "gfx940 gfx941 gfx942\n"


def test_each_link_in_the_manual_leads_somewhere():
    pages = {page: page.read_text() for page in (REPOSITORY / "README.md", *(REPOSITORY / "docs").glob("*.md"))}
    for page, text in pages.items():
        for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / name).resolve() if name else page
            assert target.exists(), (page.name, name)
            headings = re.findall(r"^#+ (.*)", pages.get(target, ""), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            assert not anchor or anchor in anchors, (page.name, name, anchor)


def test_each_tag_has_an_example_and_a_cure():
    sections = dict(re.findall(r"^### (\S+)\n(.*?)(?=^#|\Z)", manual_files()["tags.md"], re.MULTILINE | re.DOTALL))
    assert list(sections) == list(TAGS)
    for name, text in sections.items():
        assert re.search(rf"^{TAGS[name].severity[0].upper()}: \S+: {name}\b", text, re.MULTILINE), name
        assert "**Cure:** " in text, name
