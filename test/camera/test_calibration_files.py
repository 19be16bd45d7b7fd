"""One made-up rig, written in each format: its rectification must put any point in one row, at its true distance."""

import json
import pickle
import shutil

import cv2
import numpy as np
import pytest
import yaml

from stereo_depth_ros.camera.calibration import load_calibration
from stereo_depth_ros.camera.pinhole import matrix
from stereo_depth_ros.camera.rectification import Rectifier
from stereo_depth_ros.errors import CalibrationError
from test.wall import camera_info, ros_yaml

SIZE = (1280, 720)
K = [np.array([[700.0, 0, 650], [0, 702, 350], [0, 0, 1]]), np.array([[705.0, 0, 630], [0, 704, 365], [0, 0, 1]])]
D = [np.array([-0.17, 0.03, 1e-05, -0.002, 0.0]), np.array([-0.16, 0.02, -0.001, 0.001, 0.0])]
TURN, T = np.array([0.01, -0.02, 0.005]), np.array([[-0.12], [0.002], [-0.003]])
R = cv2.Rodrigues(TURN)[0]
TRANSFORM = np.block([[R, T], [0, 0, 0, 1]])
R1, R2, P1, P2 = cv2.stereoRectify(K[0], D[0], K[1], D[1], SIZE, R, T)[:4]
CAMERAS = [{"d": d, "k": k, "r": r, "p": p} for d, k, r, p in zip(D, K, (R1, R2), (P1, P2), strict=True)]
LISTS = [{name: values.ravel().tolist() for name, values in camera.items()} for camera in CAMERAS]
BODY = np.block([[cv2.Rodrigues(np.array([0.3, 1.5, -0.2]))[0], np.ones((3, 1))], [0, 0, 0, 1]])


def words(values):
    return " ".join(map(str, np.ravel(values)))


def intrinsics(index):
    return K[index][[0, 1, 0, 1], [0, 1, 2, 2]].tolist()


def ost():
    names = {"camera matrix": "k", "distortion": "d", "rectification": "r", "projection": "p"}
    return "".join(
        f"# oST version 5.0 parameters\n\n[image]\n\nwidth\n1280\n\nheight\n720\n\n[narrow_stereo/{side}]\n\n"
        + "".join(
            f"{name}\n" + "\n".join(map(words, np.atleast_2d(camera[key]))) + "\n\n" for name, key in names.items()
        )
        for side, camera in zip(("left", "right"), CAMERAS, strict=True)
    )


def kalibr(first, second):
    lens = {"camera_model": "pinhole", "distortion_model": "radtan", "resolution": list(SIZE)}
    return yaml.safe_dump(
        {
            f"cam{index}": lens
            | {"intrinsics": intrinsics(index), "distortion_coeffs": D[index][:4].tolist()}
            | {name: values.tolist() for name, values in poses.items()}
            for index, poses in enumerate((first, second))
        }
    )


def euroc(index, pose):
    return (
        f"%YAML:1.0\nT_BS:\n  cols: 4\n  rows: 4\n  data: {pose.ravel().tolist()}\nresolution: [1280, 720]\n"
        f"camera_model: pinhole\nintrinsics: {intrinsics(index)}\ndistortion_model: radial-tangential\n"
        f"distortion_coefficients: {D[index][:4].tolist()}\n"
    )


