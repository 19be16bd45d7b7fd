"""The failures that a user can fix. Each message names the cause and, where there is one, the fix."""


class StereoError(Exception):
    """Shown to the user as one line, without a traceback."""


class CalibrationError(StereoError, ValueError):
    """A calibration that would give wrong depth."""


class FrameError(StereoError, ValueError):
    """An image or a pair that cannot be matched."""


class SettingsError(StereoError, ValueError):
    """A parameter, option or recipe entry that is unknown or out of range."""


class DataError(StereoError, ValueError):
    """A dataset, bag or output folder that cannot be used as asked."""


class ModelError(StereoError, ValueError):
    """A model or checkpoint that is missing, damaged or of a later format."""


class BackendError(StereoError, RuntimeError):
    """An inference runtime that cannot start, or that failed."""


class FatalBackendError(BackendError):
    """A failure that no retry within this process can fix."""


class EngineError(FatalBackendError):
    """An engine that cannot be built, or is refused. A new process would only spend minutes to fail alike."""
