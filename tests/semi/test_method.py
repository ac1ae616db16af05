from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from skinseg_d2 import load_config
from skinseg_d2.data.hiding import hide_labels
from skinseg_d2.data.loader import balance
from skinseg_d2.labels.dataset import LabelledPhoto
from skinseg_d2.modeling.pixel_loss import class_shares, dice_and_cross_entropy
from skinseg_d2.runs.build import build_model
from skinseg_d2.semi.losses import confident_loss, halves_loss, mixed_loss
from skinseg_d2.semi.methods import CopyPaste
from skinseg_d2.semi.mixing import paste_both_ways, paste_items, paste_mask, pseudo_labels, taught_item
from skinseg_d2.semi.teachers import Committee, MovingAverage, Teacher
from skinseg_d2.structures.findings import IGNORED
from skinseg_d2.utils.errors import InputError


def test_losses_match_the_authors_figures(oracle_inputs):
    logits, true, pseudo, mask = map(torch.from_numpy, oracle_inputs.bcp_batch().values())
    mask = mask.bool()
    for is_labelled, figures in ((mask, (0.672971, 1.405503)), (~mask, (0.669140, 1.343184))):
        labels = torch.where(is_labelled, true, pseudo)
        regions = torch.stack([is_labelled, ~is_labelled]).float()
        terms = dice_and_cross_entropy(logits, class_shares(labels, logits), regions)
        assert [float(term[0] + 0.5 * term[1]) for term in terms] == pytest.approx(figures, abs=1e-5)
        assert mixed_loss(logits, labels, is_labelled, 0.5).item() == pytest.approx(
            sum(figures) / 2, abs=1e-5
        )
    direct = dice_and_cross_entropy(logits, class_shares(true, logits))
    assert [term.item() for term in direct] == pytest.approx((0.460688, 0.916997), abs=1e-5)
    twice = halves_loss(logits.repeat(2, 1, 1, 1), true.repeat(2, 1, 1))
    assert twice.item() == pytest.approx(0.460688 + 0.916997, abs=1e-5)


@given(st.integers(6, 90))
def test_the_mask_has_one_box_of_two_thirds_the_side(side):
    hole = ~paste_mask(side, 2 / 3)
    box = 2 * side // 3
    assert (hole.any(0).sum(), hole.any(1).sum(), hole.sum()) == (box, box, box**2)


def test_both_directions_follow_equations_1_and_2():
    i, j, p, q = (torch.full((1, 9, 9), value) for value in (1, 2, 3, 4))
    mask = paste_mask(9, 2 / 3)
    inward, outward = paste_both_ways(torch.cat([i, j]), torch.cat([p, q]), mask)
    assert torch.equal(inward, (j * mask + p * ~mask)[0])
    assert torch.equal(outward, (q * mask + i * ~mask)[0])


def test_pseudo_labels_keep_every_lesion_over_the_threshold():
    probabilities = torch.tensor([[0.49, 0.51, 0.0], [0.51, 0.49, 0.0], [0.4, 0.25, 0.35], [0.1, 0.8, 0.1]])
    assert pseudo_labels(probabilities.T.reshape(1, 3, 2, 2), 2, 0.5).flatten().tolist() == [1, 0, 2, 1]


def parts(*options):
    """A student, and the method and moving average that a config with these options gives it."""
    torch.manual_seed(0)
    cfg = load_config(
        "acne/bcp_paper.yaml", ["MODEL.CLASS_NAMES", ("acne",), "MODEL.SEMANTIC.UNET_WIDTH", 2, *options]
    )
    student = build_model(cfg, False)
    return student, CopyPaste.from_config(cfg, student), MovingAverage(student, 0.99, cfg.BCP.STRONG_VIEW)


