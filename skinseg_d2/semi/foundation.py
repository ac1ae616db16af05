"""A frozen DINOv2 under small heads learns from the labelled photos, and labels the others for a student.

N: images, C: classes without background, g: patches along a side.
"""

import hashlib
import io
import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from detectron2.config import CfgNode
from torch import Tensor, nn
from tqdm import tqdm

from ..data.cache import Sample
from ..data.loader import balance, samples_for
from ..data.mapper import TrainMapper
from ..data.selection import TrainingData
from ..labels.dataset import LabelledPhoto
from ..labels.seen import dataset_digest
from ..modeling.backbone import create_timm, spaced_blocks
from ..modeling.blocks import bilinear, conv_relu, to_uint8
from ..modeling.pixel_loss import class_shares, segmentation_loss
from ..photo.classes import NORMAL_SKIN, count_lesion_classes
from ..runs.hardware import Hardware
from ..structures.findings import Findings
from ..structures.framing import Framing
from ..utils.cache import cache_folder
from ..utils.errors import InputError
from ..utils.files import atomic_write, file_digest

BLOCKS, WIDTH, FINE_WIDTH = 4, 64, 16
HEADS = 3  # They agree on familiar photos, and their mean is better than any one on others.
CONTRAST_GAIN = 4
CELLS_PER_PATCH = 3
BATCH, RATE, DROPOUT = 6, 0.004, 0.1

logger = logging.getLogger(__name__)


class Head(nn.Module):
    """The patches say what is where, and a thin path on the pixels places the edges.

    Both are set against their surroundings, since a lesion is what differs from the same person's skin.
    """

    def __init__(self, inputs: int, classes: int) -> None:
        super().__init__()
        self.narrow = nn.Sequential(
            nn.Dropout2d(DROPOUT), nn.Conv2d(inputs, WIDTH, 1), nn.BatchNorm2d(WIDTH), nn.ReLU()
        )
        self.whole = nn.Conv2d(2 * WIDTH, WIDTH, 1)
        self.coarse = nn.Sequential(conv_relu(WIDTH, WIDTH, batch_norm=True), nn.Conv2d(WIDTH, FINE_WIDTH, 1))
        self.fine = conv_relu(6, FINE_WIDTH, batch_norm=True)
        self.output = nn.Sequential(
            conv_relu(FINE_WIDTH, FINE_WIDTH, batch_norm=True), nn.Conv2d(FINE_WIDTH, classes + 1, 1)
        )

    def forward(self, patches: Tensor, pixels: Tensor) -> Tensor:
        patches, size = self.narrow(patches.float()), pixels.shape[-2:]
        patches = patches + self.whole(torch.cat([patches.mean((2, 3), True), patches.amax((2, 3), True)], 1))
        around = F.avg_pool2d(F.avg_pool2d(pixels, 4), 5, 1, 2, count_include_pad=False)
        colours = torch.cat([pixels, CONTRAST_GAIN * (pixels - bilinear(around, size))], 1)
        return self.output(bilinear(self.coarse(patches), size) + self.fine(colours))


