"""`stereo-train`. Each command imports torch only when it runs, so that help comes at once."""

from stereo_depth_ros.console import gather, run

app = gather(
    __name__,
    ("adapt", "train", "export", "weights", "analyse", "experiment"),
    "Adapts, trains, analyses and exports stereo networks.",
)


def main() -> None:
    run(app, "stereo-train")