def opencv(suffix, **entries):
    storage = cv2.FileStorage(suffix, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    for name, value in entries.items():
        storage.write(name, value)
    return storage.releaseAndGetString()


def kitti():
    return "calib_time: 01-Jan-2020 10:00:00\n" + "".join(
        f"S_0{i}: 1.28e+03 7.2e+02\nK_0{i}: {words(c['k'])}\nD_0{i}: {words(c['d'])}\nS_rect_0{i}: 1.2e+03 6e+02\n"
        f"R_rect_0{i}: {words(c['r'])}\nP_rect_0{i}: {words(c['p'])}\n"
        for i, c in enumerate(CAMERAS)
    )


def zed():
    keys = ("fx", "fy", "cx", "cy", "k1", "k2", "p1", "p2", "k3")
    sections = {
        f"{side}_CAM_HD": zip(keys, [*intrinsics(index), *D[index]], strict=True)
        for index, side in enumerate(("LEFT", "RIGHT"))
    }
    stereo = ("Baseline", "TY_HD", "TZ_HD", "RX_HD", "CV_HD", "RZ_HD")
    sections["STEREO"] = zip(stereo, [*T.ravel() * -1000, *TURN], strict=True)
    return "".join(f"[{name}]\n" + "".join(f"{k}={v}\n" for k, v in rows) for name, rows in sections.items())


def oak(links, kind=0, scale=1):
    """`links` has, by socket, the next socket and the transform to it."""

    def camera(socket):
        to, pose = links.get(socket, (-1, np.eye(4)))
        link = {"toCameraSocket": to, "rotationMatrix": pose[:3, :3].tolist()}
        link["translation"] = dict(zip("xyz", pose[:3, 3] * 100, strict=True))
        k = K[socket - 1].copy()
        k[1, 2] += 40  # the sensor has 800 rows
        k[:2] *= scale
        lens = {"intrinsicMatrix": k.tolist(), "distortionCoeff": [*D[socket - 1], *[0] * 9], "cameraType": kind}
        return [socket, {"width": 1280 * scale, "height": 800 * scale, "extrinsics": link, **lens}]

    stereo = {"leftCameraSocket": 1, "rightCameraSocket": 2}
    return json.dumps({"cameraData": [camera(2), camera(0), camera(1)], "stereoRectificationData": stereo})


def orb_slam():
    return "%YAML:1.0\n# Camera\nCamera.fx:500.0\nLEFT.width:1280\nLEFT.height:720\n" + "".join(
        f"{side}.{name.upper()}: !!opencv-matrix\n   rows: 1\n   cols: {len(values)}\n   dt: d\n   data:{values}\n"
        for side, camera in zip(("LEFT", "RIGHT"), LISTS, strict=True)
        for name, values in camera.items()
    )


LENSES = {"M1": K[0], "D1": D[0], "M2": K[1], "D2": D[1]}
FILES = {
    "ros": [ros_yaml(camera_info("left", *SIZE, **camera)) for camera in LISTS],
    "ost": [ost()],
    "json": [
        json.dumps({"width": 1280, "height": 720} | {k.upper(): v for k, v in c.items()}, indent="\t") for c in LISTS
    ],
    "topic echo": [yaml.safe_dump({"width": 1280, "height": 720} | camera) + "---\n" for camera in LISTS],
    "kalibr": [kalibr({}, {"T_cn_cnm1": TRANSFORM})],
    "kalibr with an imu": [kalibr({"T_cam_imu": BODY}, {"T_cam_imu": TRANSFORM @ BODY})],
    "euroc": [euroc(0, BODY), euroc(1, BODY @ np.linalg.inv(TRANSFORM))],
    "opencv": [opencv(".yml", R=R, T=T, R1=R1, R2=R2, P1=P1, P2=P2), opencv(".yml", **LENSES)],
    "opencv xml": [opencv(".xml", **LENSES, R=R, T=T, image_width=1280, image_height=720)],
    "opencv json": [
        opencv(
            ".json", K_LEFT=K[0], distCoeffsL=D[0], cameraMatrix2=K[1], right_D=D[1], R=TURN, T=T, Size=np.int32(SIZE)
        )
    ],
    "opencv without spaces": [orb_slam()],
    "oak": [oak({1: (2, TRANSFORM), 2: (0, BODY)})],
    "oak at twice the size, through its colour camera": [oak({1: (0, BODY @ TRANSFORM), 2: (0, BODY)}, scale=2)],
    "kitti": [kitti()],
    "zed": [zed()],
    "zed with one translation": [zed().replace("TY_HD", "TY").replace("TZ_HD", "TZ")],
}
MIDDLEBURY = (
    "cam0=[500 0 300; 0 500 240; 0 0 1]\ncam1=[500 0 330; 0 500 240; 0 0 1]\nbaseline=100\nwidth=640\nheight=480"
)
ROWS = [f"500 0 320 {tx} 0 500 240 0 0 0 1 0" for tx in (0, -250, 20, -180)]


def write(folder, texts):
    """Under names that tell nothing."""
    paths = [folder / f"{index}.txt" for index in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text.encode())
    return paths


@pytest.mark.parametrize("windows", [False, True])
@pytest.mark.parametrize("kind", FILES)
def test_each_format_rectifies_the_rig(tmp_path, kind, windows):
    texts = ["\ufeff" + text.replace("\n", " \r\n").replace(": ", ":\xa0") if windows else text for text in FILES[kind]]
    calibration = load_calibration(write(tmp_path, texts), SIZE)
    assert calibration == load_calibration(tmp_path, SIZE)
    points = np.random.default_rng(0).uniform((-0.7, -0.4, 1.5), (0.7, 0.4, 6), (50, 3))
    seen = []
    for camera, k, d, pose in zip(
        (calibration.left, calibration.right), K, D, (np.zeros((2, 3)), (TURN, T)), strict=True
    ):
        raw = cv2.projectPoints(points, *pose, k, d)[0]
        seen.append(
            cv2.undistortPoints(raw, matrix(camera.k), np.array(camera.d), R=matrix(camera.r), P=matrix(camera.p))
        )
    (x, y), (x_right, y_right) = (pixels[:, 0].T for pixels in seen)
    rig = calibration.rig()
    assert y == pytest.approx(y_right, abs=0.01)
    rays = np.hypot(np.hypot((x - rig.cx) / rig.fx, (y - rig.cy) / rig.fy), 1)
    assert rays * rig.depth_at(x - x_right - rig.offset) == pytest.approx(np.linalg.norm(points, axis=1), rel=1e-3)


def test_middlebury(tmp_path):
    rig = load_calibration(write(tmp_path, [MIDDLEBURY])).rig()
    assert (rig.width, rig.height, rig.fx, rig.offset, rig.baseline) == (640, 480, 500, -30, 0.1)


@pytest.mark.parametrize("labels", [False, True])
def test_kitti_odometry_takes_the_cameras_that_fit_the_images(tmp_path, labels):
    calibration = load_calibration(write(tmp_path, ["\n".join(f"P{i}: " * labels + row for i, row in enumerate(ROWS))]))
    assert calibration.rig((640, 480)).baseline == 0.5
    assert calibration.for_images((640, 480), colour=True).rig().baseline == pytest.approx(0.4)
    for size in ((320, 240), (571, 429), (717, 538), (680, 510), (752, 480), (640, 400)):
        with pytest.raises(CalibrationError, match="states no size, has its centre at"):
            calibration.rig(size)


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(ROWS),
        f"P0: {ROWS[0]}\nP1: {ROWS[1]}",
        MIDDLEBURY.partition("\nwidth")[0],
        FILES["opencv"][1] + "R: [0, 0, 0]\nT: [-0.1, 0, 0]",
    ],
)
def test_a_size_that_is_asked_for_can_be_stated_as_the_message_says(tmp_path, text):
    size = (1400, 780) if "M1" in text else (717, 538)
    with pytest.raises(CalibrationError, match="`image_width: W` and `image_height: H`"):
        load_calibration(write(tmp_path, [text]), size)
    stated = write(tmp_path, ["{}\nimage_width: {}\nimage_height: {}\n".format(text, *size)])
    assert load_calibration(stated).rig().width == size[0]


