"""Libraries that load their kernels from a store, such as rocBLAS. `_gpu/kernel_stores.py` describes each."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..._gpu.file_names import naming
from ..._gpu.kernel_stores import TENSILE_PREFIX, Store, StoreUse, is_store_data, names_for
from ..._gpu.targets import SPIRV, Target, in_order, members_of
from ..._inventory.file import CORRUPT, DOCUMENTS, PLACEHOLDER, WITHOUT_DATA, File
from ..._layout.paths import prefix_processor
from ..findings import ERROR, WARNING, Finding, finding
from ..subject import Item, Subject
from .completeness import a_kernel_file_holds_code
from .duties import Question, served_by_prefix

_TAG = "missing-kernel-store"
_FETCH = "Fetch the real file, as with git lfs pull, and install that."


class _Lack(NamedTuple):
    kind: str  # the same for each GPU that lacks the same thing
    words: str  # they follow the library's name
    may_be_elsewhere: bool = True


def store_findings(question: Question) -> Iterator[Finding]:
    for item in question.subject.items:
        if item.contents.store and item.contents.store.store.needs:
            yield from a_library_finds_its_kernels(question, item, item.contents.store)
        if item.contents.kpack_name is not None:
            yield from _kpack_archives_elsewhere(question, item)
    yield from a_gpus_data_is_no_placeholder(question)


def a_library_finds_its_kernels(question: Question, library: Item, use: StoreUse) -> Iterator[Finding]:
    subject, store = question.subject, use.store
    expected: Sequence[Target | None] = in_order(served_by_prefix(library.path, question.expected_here))
    if not question.expected and not prefix_processor(library.path):
        expected = [None]  # any GPU's kernels will do
    first: dict[tuple[str, str], _Lack] = {}
    targets: dict[tuple[str, str], list[Target]] = defaultdict(list)
    for target in expected:
        if lack := _lack(subject, library, use, target):
            elsewhere = subject.stores.elsewhere(library, use, target) if lack.may_be_elsewhere else ""
            key = (elsewhere, "" if elsewhere else lack.kind)
            first.setdefault(key, lack)
            targets[key] += [target] if target else []
    for key, lack in first.items():
        if elsewhere := key[0]:
            yield _not_checked(library, elsewhere, targets[key])
            continue
        cause = f"{store.library} {lack.words}, so {store.without_it}."
        found = finding(_TAG, library.package, library.path, cause, targets[key])
        yield found._replace(own_severity=ERROR if store.is_vital else WARNING)


def _lack(subject: Subject, library: Item, use: StoreUse, target: Target | None) -> _Lack | None:
    search = subject.stores
    folder = next((each for each in search.folders_of(library, use) if search.has_folder(each, target)), None)
    if folder is None:
        return _Lack("folder", f"looks for its kernels in {search.usual_folder(library, use)}, which does not exist")
    if target is None:
        is_filled = any(_is_of_store(file) and not _fault(file) for file in search.files_named(folder, "*", None))
        return None if is_filled else _Lack("files", f"looks for its kernels in {folder}, which has none")
    # A generic target stands for its GPUs, since a library asks for each by its own name.
    gpus = [] if target.processor == SPIRV else members_of(target.processor)
    return next(filter(None, (_lack_of_gpu(subject, use.store, folder, target, gpu) for gpu in gpus)), None)


def _lack_of_gpu(subject: Subject, store: Store, folder: str, target: Target, gpu: str) -> _Lack | None:
    search = subject.stores
    own_folders = (f"{folder}/{name}" for name in names_for(store.gpu_folders, gpu, target.xnack))
    folder = next((each for each in own_folders if search.has_folder(each, target)), folder)
    for group in store.needs:
        names = names_for(group, gpu)
        found = next(filter(None, (search.files_named(folder, name, target) for name in names)), [])
        if not (found := [file for file in found if _is_of_store(file)]):
            return _Lack(f"{folder} {group}", f"looks in {folder}, and finds no {names[0]} or any name like it")
        if all(map(_fault, found)):
            return _Lack(found[0].path, f"opens {found[0].path}, which is {_fault(found[0])}", may_be_elsewhere=False)
    return None


def _is_of_store(file: File) -> bool:
    """Returns False for what is left in an emptied folder, such as a README or a .gitkeep."""
    return file.looks_like not in ("text", "empty") or is_store_data(file.path)


def _fault(file: File) -> str:
    if file.indexed is not None:
        return "empty or corrupt" if file.looks_like else ""
    return file.looks_like if file.looks_like in (*WITHOUT_DATA, CORRUPT) else ""


def _kpack_archives_elsewhere(question: Question, host: Item) -> Iterator[Finding]:
    targets = defaultdict(list)
    for target in served_by_prefix(host.path, question.expected_here):
        targets[question.subject.stores.kpack_elsewhere(host, target)].append(target)
    return (_not_checked(host, elsewhere, own) for elsewhere, own in targets.items() if elsewhere)


def _not_checked(library: Item, elsewhere: str, targets: list[Target]) -> Finding:
    found = finding(
        "parts-not-checked", library.package, library.path, f"This library's kernels may be {elsewhere}.", targets
    )
    return found._replace(own_remedy="Check the two together.")


def a_gpus_data_is_no_placeholder(question: Question) -> Iterator[Finding]:
    """Reports the files for an expected GPU that a clone without Git LFS, or a failed step, has left without data."""
    subject = question.subject
    found = []
    for package in subject.packages:
        for path, file in package.files.items():
            named = naming(path) if file.looks_like in WITHOUT_DATA and not path.startswith(DOCUMENTS) else None
            # An empty table of tuning results is sound, and Tensile's indexes say which of its files matter.
            must_be_filled = named and is_store_data(path) and not path.endswith(".txt") and TENSILE_PREFIX not in path
            if named and (file.looks_like == PLACEHOLDER or must_be_filled):
                users = question.named_by(named.processors)
                if users or not question.expected:
                    item = finding(_TAG, package.name, path, f"This file of a GPU's data is {file.looks_like}.", users)
                    found.append(item._replace(own_severity=WARNING, own_remedy=_FETCH))
    reported = {item.path for item in a_kernel_file_holds_code(subject)} if found else set()
    return (item for item in found if item.path not in reported)
