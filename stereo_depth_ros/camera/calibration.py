"""Calibrations from messages, and from files, whose format is told by their content."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path

import numpy as np

from stereo_depth_ros.camera.formats.benchmarks import KITTI, MIDDLEBURY
from stereo_depth_ros.camera.formats.depthai import DEPTHAI
from stereo_depth_ros.camera.formats.document import Document, Format
from stereo_depth_ros.camera.formats.foreign import describe_binary, describe_text
from stereo_depth_ros.camera.formats.kalibr import EUROC, KALIBR
from stereo_depth_ros.camera.formats.opencv import OPENCV, describes_cameras
from stereo_depth_ros.camera.formats.ros import CAMERA_INFO, OST
from stereo_depth_ros.camera.formats.zed import ZED
from stereo_depth_ros.camera.pinhole import CameraCalibration
from stereo_depth_ros.camera.rig import Size
from stereo_depth_ros.camera.stereo import StereoCalibration
from stereo_depth_ros.errors import CalibrationError
from stereo_depth_ros.text_files import read_text

__all__ = ["CameraCalibration", "StereoCalibration", "load_calibration"]

# Plain text comes first, since looking at a document's tree raises unless it is YAML, JSON or XML.
_FORMATS = (OST, ZED, MIDDLEBURY, KITTI, KALIBR, EUROC, DEPTHAI, CAMERA_INFO, OPENCV)
_READ = f"These formats are read: {', '.join(kind.name for kind in _FORMATS)}."
_SUFFIXES = (".yaml", ".yml", ".json", ".xml", ".txt", ".conf", ".ini", ".npz", ".mat", ".gz")
_UNKNOWN = "it is in none of the known formats"

AnyPath = str | PathLike[str]


def load_calibration(
    paths: AnyPath | Iterable[AnyPath], size: Size | None = None, colour: bool = False
) -> StereoCalibration:
    """From a file, two files with the left one first, or a folder. Its `rig()` judges whether it is sound.

    With the images' `size`, the result is settled on such images; see `StereoCalibration.for_images`.
    """
    calibration = _load([Path(paths)] if isinstance(paths, str | PathLike) else [Path(path) for path in paths])
    return calibration.for_images(size, colour) if size else calibration


def _load(files: Sequence[Path]) -> StereoCalibration:
    if not files:
        raise CalibrationError("No calibration file is given.")
    if len(files) == 1 and files[0].is_dir():
        return _load_folder(files[0])
    return _read([_open(path) for path in files])


def _open(path: Path) -> Document:
    with suppress(OSError):  # read_text names the cause
        if path.is_file():
            with path.open("rb") as file:
                if what := describe_binary(file.read(512)):
                    raise CalibrationError(f"{path}: {what}. {_READ}")
    return Document(path, read_text(path, CalibrationError))


def _read(documents: Sequence[Document]) -> StereoCalibration:
    formats = [_format_of(document) for document in documents]
    with _naming(documents):
        if len(set(formats)) > 1:
            raise CalibrationError(f"these are of different formats: {', '.join(kind.name for kind in formats)}.")
        return formats[0].read(documents)


@contextmanager
def _naming(documents: Sequence[Document]) -> Iterator[None]:
    try:
        yield
    except CalibrationError as error:
        raise CalibrationError(f"{' and '.join(str(document.path) for document in documents)}: {error}") from error


def _format_of(document: Document) -> Format:
    with _naming([document]):
        if not document.text.strip():
            raise CalibrationError("it is empty.")
        for kind in _FORMATS:
            if kind.recognises(document):
                return kind
        raise CalibrationError(f"{describe_text(document.text) or _UNKNOWN}. {_READ}")


def _load_folder(folder: Path) -> StereoCalibration:
    """camera_calibration leaves one result in two formats; that is fine as long as they agree."""
    found: dict[Format, list[Document]] = {}
    causes = []
    for path in sorted(
        [*folder.iterdir(), *folder.glob("cam[01]/sensor.yaml"), *folder.glob("mav0/cam[01]/sensor.yaml")]
    ):
        if path.suffix.lower() in _SUFFIXES and not path.name.startswith("."):
            try:
                document = _open(path)
                found.setdefault(_format_of(document), []).append(document)
            except CalibrationError as error:
                causes.append(str(error))
    if len(found) > 1 and not any(map(describes_cameras, found.get(OPENCV, ()))):
        found.pop(OPENCV, None)
    if not found:
        cause = min(causes, key=lambda cause: _UNKNOWN in cause, default=_READ)
        raise CalibrationError(f"{folder} holds no calibration that can be read. {cause}")
    first, *others = map(_read, found.values())
    if not all(np.allclose(first.left.p + first.right.p, other.left.p + other.right.p, atol=0.01) for other in others):
        names = ", ".join(document.path.name for documents in found.values() for document in documents)
        raise CalibrationError(f"{folder} holds calibrations that differ ({names}). Name the one to use.")
    return first
