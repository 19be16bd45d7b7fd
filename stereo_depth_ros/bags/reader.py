"""One recording, whatever its format and however many files it has."""

from __future__ import annotations

import heapq
import os
import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml
from rosbags import rosbag1, rosbag2

from stereo_depth_ros.bags import salvage
from stereo_depth_ros.bags.messages import Record, type_name
from stereo_depth_ros.bags.salvage import zstd
from stereo_depth_ros.errors import DataError, FrameError

ENDINGS = (".mcap", ".db3", ".bag", ".bag.active", ".mcap.zstd", ".db3.zstd")
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
NEVER = 2**63 - 1


class _Ros1Reader(rosbag1.Reader):
    """rosbags holds an index entry for every message of a ROS 1 bag, in memory. This keeps those of `topics` alone."""

    def __init__(self, path: Path, topics: Collection[str]) -> None:
        super().__init__(path)
        self._topics = topics
        self.counts: Counter[int] = Counter()

    @cached_property
    def _wanted(self) -> set[int]:
        return {connection.id for connection in self.connections if connection.topic in self._topics}

    def read_index_data(self, pos: int, indexes: dict[int, list[Any]]) -> None:
        found: dict[int, list[Any]] = defaultdict(list)
        super().read_index_data(pos, found)
        for connection, entries in found.items():
            self.counts[connection] += len(entries)
            if connection in self._wanted:
                indexes[connection] += entries


class _Part:
    """One file of a bag. It is read through rosbags' index if that is whole, and from its start if not."""

    def __init__(self, path: Path, scratch: Path, damage: dict[Path, str]) -> None:
        self.path, self._damage = path, damage
        self.types: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        self.start, self.end = NEVER, 0
        self._file = self._inflated(scratch) if path.suffix == ".zstd" else path
        with self._file.open("rb") as file:
            magic = file.read(16)
        self._ros1 = magic.startswith(salvage.ROS1_MAGIC)
        self._scan: Callable[[], Iterator[Record]]
        self._indexed = True
        if self._ros1 or magic.startswith(salvage.MCAP_MAGIC):
            self._scan = partial(salvage.read_ros1 if self._ros1 else salvage.read_mcap, self._file)
        elif magic == salvage.SQLITE_MAGIC:
            self._prepare_sqlite(scratch)
        else:
            damage[path] = f"{path} is {'not an MCAP, SQLite or ROS 1 bag' if magic else 'empty'}."
            return
        self._indexed = self._indexed and self._read_index()
        if not self._indexed:
            for record in self._until_damage(self._scan()):
                self.types[record.topic] = record.type
                self.counts[record.topic] += 1
                self.start, self.end = min(self.start, record.time), max(self.end, record.time)

    def _inflated(self, scratch: Path) -> Path:
        target = scratch / self.path.stem
        with zstd.open(self.path) as source, target.open("wb") as file, suppress(EOFError, zstd.ZstdError):
            while block := source.read1(1 << 20):
                file.write(block)
        return target

    def _prepare_sqlite(self, scratch: Path) -> None:
        journals = [Path(f"{self._file}{ending}") for ending in ("-wal", "-journal")]
        journals = [journal for journal in journals if journal.exists() and journal.stat().st_size]
        if journals:  # SQLite mends a database as it opens it, and the recording must stay as it is
            for file in (self._file, *journals):
                shutil.copyfile(file, scratch / file.name)
            self._file, self._indexed = scratch / self._file.name, False
            self._damage[self.path] = f"{self.path} was not closed; the messages that can be read are used."
        elif set("?#%") & set(str(self._file)):  # rosbags puts the path into a URI as it is
            self._indexed = False
        self._scan = partial(salvage.read_sqlite, self._file, bool(journals))

    def _reader(self, topics: Collection[str] = ()) -> Any:
        return _Ros1Reader(self._file, topics) if self._ros1 else rosbag2.Reader(self._file)

    def _read_index(self) -> bool:
        try:
            with self._reader() as reader:
                chunks = getattr(getattr(reader, "storage", None), "chunks", None)
                if chunks is not None and not any(chunk.channel_count for chunk in chunks):
                    return False
                for connection in reader.connections:
                    self.types[connection.topic] = type_name(connection.msgtype)
                    self.counts[connection.topic] += reader.counts[connection.id] if self._ros1 else connection.msgcount
                self.start, self.end = reader.start_time, reader.end_time - 1
        except Exception:  # a damaged file fails in whichever parser or decompressor meets the damage
            return False
        return bool(self.counts)

    def _until_damage(self, records: Iterator[Record]) -> Iterator[Record]:
        try:
            for record in records:
                compressed = not record.ros1 and record.data.startswith(ZSTD_MAGIC)
                yield record._replace(data=zstd.decompress(record.data)) if compressed else record
        except Exception:
            self._damage[self.path] = f"{self.path} is cut off or damaged; the messages before that point are used."

    def _from_index(self, topics: Collection[str], start: int, stop: int) -> Iterator[Record]:
        with self._reader(topics) as reader:
            wanted = [connection for connection in reader.connections if connection.topic in topics]
            for connection, time, data in reader.messages(wanted, start, stop):
                yield Record(connection.topic, type_name(connection.msgtype), time, data, self._ros1)

    def records(self, topics: Collection[str], start: int, stop: int) -> Iterator[Record]:
        """Begins with a nameless record, so that a merge opens the file only when its time has come."""
        if any(self.counts[topic] for topic in topics) and start <= self.end and self.start < stop:
            yield Record("", "", self.start, b"")
            for record in self._until_damage(self._from_index(topics, start, stop) if self._indexed else self._scan()):
                if record.topic in topics and start <= record.time < stop:
                    yield record


