"""The checkpoints of the authors' implementation are renamed to fit ours."""

import re

from torch import Tensor

_PREFIXES = {
    "backbone.": "backbone.bottom_up.body.",
    # The authors store their pyramid from P5 down.
    **{f"backbone.layers.{i}.": f"backbone.bottom_up.body.layer{i + 1}." for i in range(4)},
    **{f"fpn.lat_layers.{i}.": f"backbone.laterals.{2 - i}." for i in range(3)},
    **{f"fpn.pred_layers.{i}.": f"backbone.outputs.{2 - i}.0." for i in range(3)},
    "fpn.downsample_layers.": "backbone.extras.",
    **{f"proto_net.{2 * i}.": f"protonet.coarse.{i}.0." for i in range(3)},
    "proto_net.8.": "protonet.fine.0.",
    "proto_net.10.": "protonet.output.",
    **{f"maskiou_net.maskiou_net.{2 * i}.": f"rescorer.convs.{i}.0." for i in range(5)},
    "maskiou_net.maskiou_net.10.": "rescorer.class_layer.",
    "prediction_layers.0.upfeature.": "head.tower.",
    "prediction_layers.0.bbox_layer.": "head.box_layer.",
    "prediction_layers.0.conf_layer.": "head.class_layer.",
    "prediction_layers.0.mask_layer.": "head.coefficient_layer.",
    "semantic_seg_conv.": "semantic_class_layer.",
}
_LONGEST_PREFIX = re.compile("^(" + "|".join(map(re.escape, sorted(_PREFIXES, key=len, reverse=True))) + ")")


def is_official(weights: dict[str, Tensor]) -> bool:
    return "proto_net.0.weight" in weights


def rename_official(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    return {
        _LONGEST_PREFIX.sub(lambda found: _PREFIXES[found[0]], name): value for name, value in weights.items()
    }
