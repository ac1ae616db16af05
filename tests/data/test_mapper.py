from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from skinseg_d2.data.augment import Augmentation
from skinseg_d2.data.cache import Sample, cache_photos
from skinseg_d2.data.loader import Batches, iterate
from skinseg_d2.data.mapper import TrainMapper
from skinseg_d2.labels.dataset import LabelledPhoto
from skinseg_d2.photo.masks import BoxMask
from skinseg_d2.photo.rle import encode_rle
from skinseg_d2.structures.framing import Framing
from skinseg_d2.structures.segmentation import Region

NAMES = ("psoriasis", "normal_skin")
GEOMETRY = Augmentation(flips=True, shift=0.2, rotate=180, zoom=(0.7, 2), on_lesion=0.7, mosaics=0.5)
seeds = st.integers(0, 2**16).map(np.random.default_rng)


@pytest.fixture(scope="module")
def sample(disc):
    """Red is lesion and green is skin, so an image shows where its labels should be."""
    size = (90, 120)
    lesion = disc(size, 40, 40, 14) & ~disc(size, 40, 40, 5)
    skin = disc(size, 60, 45, 42) & ~lesion
    pixels = np.dstack([lesion, skin, ~(lesion | skin)]).astype(np.uint8) * 255
    return Sample("a.jpg", size, pixels, [Region(0, BoxMask.tight(lesion)), Region(1, BoxMask.tight(skin))])


def redness(item):
    red, _, blue = item["image"].int()
    return red - blue


@given(rng=seeds)
def test_masks_and_boxes_move_with_the_image(sample, rng):
    item = TrainMapper(NAMES, Framing(64), GEOMETRY, instances=True)(sample, [sample], rng)
    instances = item["instances"]
    lesion = instances.gt_masks.tensor[instances.gt_classes == 0].any(0)
    assert (redness(item)[lesion] > -10).all()
    assert (redness(item)[~lesion] > 200).sum() < 4  # a sliver too small to keep
    assert torch.equal(instances.gt_boxes.tensor, instances.gt_masks.get_bounding_boxes().tensor)


@given(rng=seeds)
def test_the_label_map_moves_with_the_image(sample, rng):
    item = TrainMapper(NAMES, Framing(48, long_side=120), GEOMETRY, instances=False)(sample, [sample], rng)
    brightest, channel = item["image"].max(0)
    assert ((channel + 1) % 3 == item["sem_seg"])[brightest > 220].all()


def test_with_no_augmentation_the_photo_is_unchanged(sample):
    square = replace(sample, size=(90, 90), pixels=sample.pixels[:, :90].copy(), regions=sample.regions[:1])
    item = TrainMapper(NAMES, Framing(90), Augmentation(), True)(square, [], np.random.default_rng(0))
    assert (item["image"].permute(1, 2, 0).numpy() == square.pixels).all()
    assert (item["instances"].gt_masks.tensor[0].numpy() == (square.pixels[..., 0] > 0)).all()


def views(sample, augmentation, framing):
    mapper = TrainMapper(NAMES, framing, augmentation, instances=False)
    return [mapper(sample, [], np.random.default_rng(seed)) for seed in range(60)]


def test_crops_of_a_large_photo_find_its_lesion(sample):
    def share_with_lesion(on_lesion):
        crops = views(sample, Augmentation(on_lesion=on_lesion), Framing(32, long_side=120))
        return np.mean([(crop["sem_seg"] == 1).any() for crop in crops])

    assert share_with_lesion(1) == 1
    assert share_with_lesion(0) < 0.7


def test_close_ups_show_both_clear_skin_and_lesions(sample):
    close_ups = views(sample, Augmentation(close_ups=1), Framing(64, long_side=120))
    assert 0.5 < np.mean([(view["sem_seg"] == 2).float().mean() > 0.9 for view in close_ups]) < 0.9


def test_backdrops_and_colours_spare_the_labels_and_the_weak_view(sample):
    (plain, *_), changed = (
        views(sample, augmentation, Framing(64))
        for augmentation in (Augmentation(), Augmentation(brightness=0.5, tint=0.2, noise=9, blur=1))
    )
    assert all(torch.equal(view["weak_image"], plain["image"]) for view in changed)
    assert not any(torch.equal(view["image"], plain["image"]) for view in changed)
    swapped = views(sample, Augmentation(backdrops=1), Framing(64))[0]
    differs = (swapped["image"] != plain["image"]).any(0)
    assert differs[plain["sem_seg"] == 0].all()
    assert not differs[plain["sem_seg"] == 1].any()


def test_the_cache_shrinks_photo_and_masks_alike(tmp_path):
    Image.new("RGB", (800, 600)).save(tmp_path / "a.jpg")
    square = encode_rle(BoxMask(200, 100, np.ones((400, 400), bool)), (600, 800))
    photo = LabelledPhoto(tmp_path / "a.jpg", "a.jpg", 1, (600, 800), "a", False, [("psoriasis", square)])
    (cached,) = cache_photos([photo], NAMES, Framing(40), oversample=1.5)
    assert (cached.size, cached.pixels.shape) == ((600, 800), (60, 60, 3))
    assert cached.regions[0].mask.box == (15, 10, 45, 50)


@pytest.mark.parametrize("workers", [0, 1])
def test_batches_depend_on_the_iteration_alone_and_cover_each_epoch(sample, workers):
    samples = [replace(sample, name=str(number)) for number in range(6)]
    batches = Batches(samples, TrainMapper(NAMES, Framing(32), replace(GEOMETRY, mosaics=0), True), 2, (7,))
    epoch = list(iterate(batches, range(3, 6), workers))
    assert sorted(item["file_name"] for batch in epoch for item in batch) == list("012345")
    assert torch.equal(epoch[1][0]["image"], batches[4][0]["image"])
    assert not torch.equal(epoch[1][0]["image"], batches[1][0]["image"])


@given(rng=seeds)
def test_marks_and_sharpening_change_the_picture_and_no_label(sample, rng):
    plain, marked = (
        TrainMapper(NAMES, Framing(90), changes, instances=True)(sample, [], rng)
        for changes in (Augmentation(), Augmentation(marks=1, sharpen=1.5))
    )
    assert marked["sem_seg"].equal(plain["sem_seg"]) and marked["image"].dtype == torch.uint8
    assert marked["instances"].gt_masks.tensor.equal(plain["instances"].gt_masks.tensor)
    assert (marked["image"] == plain["image"]).float().mean() > 0.3


def test_marks_are_drawn_on_about_their_share_of_the_views(sample):
    plain, *others = (
        TrainMapper(NAMES, Framing(90), Augmentation(marks=share), False)(
            sample, [], np.random.default_rng(seed)
        )
        for seed, share in enumerate([0] + [0.5] * 60)
    )
    assert 15 < sum(not item["image"].equal(plain["image"]) for item in others) < 45


@pytest.mark.parametrize(("photos", "share"), [(50, 1), (200, 1), (800, 0.25)])
def test_the_more_photos_there_are_the_fewer_views_are_changed_strongly(photos, share):
    strong, rng = Augmentation(flips=True, marks=1, tint=0.1, full_up_to=200), np.random.default_rng(0)
    drawn = [strong.for_one_of(photos, rng) for _ in range(400)]
    assert drawn.count(strong) / 400 == pytest.approx(share, abs=0.06)
    assert all(one == strong or (one.flips and not one.marks and 0 < one.tint < 0.1) for one in drawn)