class Bag:
    """A bag's folder, or one file of it. The files are never changed."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self._damage: dict[Path, str] = {}
        self._scratch = TemporaryDirectory(prefix="stereo-depth-")
        try:
            self._parts = [_Part(file, Path(self._scratch.name), self._damage) for file in self._files()]
            self.counts: Counter[str] = sum((part.counts for part in self._parts), Counter())
            if not self.counts:
                raise DataError(" ".join([f"{self.path} holds no messages.", *self.damage]))
        except BaseException:
            self._scratch.cleanup()
            raise
        self.types = {topic: type for part in self._parts for topic, type in part.types.items() if self.counts[topic]}
        self.start = min(part.start for part in self._parts)
        self.end = max(part.end for part in self._parts)

    def _files(self) -> list[Path]:
        if self.path.name == "metadata.yaml":
            self.path = self.path.parent
        if not self.path.is_dir():
            if not self.path.exists():
                raise DataError(f"{self.path} does not exist.")
            return [self.path]
        names = {file.name for file in self.path.iterdir() if file.is_file() and not file.name.startswith(".")}
        files = sorted(name for name in names if name.endswith(ENDINGS))
        if not files:
            inner = ", ".join(sorted(str(file.parent) for file in self.path.glob("*/metadata.yaml")))
            raise DataError(
                f"{self.path} holds no .mcap, .db3 or .bag file." + (f" Name one of {inner}." * bool(inner))
            )
        if not any(".bag" in name[-11:] for name in files):
            self._check_metadata(names)
        # Playing a compressed bag leaves the inflated files beside it; rosbag's reindex and compress leave a backup.
        originals = {name: name.removesuffix(".zstd").replace(".orig.bag", ".bag") for name in files}
        return [self.path / name for name, original in originals.items() if name == original or original not in names]

    def _check_metadata(self, present: Collection[str]) -> None:
        metadata = self.path / "metadata.yaml"
        try:
            listed = yaml.safe_load(metadata.read_bytes())["rosbag2_bagfile_information"]["relative_file_paths"]
        except (OSError, yaml.YAMLError, KeyError, TypeError):
            self._damage[metadata] = f"{metadata} is missing or damaged, as when a recording is cut off by a crash."
            return
        for name in {Path(name).name for name in listed}.difference(present):
            self._damage[self.path / name] = f"{self.path / name} is missing from the bag."

    @property
    def damage(self) -> list[str]:
        """What has been found wrong so far, a sentence a file."""
        return list(self._damage.values())

    def topics_of(self, *types: str) -> list[str]:
        return sorted(topic for topic, type in self.types.items() if type in types)

    def records(self, topics: Collection[str], start: int = 0, stop: int = NEVER) -> Iterator[Record]:
        """In the order of recording. Several of these may be read at once."""
        merged = heapq.merge(*(part.records(topics, start, stop) for part in self._parts), key=lambda each: each.time)
        return (record for record in merged if record.topic)

    def first(self, topic: str) -> Any:
        """The first message that can be read."""
        for record in self.records([topic]):
            with suppress(FrameError):
                return record.message()
        raise DataError(" ".join([f"No message on {topic} can be read.", *self.damage]))

    def __enter__(self) -> Bag:
        return self

    def __exit__(self, *_: object) -> None:
        self._scratch.cleanup()
