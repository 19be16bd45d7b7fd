"""A camera that moves through a furnished room of flat rectangles, with exact truth and fresh noise in each image."""

import cv2
import numpy as np

from stereo_depth_ros.camera.rig import StereoRig


def _texture(rng, contrast):
    octaves = (cv2.resize(rng.normal(size=(n, n)), (256, 256), interpolation=cv2.INTER_CUBIC) for n in (6, 24, 96))
    return (rng.uniform(70, 190) + contrast * sum(octaves)).astype(np.float32)


def room(seed, blank=0.4):
    """Rectangles as a corner, two edges and a texture. `blank` is the share of them that is nearly plain."""
    rng = np.random.default_rng(seed)
    faces = [
        ((-2, -1.4, 4.5), (4, 0, 0), (0, 2.4, 0)),
        *(((-2, y, 1.0), (4, 0, 0), (0, 0, 3.5)) for y in (-1.4, 1)),
        *(((x, -1.4, 1.0), (0, 0, 3.5), (0, 2.4, 0)) for x in (-2, 2)),
    ]
    for _ in range(9):
        x, z, turn = rng.uniform(-1.5, 1.2), rng.uniform(1.6, 4), rng.uniform(-0.7, 0.7)
        width, height = rng.choice([0.06, 0.3, 0.7]), rng.uniform(0.5, 1.6)
        faces.append(((x, 1 - height, z), (width * np.cos(turn), 0, width * np.sin(turn)), (0, height, 0)))
    return [(*np.array(face, float), _texture(rng, 0.7 if rng.random() < blank else 14)) for face in faces]


def _view(faces, rig, pose):
    """The image and its depth, drawn at twice the size."""
    size = 2 * rig.width, 2 * rig.height
    camera = np.array([[2 * rig.fx, 0, 2 * rig.cx + 0.5], [0, 2 * rig.fy, 2 * rig.cy + 0.5], [0, 0, 1]])
    image, nearness = np.zeros((2, size[1], size[0]), np.float32)
    columns, rows = np.arange(size[0], dtype=np.float32), np.arange(size[1], dtype=np.float32)[:, None]
    for corner, across, down, texture in faces:
        plane = np.column_stack([across / 255, down / 255, corner - pose[:3, 3]])
        to_texture = np.linalg.inv(camera @ pose[:3, :3].T @ plane).astype(np.float32)
        u, v, w = (a * columns + (b * rows + c) for a, b, c in to_texture)
        seen = (w > nearness) & (np.minimum(u, v) >= -0.5 * w) & (np.maximum(u, v) <= 255.5 * w)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        drawn = cv2.warpPerspective(texture, to_texture, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        image[seen], nearness[seen] = drawn[seen], w[seen]
    return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), nearness[::2, ::2]


def sequence(seed, count, width=320, speed=1.0, noise=2.0, blank=0.4):
    """Left, right, true disparity, rig and pose of each frame. At a speed of 1 the camera moves 4 cm and 0.6°."""
    height = width * 5 // 8
    rig = StereoRig(width, height, 0.7 * width, 0.7 * width, (width - 1) / 2, (height - 1) / 2, (width - 1) / 2, 0.15)
    faces, rng = room(seed, blank), np.random.default_rng(seed)
    step, to_right, pose = np.eye(4), np.eye(4), np.eye(4)
    step[:3, :3] = cv2.Rodrigues(speed * np.array([0.002, 0.01, 0.001]))[0]
    step[:3, 3], to_right[0, 3] = speed * np.array([0.02, 0.005, 0.035]), rig.baseline
    for _ in range(count):
        (left, nearness), (right, _) = _view(faces, rig, pose), _view(faces, rig, pose @ to_right)
        images = ((each + rng.normal(0, noise, each.shape)).clip(0, 255).astype(np.uint8) for each in (left, right))
        truth = np.where(nearness > 0, nearness * np.float32(rig.fx * rig.baseline), np.float32("nan"))
        yield *images, truth, rig, pose
        pose = pose @ step