FIVE, EIGHT = "k1=-0.1\nk2=0.02\np1=0.003\np2=0.004\nk3=0.05\n", "k1=1\nk2=2\np1=0\np2=0\nk3=3\nk4=4\nk5=5\nk6=6\n"


@pytest.mark.parametrize(
    ("mode", "full", "model", "d"),
    [
        ("k1=-0.1\nk2=0.02\n", "", "plumb_bob", (-0.1, 0.02, 0, 0, 0)),
        (FIVE + "k4=0\n", "k1=0\nk2=0\n", "plumb_bob", (-0.1, 0.02, 0.003, 0.004, 0.05)),
        ("k1=1\nk2=2\nk3=3\nk4=4\n", "", "equidistant", (1, 2, 3, 4)),
        ("k1=1\nk2=2\nk3=3\nk4=0\n", "", "equidistant", (1, 2, 3, 0)),
        ("k1=1\nk2=2\np1=0\np2=0\nk3=3\nk4=4\n", "", "equidistant", (1, 2, 3, 4)),
        (FIVE, EIGHT, "rational_polynomial", (1, 2, 0, 0, 3, 4, 5, 6)),
        ("", EIGHT, "rational_polynomial", (1, 2, 0, 0, 3, 4, 5, 6)),
        (EIGHT, "", "rational_polynomial", (1, 2, 0, 0, 3, 4, 5, 6)),
        (FIVE, EIGHT + "s1=7\ns4=8\n", "rational_polynomial", (1, 2, 0, 0, 3, 4, 5, 6, 7, 0, 0, 8)),
    ],
)
def test_a_zed_files_lens_model_follows_from_its_terms(tmp_path, mode, full, model, d):
    text = "[STEREO]\nBaseline=63\nRX_VGA=0\nCV_VGA=0\nRZ_VGA=0\n" + "".join(
        f"[{side}_CAM_VGA]\nfx=300\nfy=300\ncx=330\ncy=190\n{mode}" + f"[{side}_DISTO]\n{full}" * bool(full)
        for side in ("LEFT", "RIGHT")
    )
    calibration = load_calibration(write(tmp_path, [text]))
    assert [(camera.distortion_model, camera.d) for camera in (calibration.left, calibration.right)] == [(model, d)] * 2