def batch(value):
    image = torch.full((3, 32, 32), value, dtype=torch.uint8)
    return [{"image": image, "weak_image": image // 2, "sem_seg": torch.ones(32, 32, dtype=torch.uint8)}] * 2


def test_gamma_weights_the_direct_loss_and_the_teacher_gets_no_gradient():
    def losses(gamma):
        _, method, teacher = parts("BCP.GAMMA", gamma)
        found = method.step(batch(200), batch(100), teacher.guess(batch(100))).losses
        sum(found.values()).backward()
        assert all(parameter.grad is None for parameter in teacher.model.parameters())
        return found

    assert set(losses(0)) == {"loss_in", "loss_out"}
    torch.testing.assert_close(losses(1)["loss_labelled"], 10 * losses(0.1)["loss_labelled"])


@pytest.mark.parametrize(("strong_view", "seen"), [(True, 50), (False, 100)])
def test_the_teacher_sees_the_weak_view_and_the_student_the_mix(strong_view, seen):
    (_, method, teacher), shown = parts("BCP.STRONG_VIEW", strong_view), []
    normalise = teacher.model.normalise
    teacher.model.normalise = lambda images: shown.append(images) or normalise(images)
    step = method.step(batch(200), batch(100), teacher.guess(batch(100)))
    assert shown[0].unique().tolist() == [seen]
    assert step.images.unique().tolist() == [100, 200]
    assert (step.labels[step.images[:, 0] == 200] == 1).all()


def test_the_average_covers_weights_and_batch_norm():
    student, _, teacher = parts()
    before = {name: value.clone() for name, value in teacher.model.state_dict().items()}
    for value in student.state_dict().values():
        value += 1
    teacher.follow(student)
    assert teacher.model.training and any("running_var" in name for name in before)
    for name, value in teacher.model.state_dict().items():
        if value.is_floating_point():
            torch.testing.assert_close(value, before[name] + 0.01)


@given(
    st.lists(arrays(np.uint8, (4, 4), elements=st.integers(0, 2)), min_size=2, max_size=2), st.integers(0, 99)
)
def test_pasted_instances_paint_the_pasted_label_map(blocks, seed):
    torch.manual_seed(seed)
    maps = [torch.from_numpy(np.kron(block, np.ones((6, 6), np.uint8))) for block in blocks]
    labelled, taught = (
        taught_item({"image": one.expand(3, -1, -1)}, (one == torch.arange(3)[:, None, None]).float(), 1)
        for one in maps
    )
    mask = paste_mask(24, 2 / 3)
    mixed = paste_items(labelled | {"sem_seg": maps[0]}, taught, mask)
    expected, found = maps[0].where(mask, maps[1]), mixed["instances"]
    assert mixed["image"][0].equal(expected) and mixed["sem_seg"].argmax(0).equal(expected.long())
    painted = (found.gt_masks.tensor * (found.gt_classes[:, None, None] + 1)).sum(0)
    assert (painted == expected)[painted > 0].all() and (painted != expected).sum() < 16
    assert found.gt_boxes.tensor.equal(found.gt_masks.get_bounding_boxes().tensor)


@given(st.integers(1, 900), st.integers(1, 900))
def test_clear_photos_get_about_their_share_however_many_they_are(with_lesions, clear):
    samples = balance([True] * with_lesions, [False] * clear, 0.3)
    share = samples.count(False) / len(samples)
    assert share < 0.4 and (share > 0.2 or samples.count(False) == 5 * clear)


def test_ignored_pixels_get_no_gradient():
    logits, labels = torch.randn(1, 2, 4, 4, requires_grad=True), torch.ones(1, 4, 4, dtype=torch.uint8)
    labels[:, :2] = IGNORED
    sum(dice_and_cross_entropy(logits, class_shares(labels, logits))).backward()
    assert not logits.grad[..., :2, :].any() and logits.grad[..., 2:, :].all()


def photos(group_sizes):
    groups = [f"g{group}" for group, size in enumerate(group_sizes) for _ in range(size)]
    return [
        LabelledPhoto(Path(f"{n}.jpg"), f"{n}.jpg", n, (8, 8), group, False, [("acne", {})])
        for n, group in enumerate(groups)
    ]


@given(st.lists(st.integers(1, 4), min_size=20, max_size=60), st.floats(0.25, 1), st.integers(0, 9))
def test_whole_groups_keep_their_labels_and_the_rest_have_none(sizes, fraction, seed):
    everything = photos(sizes)
    labelled, hidden = hide_labels(everything, fraction, seed)
    assert sorted(photo.id for photo in labelled + hidden) == list(range(len(everything)))
    assert not {photo.group for photo in labelled} & {photo.group for photo in hidden}
    assert 0 <= round(fraction * len(everything)) - len(labelled) < 4
    assert not any(photo.annotations for photo in hidden)
    assert hide_labels(everything[::-1], fraction, seed)[0] == labelled[::-1]


@pytest.mark.parametrize("fraction", [3, 0, 0.001])
def test_a_fraction_that_cannot_be_met_is_named(fraction):
    with pytest.raises(InputError, match="LABELLED_FRACTION"):
        hide_labels(photos([2] * 10), fraction, 0)


def test_unimatch_learns_only_from_confident_guesses():
    guesses = torch.tensor([[5.0, 0.0], [0.0, 1.0], [0.0, 5.0]]).T.reshape(1, 2, 1, 3)
    logits = torch.zeros(1, 2, 1, 3, requires_grad=True)
    confident_loss(logits, guesses.softmax(1)).backward()
    assert logits.grad[0, 1, 0].sign().tolist() == [1, 0, -1]


def test_a_committee_weighs_its_members_at_the_finer_resolution():
    def member(lesion, side):
        teacher = Teacher()
        teacher.guess = lambda _: torch.tensor([1 - lesion, lesion]).view(1, 2, 1, 1).expand(1, 2, side, side)
        return teacher

    members = [member(1.0, 4), member(0.0, 8)]
    torch.testing.assert_close(Committee(members).guess([])[0, 1], torch.full((8, 8), 0.5))
    torch.testing.assert_close(Committee(members, (2, 3)).guess([])[0, 1], torch.full((8, 8), 0.4))
