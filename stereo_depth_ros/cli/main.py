"""`stereo-depth`."""

from stereo_depth_ros.console import gather, run

app = gather(
    "stereo_depth_ros.cli",
    ("node", "demo", "match", "check", "align", "evaluate", "replay", "pack", "engine", "bench"),
    "Stereo images in, an edge-preserving point cloud out.",
    # These hand what they do not know, such as --ros-args, on to ROS.
    open_ended=("node", "demo"),
)


def main() -> None:
    run(app, "stereo-depth")


if __name__ == "__main__":
    main()