def test_an_oak_file_also_fits_the_images_that_the_device_has_rectified(tmp_path):
    rig = Rectifier(load_calibration(write(tmp_path, FILES["oak"]), (640, 400)), (640, 400), raw=False).rig
    assert (rig.fx, rig.fy, rig.cx, rig.cy, rig.offset) == (352.5, 352, 315, 202.5, 0)
    assert rig.baseline == pytest.approx(np.linalg.norm(T))
    fisheye = load_calibration(write(tmp_path, [oak({1: (2, TRANSFORM)}, kind=1)])).left
    assert (fisheye.distortion_model, fisheye.d) == ("equidistant", tuple(D[0][:4]))


@pytest.mark.parametrize(
    ("name", "save", "cause"),
    [
        ("stereo.npz", lambda path: np.savez(path, K1=K[0]), "NumPy file.*FileStorage"),
        ("k.npy", lambda path: np.save(path, K[0]), "NumPy file"),
        ("stereo.txt", lambda path: path.write_bytes(pickle.dumps(LISTS)), "pickle"),
        ("left.png", lambda path: cv2.imwrite(str(path), K[0].astype("u1")), "an image"),
        ("cam0.yaml", lambda path: path.write_text("%YAML:1.0\nprojection_parameters:\n  p1: 0.1\n"), "VINS.*lack"),
        ("orb.yaml", lambda path: path.write_text("%YAML:1.0\nCamera.fx: 400.0\nCamera.bf:40.0\n"), "ORB-SLAM"),
        ("notes.txt", lambda path: path.write_text("Left: fx = 400: good\n\t[see: mail"), "none of the known"),
        ("page.xml", lambda path: path.write_text("<html><p>Not found"), "none of the known"),
    ],
)
def test_a_file_of_another_kind_is_named_with_the_formats_that_are_read(tmp_path, name, save, cause):
    save(tmp_path / name)
    for given in (tmp_path / name, tmp_path) if name.endswith((".npz", ".yaml", ".txt")) else [tmp_path / name]:
        with pytest.raises(CalibrationError, match=rf"{name}: .*{cause}.*formats are read: .*Kalibr"):
            load_calibration(given)


def test_four_coefficients_without_a_model_never_pass_for_plumb_bob(tmp_path):
    fisheye = ost().replace(" 0.0\n\nrectification", "\n\nrectification")
    assert load_calibration(write(tmp_path, [fisheye])).left.distortion_model == "equidistant"
    infos = [json.dumps({"width": 1280, "height": 720} | camera | {"d": camera["d"][:4]}) for camera in LISTS]
    calibration = load_calibration(write(tmp_path, infos))
    assert Rectifier(calibration, SIZE, raw=False).rig.baseline == pytest.approx(np.linalg.norm(T))
    with pytest.raises(CalibrationError, match="distortion_model is ''"):
        Rectifier(calibration, SIZE, raw=True)


