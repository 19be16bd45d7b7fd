"""What an adaptation keeps in its folder, so that the same command resumes it."""

import json
import shutil
from pathlib import Path
from typing import Any

from stereo_depth_ros.errors import DataError
from stereo_depth_ros.evaluation.results import METRICS, REPORT
from stereo_depth_ros.result_files import refuse_overwrite, replacing_file
from stereo_depth_training.checkpoint import FILE_NAME

MODEL = "model.onnx"
RESULTS = (MODEL, FILE_NAME, REPORT, METRICS)
FOLDER = "adaptation"


class Workspace:
    """`job` is all that decides the pairs and their labels. `state` has what is done of it, and is empty at first."""

    def __init__(self, out: Path, job: dict[str, Any], overwrite: bool) -> None:
        self.folder, self._job = out / FOLDER, json.loads(json.dumps(job))
        self._file = self.folder / "state.json"
        earlier = self._read()
        changed = [key for key in self._job if earlier and earlier["job"].get(key) != self._job[key]]
        if earlier and changed and earlier["state"] and not overwrite:
            raise DataError(
                f"{out} holds an adaptation with another {changed[0]}. Choose another --out, or pass --overwrite."
            )
        resumes = earlier and not changed and not (overwrite and "finished" in earlier["state"])
        self.state: dict[str, Any] = earlier["state"] if earlier and resumes else {}
        if not self.state:
            refuse_overwrite([out / name for name in RESULTS], overwrite)

    def _read(self) -> dict[str, Any] | None:
        if not self.folder.exists() or (self.folder.is_dir() and not any(self.folder.glob("[!.]*"))):
            return None
        try:
            stored = json.loads(self._file.read_text())
            return {"job": dict(stored["job"]), "state": dict(stored["state"])}
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise DataError(f"{self.folder} is not of this command, or is damaged. Choose another --out.") from error

    def begin(self) -> None:
        """Clears what an earlier job left here. Its results stay until there are new ones."""
        self.update()
        for path in set(self.folder.iterdir()) - {self._file}:
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def update(self, **entries: Any) -> None:
        self.state |= entries
        with replacing_file(self._file) as draft:
            draft.write_text(json.dumps({"job": self._job, "state": self.state}, indent=1))