class FoundationTeacher:
    """The heads and each photo's guess are cached, so a stopped or repeated run does none of the work twice.

    Photos with outlines teach the heads their labels. Bare clear ones teach them only where there is no
    lesion. Nothing depends on the student's window or heads, so recipes share a teacher.
    """

    def __init__(self, cfg: CfgNode, data: TrainingData) -> None:
        self.settings, self.data, self.clear_share = cfg.BCP.DINOV2, data, cfg.DATALOADER.CLEAR_SHARE
        self.hardware, student = Hardware.of(cfg), TrainMapper.from_config(cfg)
        self.student_framing, changes = student.framing, student.augmentation
        changes = replace(changes, mosaics=0, far_views=0, close_ups=changes.close_ups / 2)
        self.mapper = TrainMapper(student.class_names, self._framing(self.settings.SIZE), changes, False)
        learning = dict(self.settings) | {
            "FILE": self.settings.FILE and file_digest(Path(self.settings.FILE))
        }
        digests = [dataset_digest(photos) for photos in (data.labelled, data.clear, data.bare)]
        facts = repr((digests, learning, self.mapper, self.clear_share))
        self.folder = cache_folder("teacher-2") / hashlib.sha256(facts.encode()).hexdigest()[:32]

    def guesses(self, photos: Sequence[LabelledPhoto]) -> list[np.ndarray]:
        """Each photo gets uint8 probabilities (C, h, w) over its whole frame."""
        found = []
        for photo in tqdm(photos, "The teacher labels", unit="photo", delay=1, disable=None):
            file = self.folder / f"{file_digest(photo.path)[:32]}.npz"
            if not file.exists():
                guess = self._guess(photo)
                with atomic_write(file) as stored:
                    np.savez_compressed(stored, guess)
            with np.load(file) as stored:
                found.append(stored["arr_0"])
        return found

    def _guess(self, photo: LabelledPhoto) -> np.ndarray:
        framings = [self._framing(size) for size in sorted(self.settings.LABEL_SIZES)]
        pixels = framings[-1].read(photo.path).pixels
        maps: list[Any] = [framing.scan(pixels, photo.size, self._find).probabilities for framing in framings]
        size = [max(side // 3, 1) for side in framings[-1].working_size(photo.size)[::-1]]
        return (
            np.mean([[cv2.resize(plane, size) for plane in one] for one in maps], 0).round().astype(np.uint8)
        )

    def _framing(self, window: int) -> Framing:
        """The teacher's window shows as much of a photo as the student's does."""
        own = self.student_framing
        return replace(own, window=window, long_side=round(own.long_side * window / own.window))

    def _find(self, windows: np.ndarray) -> list[Findings]:
        heads = self._heads
        with torch.no_grad():
            encoded = self._encode(torch.tensor(windows).permute(0, 3, 1, 2))
            planes = to_uint8(torch.stack([head(*encoded).softmax(1) for head in heads]).mean(0)[:, 1:])
        return [Findings(windows.shape[1:3], None, one) for one in planes.cpu().numpy()]

    @torch.no_grad()
    def _encode(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """RGB images in 0–255 give the patches (N, width, g, g), and the pixels at the logits' size."""
        mean, deviation = (torch.tensor(self._encoder.pretrained_cfg[key]) for key in ("mean", "std"))
        images = ((images / 255 - mean[:, None, None]) / deviation[:, None, None]).to(self.hardware.device)
        with self.hardware.autocast():
            patches = torch.cat(spaced_blocks(self._encoder, images, BLOCKS), 1)
        pixels = F.adaptive_avg_pool2d(images, CELLS_PER_PATCH * patches.shape[-1])
        return patches.half().contiguous(memory_format=torch.channels_last), pixels

    @cached_property
    def _encoder(self) -> Any:
        given = self.settings
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            vit = create_timm("BCP.DINOV2", given.NAME, given.PRETRAINED, given.FILE, dynamic_img_size=True)
        patch = vit.patch_embed.patch_size[0]
        if any(size % patch for size in (given.SIZE, *given.LABEL_SIZES)):
            raise InputError(
                f"BCP.DINOV2.SIZE and LABEL_SIZES must be multiples of {patch} for {given.NAME}."
            )
        return vit.eval().requires_grad_(False).to(self.hardware.device)

    @cached_property
    def _heads(self) -> nn.ModuleList:
        file, inputs = self.folder / "heads.pth", BLOCKS * self._encoder.num_features
        # The teacher has a seed of its own, so that runs of other seeds share it, cached or not.
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            heads = nn.ModuleList(Head(inputs, len(self.mapper.class_names)) for _ in range(HEADS))
            self.hardware.place(heads)
            if file.exists():
                heads.load_state_dict(torch.load(file, self.hardware.device, weights_only=True))
            else:
                logger.info(f"Training the teacher, on {self.settings.NAME}. It is cached in {self.folder}.")
                with_lesions, clear, bare = (
                    samples_for(self.mapper, photos)
                    for photos in (self.data.labelled, self.data.clear, self.data.bare)
                )
                outlined = balance(with_lesions, clear, self.clear_share)
                bare_views = round(self.settings.VIEWS * (self.clear_share or 0.5) * bool(bare) / 2)
                views = self._views(outlined, self.settings.VIEWS - bare_views, has_outlines=True)
                views += self._views(bare, bare_views, has_outlines=False)
                for head in heads:
                    self._train(head, views)
                torch.save(heads.state_dict(), buffer := io.BytesIO())
                with atomic_write(file) as stored:
                    stored.write(buffer.getbuffer())
        return heads.eval()

    def _train(self, head: nn.Module, views: list[tuple[Tensor, ...]]) -> None:
        lesions = slice(1, count_lesion_classes(self.mapper.class_names) + 1)
        optimizer = torch.optim.AdamW(head.parameters(), RATE, weight_decay=0.05)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, RATE, self.settings.STEPS, pct_start=0.1)
        for _ in range(self.settings.STEPS):
            batch = [views[index] for index in torch.randint(len(views), (BATCH,))]
            patches, pixels, shares, is_clear = map(torch.cat, zip(*batch, strict=True))
            logits = head(patches, pixels)
            false_alarms = logits.softmax(1)[:, lesions].sum(1) * is_clear[:, None, None]
            optimizer.zero_grad()
            (segmentation_loss(logits, shares)[0] - torch.log1p(-0.999 * false_alarms).mean()).backward()
            optimizer.step()
            schedule.step()

    def _views(self, samples: Sequence[Sample], count: int, has_outlines: bool) -> list[tuple[Tensor, ...]]:
        """Each view is encoded once and seen many times, since the encoder is nearly all of the cost."""
        rng, names = np.random.default_rng(0), self.mapper.class_names
        is_known = has_outlines or NORMAL_SKIN not in names
        views: list[tuple[Tensor, ...]] = []
        chosen = islice(cycle(rng.permutation(len(samples))), count)
        for index in tqdm(chosen, "The teacher looks", count, unit="view", delay=1, disable=None):
            item = self.mapper(samples[index], [], rng)
            patches, pixels = self._encode(item["image"][None])
            labels = item["sem_seg"][None].to(pixels.device)
            shares = class_shares(labels, pixels.new_empty(1, len(names) + 1, *pixels.shape[-2:]))
            views.append((patches, pixels, shares * is_known, pixels.new_tensor([not is_known])))
        return views