def test_a_calibration_of_raw_cameras_does_not_pass_for_one_of_rectified_images(tmp_path):
    with pytest.raises(CalibrationError, match="raw cameras only"):
        load_calibration(write(tmp_path, FILES["kalibr"])).check_rectified()


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ([""], "it is empty"),
        (["a: 1"], "none of the known formats"),
        ([MIDDLEBURY + "\ndoffs=12"], "doffs is 12"),
        (["camera_matrix: [1"], "not valid YAML"),
        (['{"K": '], "not valid JSON"),
        (["x" * 1_000_001], "larger than 1 MB"),
        (FILES["ros"][:1], "two cameras are needed"),
        (FILES["ros"][::-1], "swapped"),
        ([FILES["ros"][0], ost()], "different formats"),
        ([text.replace("projection", "other") for text in FILES["ros"]], "projection_matrix is missing"),
        ([ost().replace(".", ",")], "distortion holds '-0,17'"),
        ([ost()[:-12]], "projection must hold 12 numbers"),
        ([MIDDLEBURY.replace("=100", "=100,5")], "baseline holds '100,5'"),
        ([MIDDLEBURY.replace("=640", "=nan")], "whole pixels"),
        ([zed(), zed()], "only one"),
        ([zed().replace("_HD", "_VGA")], "calibrates 672x376, not 1280x720"),
        ([FILES["kalibr"][0].replace("pinhole", "omni")], "omni"),
        ([kalibr({}, {"T_cn_cnm1": TRANSFORM.T})], "last row"),
        (FILES["euroc"][::-1], "swapped"),
        (FILES["opencv"][:1], "intrinsics .* are missing"),
        ([opencv(".yml", **LENSES, R=R, T=T * 1000)], "other units"),
        ([opencv(".yml", **LENSES, R=R, T=T / 1000)], "kilometres"),
        (["%YAML:1.0\nK: " + "[" * 99_999], "not valid YAML"),
        ([oak({1: (2, TRANSFORM)}, scale=3)], "3840x2400; 1280x720 is no mode"),
        ([oak({1: (2, TRANSFORM)}, kind=2)], "cameraType 2"),
        ([oak({1: (0, TRANSFORM)})], "no extrinsics lead"),
        ([oak({1: (2, TRANSFORM), 2: (1, BODY)})], "loop"),
        ([opencv(".yml", **LENSES, R=R, T=T[[1, 0, 2]])], "side by side"),
        ([opencv(".yml", **LENSES | {"D1": D[0][:4]}, R=R, T=T)], "two lens models"),
    ],
)
def test_the_cause_is_named(tmp_path, texts, cause):
    with pytest.raises(CalibrationError, match=cause):
        load_calibration(write(tmp_path, texts), SIZE).rig()


def test_a_folder_may_hold_one_calibration_twice_but_not_two(tmp_path):
    write(tmp_path, [*FILES["ros"], ost(), "a note"])
    assert load_calibration(tmp_path).rig().baseline == pytest.approx(np.linalg.norm(T))
    write(tmp_path, [*FILES["ros"], MIDDLEBURY])
    with pytest.raises(CalibrationError, match="calibrations that differ"):
        load_calibration(tmp_path)


def test_a_folder_may_hold_the_pose_of_another_sensor(tmp_path):
    write(tmp_path, [kitti(), f"calib_time: 01-Jan-2020 10:00:00\nR: {words(R)}\nT: 0.1 0.2 0.3\n"])
    assert load_calibration(tmp_path).rig().baseline == pytest.approx(np.linalg.norm(T))


def test_an_archive_is_named_as_one(tmp_path):
    archive = shutil.make_archive(tmp_path / "calibrationdata", "gztar", tmp_path, write(tmp_path, [ost()])[0].name)
    with pytest.raises(CalibrationError, match="Unpack it"):
        load_calibration(archive)


@pytest.mark.parametrize("kind", FILES)
def test_a_damaged_file_never_crashes(tmp_path, kind):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(25):
        text = FILES[kind][0]
        start = rng.integers(len(text))
        damaged = text[:start] + rng.choice(["", "x", "\n", "nan", "[", "0"]) + text[start + rng.integers(1, 60) :]
        try:
            load_calibration(write(tmp_path, [damaged, *FILES[kind][1:]]), SIZE).rig()
        except CalibrationError:
            refused += 1
    assert refused > 5
