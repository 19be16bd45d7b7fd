"""Writes a command's results so that a failure, a full disk or a kill never costs the earlier ones.

New results grow in `.partial-<name>/new`, beside their place. Renaming `new` to `whole` is the moment at which they
count. A run that is killed before it leaves a draft to delete, and one killed after it leaves a move to finish. The
next run that writes to the folder does either.
"""

import errno
import fcntl
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from stereo_depth_ros.errors import DataError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def refuse_overwrite(paths: Iterable[Path], overwrite: bool) -> None:
    """Call before the work, with everything that the command will write."""
    for path in paths:
        if path.exists() and not overwrite:
            raise DataError(f"{path} exists. Choose another place, or pass --overwrite.")


def draft_of(folder: Path, names: Sequence[str]) -> Path:
    """Exists inside `replacing`. Temporary files that are put there do not outlast a kill."""
    return folder / f".partial-{names[0]}" / "new"


@contextmanager
def replacing(folder: Path, names: Sequence[str], keep_unfinished: bool = False) -> Iterator[Path]:
    """Yields an empty folder in which to write `names`. If the block raises, `folder` stays as it was.

    Otherwise they replace those in `folder`, and an earlier one that was not written again is removed. With
    `keep_unfinished` and no earlier results, it yields `folder` itself, where a killed run leaves what it has done.
    """
    if folder.exists() and not folder.is_dir():
        raise DataError(f"{folder} is a file, but the results need a folder.")
    for name in names:
        _check_replaceable(folder / name)
    for abandoned in [*folder.glob(".partial-*/new"), *folder.glob(".partial-*/whole")]:
        with suppress(DataError, OSError), _owning(abandoned.parent):  # fails if it is in use, or another user's
            pass
    draft = draft_of(folder, names)
    work = draft.parent
    try:
        with _owning(work):
            draft.mkdir()
            if keep_unfinished and not any((folder / name).exists() for name in names):
                try:
                    yield folder
                except BaseException:
                    for name in names:
                        with suppress(FileNotFoundError):
                            (folder / name).rename(draft / name)
                    raise
                return
            yield draft
            (work / "stale").write_text(json.dumps([name for name in names if not (draft / name).exists()]))
            for path in (*draft.rglob("*"), draft, work / "stale"):
                _sync(path)
            draft.rename(work / "whole")
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise DataError(f"Cannot write to {folder}: {error.strerror}.") from error


@contextmanager
def replacing_file(path: Path) -> Iterator[Path]:
    """Yields the path of a draft that takes the place of `path` when the block ends well."""
    if path.is_dir():
        raise DataError(f"{path} is a folder; name a file.")
    with replacing(path.parent, [path.name]) as draft:
        yield draft / path.name


@contextmanager
def locked(path: Path, if_taken: str) -> Iterator[None]:
    """Raises DataError with `if_taken` while another run holds the lock. A killed run holds none."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise DataError(if_taken) from None
        yield


def _check_replaceable(path: Path) -> None:
    """The only folder among results is a bag."""
    if path.is_dir():
        own = ("metadata.yaml", f"{path.name}.db3", f"{path.name}.mcap")
        if not all(file.name.startswith(own) for file in path.iterdir()):
            raise DataError(f"{path} holds files that this command did not write, so it is not replaced.")
    elif path.exists() and not path.is_file():
        raise DataError(f"{path} is not a plain file, so it is not replaced.")


@contextmanager
def _owning(work: Path) -> Iterator[None]:
    with locked(work / "lock", f"Another run is writing the same results to {work.parent}."):
        _settle(work)
        try:
            yield
        finally:
            _settle(work)
            shutil.rmtree(work, ignore_errors=True)


def _settle(work: Path) -> None:
    """Moves whole results into place, and drops a draft. It can be cut off anywhere, and run again."""
    folder, whole, earlier = work.parent, work / "whole", work / "earlier"
    if whole.exists():
        written = [path.name for path in whole.iterdir()]
        for name in [*json.loads((work / "stale").read_text()), *written]:
            path, new = folder / name, whole / name
            # A file replaces a file in one step. Anything else has to make way first.
            if path.exists() and not (path.is_file() and new.is_file()):
                earlier.mkdir(exist_ok=True)
                path.replace(earlier / name)
            if name in written:
                new.replace(path)
        _sync(folder)
        whole.rmdir()
    for path in (earlier, work / "new"):
        shutil.rmtree(path, ignore_errors=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
