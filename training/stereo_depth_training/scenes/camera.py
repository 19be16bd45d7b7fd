"""What real cameras do to a pair. Pairs are [B, 2, 3, H, W].

Each pair's settings are drawn on the host and uploaded together, so the number of operations does not grow with B.
"""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from stereo_depth_training.batch import upload
from stereo_depth_training.scenes.chance import ArrayRng


def photograph(rng: Generator, pairs: Tensor, blind_share: float = 0.0, meters: bool = False) -> tuple[Tensor, Tensor]:
    """From ideal light, 0 to about 1, to whole numbers from 0 to 255. A camera that `meters` sets its own exposure.

    `blind_share` of the pairs get darkness, glare or a cover on one lens or on both. The second result marks them.
    """
    count, _, _, height, width = pairs.shape
    pair, view = (count, 1, 1), (count, 2, 1)
    draws = ArrayRng(rng, pair)
    chance, log_uniform = draws.chance, draws.log_uniform

    grey, dim = chance(0.45), chance(0.22)
    mismatch = np.where(chance(0.15), 0.25, 0.035)
    balance = (rng.normal(0, 0.08, (count, 1, 3)) + rng.normal(0, 0.2, (count, 2, 3)) * mismatch) * ~grey
    gain = np.exp(rng.normal(0, 0.25, pair) + rng.normal(size=view) * mismatch + balance)
    gamma = log_uniform(0.75, 1.35) * np.exp(rng.normal(0, 0.3, view) * mismatch)
    scale = 255 * np.where(dim, log_uniform(0.1, 0.45), 1)
    floor = rng.uniform(0, 20, pair) * chance(0.3)
    noise = np.where(dim, log_uniform(0.15, 2), log_uniform(0.15, 4.5)) * np.ones(view)
    shuffled = rng.permuted(np.tile(np.eye(3), (count, 1, 1)).argmax(1), axis=1)
    mixing = np.where(grey, 1 / 3, np.eye(3)[shuffled])

    blind = chance(blind_share) & np.array([[1, 1], [1, 1], [1, 0], [0, 1]], bool)[rng.integers(4, size=count), :, None]
    level = np.choose(rng.integers(4, size=pair), [0, 255, rng.uniform(0, 20, pair), rng.uniform(0, 255, pair)])
    scale, floor = np.where(blind, 0, scale), np.where(blind, level, floor)
    noise = np.where(blind, rng.choice([0, 1, 3, 8], pair) * rng.random(pair), noise)

    # Vignetting and uneven sensitivity, on a coarse grid.
    x, y = np.meshgrid(np.linspace(-1, 1, 5), np.linspace(-1, 1, 4))
    centre = rng.uniform(-1, 1, (2, count, 1, 1, 1))
    vignette = 1 - rng.uniform(0, 0.07, (count, 1, 1, 1)) * ((x - centre[0]) ** 2 + (y - centre[1]) ** 2)
    uneven = (vignette * (1 + rng.normal(0, 0.4, (count, 2, 4, 5)) * mismatch[..., None])).clip(0.2)

    # A lens blurs, and a camera may sharpen. Rectification smooths the noise too.
    softness = rng.uniform(-0.6, 1, pair) ** 3 * 0.3 + rng.normal(0, 0.02, view) + 0.04
    taps = np.concatenate([softness, 1 - 2 * softness, softness], -1)
    early = chance(0.5)

    device = pairs.device
    exposure = log_uniform(0.25, 0.55)
    tables = (
        gain,
        gamma,
        scale,
        floor,
        noise * early * 1.5,
        noise * ~early,
        ~grey * 0.5,
        exposure,
        blind.any(1)[:, None],
    )
    table = upload(np.stack([np.broadcast_to(one, (count, 2, 3)) for one in tables]).astype(np.float32), device)
    gain_, gamma_, scale_, floor_, before, after, chroma, exposure_, blinded = table[..., None, None]
    mixing_, uneven_, kernels = (
        upload(one.astype(np.float32), device) for one in (mixing, uneven, taps[..., None] * taps[..., None, :])
    )
    generator = torch.Generator(device).manual_seed(int(rng.integers(2**62)))

    pairs = (mixing_[:, None] @ pairs.flatten(3).float()).view(pairs.shape)
    if meters:
        gain_ = gain_ * exposure_ / pairs[..., ::4, ::4].clamp(max=1.5).mean((1, 2, 3, 4), keepdim=True)
    pairs *= gain_
    pairs *= functional.interpolate(uneven_, (height, width), mode="bicubic", align_corners=True)[:, :, None]
    pairs = torch.addcmul(floor_, pairs.clamp_(1e-4, 2).pow_(gamma_), scale_)
    grain = torch.randn(count, 2, 4, height, width, device=device, generator=generator)
    grain = torch.addcmul(grain[:, :, :1], grain[:, :, 1:], chroma)
    padded = functional.pad(pairs.addcmul_(grain, before).view(1, -1, height, width), (1, 1, 1, 1), mode="replicate")
    kernels = kernels[:, :, None].expand(-1, -1, 3, -1, -1).reshape(-1, 1, 3, 3)
    pairs = functional.conv2d(padded, kernels, groups=len(kernels)).view(pairs.shape)
    return pairs.addcmul_(grain, after).round_().clamp_(0, 255), blinded[:, :1, 0] > 0


def add_borders(rng: Generator, pairs: Tensor, share: float) -> tuple[Tensor, Tensor]:
    """The black or smeared borders that a camera's own rectification leaves. Also gives the left view's."""
    count, _, _, height, width = pairs.shape
    shape = (count, 2, 4)
    # For the left, right, top and bottom border: its width in the middle, its slope and its bend.
    widths = np.stack([rng.uniform(0, 60, shape), rng.normal(0, 8, shape), rng.normal(0, 12, shape)])
    widths *= rng.random((3, count, 1, 1)) < np.array([1, 0.6, 0.4]).reshape(3, 1, 1, 1)
    widths *= (rng.random(shape) < 0.5) & (rng.random((count, 1, 1)) < share)
    widths[..., :2] *= min(1, width / 400)
    widths[..., 2:] *= min(1, height / 400)
    alike = rng.random(count) < 0.4
    widths[:, alike, 1] = widths[:, alike, 0]
    rows, columns = np.linspace(-1, 1, height), np.linspace(-1, 1, width)
    edges = [
        np.einsum("pbvs,pn->sbvn", widths[..., sides], np.stack([along**0, along, along**2])).clip(0).astype(np.int64)
        for sides, along in ((slice(2), rows), (slice(2, 4), columns))
    ]
    (left, right), (top, bottom) = (upload(edge, pairs.device) for edge in edges)
    black = upload(rng.random((count, 1, 1, 1)) < 0.5, pairs.device)
    x, y = torch.arange(width, device=pairs.device), torch.arange(height, device=pairs.device)[:, None]
    source = y.clamp(top[:, :, None], height - 1 - bottom[:, :, None]) * width
    source += x.clamp(left[..., None], width - 1 - right[..., None])
    outside = source != y * width + x
    smeared = pairs.flatten(3).gather(3, source.flatten(2)[:, :, None].expand(-1, -1, 3, -1)).view(pairs.shape)
    return smeared.masked_fill_((outside & black)[:, :, None], 0), outside[:, :1]
