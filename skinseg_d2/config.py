"""This project adds these keys to Detectron2's config."""

from functools import reduce
from operator import getitem

import torch
from detectron2.config import CfgNode
from detectron2.data import DatasetCatalog, Metadata, MetadataCatalog

from .photo.classes import normalise_name, order_classes
from .structures.framing import Framing

# Upstream's main branch has these keys and release 0.6 does not. A run made on either must open on both.
NEWER_KEYS = {
    "FLOAT32_PRECISION": "",
    "DATALOADER.REPEAT_SQRT": True,
    "MODEL.ROI_BOX_HEAD.USE_FED_LOSS": False,
    "MODEL.ROI_BOX_HEAD.USE_SIGMOID_CE": False,
    "MODEL.ROI_BOX_HEAD.FED_LOSS_FREQ_WEIGHT_POWER": 0.5,
    "MODEL.ROI_BOX_HEAD.FED_LOSS_NUM_CLASSES": 50,
    "SOLVER.BASE_LR_END": 0.0,
    "SOLVER.NUM_DECAYS": 3,
    "SOLVER.RESCALE_INTERVAL": False,
}


def default_device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def add_skinseg_config(cfg: CfgNode) -> None:
    for key, value in NEWER_KEYS.items():
        *parents, leaf = key.split(".")
        reduce(getitem, parents, cfg).setdefault(leaf, value)
    # A run's own config is set to predict. These are the KEY, VALUE pairs that differed in its training.
    cfg.TRAINED_WITH = ()

    cfg.MODEL.DEVICE = default_device()
    cfg.MODEL.PRECISION = "auto"  # bfloat16 where the hardware has it; or "float32", "bfloat16"
    cfg.MODEL.CLASS_NAMES = ()  # filled in from the training data or the checkpoint
    cfg.MODEL.ENCODER_ONLY = False  # start training from the encoder of MODEL.WEIGHTS, under new heads
    cfg.MODEL.WEIGHTS_FORMAT = ""  # "RGB" or "BGR": what MODEL.WEIGHTS read, if their file does not say
    cfg.MODEL.PIXEL_MEAN = [123.675, 116.28, 103.53]
    cfg.MODEL.PIXEL_STD = [58.395, 57.12, 57.375]

    encoder = cfg.MODEL.TIMM = CfgNode()
    encoder.NAME = "resnet50.a1_in1k"
    encoder.PRETRAINED = True
    encoder.FILE = ""  # a local file of timm weights, in place of the download
    encoder.STRIDES = (8, 16, 32)  # the stages to return; stride 2^k is named ck
    encoder.FROZEN_STRIDE = 0  # stages up to this stride keep their weights, which shortens a step
    encoder.DCN_INTERVAL = 0  # every n-th 3×3 in each of C3–C5 is deformable; 0 for none

    yolact = cfg.MODEL.YOLACT = CfgNode()
    yolact.WIDTH = 256  # of the FPN and the head
    yolact.BATCH_NORM = False  # in the FPN and the protonet
    yolact.PROTO_WIDTHS = (256, 256, 256, 256)  # the protonet's 3×3s; the last follows the enlargement
    yolact.PROTOTYPES = 32
    yolact.ANCHOR_SIZES = (24, 48, 96, 192, 384)  # of P3–P7, in pixels of the window
    yolact.MASKS_PER_IMAGE = 100  # positives that train their mask
    yolact.RESCORE = True  # the mask-IoU net; needs INPUT.SIZE of 256 or more
    # False: the authors' training-only head on P3. True: a head on the protonet that draws the label map.
    yolact.SEMANTIC_LABELS = False
    yolact.LOSS_WEIGHTS = CfgNode(
        {"CLASS": 1.0, "BOX": 1.5, "MASK": 6.125, "MASK_IOU": 25.0, "SEMANTIC": 1.0}
    )
    yolact.LOSS_WEIGHTS.DETAIL = 0.0  # extra weight of small lesions and of edges in the label map's loss
    yolact.SCORE_THRESH_TEST = 0.05  # for AP; label maps use the threshold chosen on val
    yolact.NMS_THRESH_TEST = 0.5
    yolact.CANDIDATES_PER_CLASS = 3000

    semantic = cfg.MODEL.SEMANTIC = CfgNode()
    semantic.HEAD = "UNetDecoder"  # a name in SEMANTIC_HEAD_REGISTRY
    semantic.UNET_WIDTH = 16  # first width of build_unet_encoder; it doubles at each of four levels
    semantic.DECODER_WIDTHS = ()  # coarse to fine, one for each skip; empty for the encoder's own
    semantic.DECODER_CONVS = 2  # 3×3s at each level
    semantic.ALIGN_CORNERS = True  # of the decoder's enlargements
    semantic.TEST_FLIPS = False  # average over the four flips when predicting
    semantic.PIXEL_THRESH_TEST = 0.5  # of either model's `labels` output; a run stores the one chosen on val

    cfg.INPUT.FORMAT = "RGB"
    cfg.INPUT.MASK_FORMAT = "bitmask"
    cfg.INPUT.SIZE = 550  # side of the network's square window
    cfg.INPUT.MAX_STRETCH = 1.6  # a longer photo keeps its shape and spans several windows; 0 for no limit
    cfg.INPUT.LOOK_AGAIN = True  # at skin that fills little of the photo, and at small lesions
    # With neither of the next two a photo fills one window. Training fills them in:
    cfg.INPUT.TILE_SIZE = ()  # (height, width) of a photo that fills a window; set if the data are tiles
    cfg.INPUT.SOURCE_SIDE = 0  # the long side of the photos that the tiles were cut from, if known
    cfg.INPUT.LONG_SIDE = 0  # photos are scaled to this and worked in several windows
    cfg.INPUT.MAX_LONG_SIDE = 0  # if not 0, LONG_SIDE becomes the training photos' own, up to this

    augment = cfg.INPUT.AUGMENT = CfgNode()
    augment.FLIPS = True  # left-right and up-down
    augment.QUARTER_TURNS = False
    augment.SHIFT = 0.0  # up to this share of the window
    augment.ROTATE = 0.0  # up to this many degrees
    augment.ZOOM = (1.0, 1.0)
    augment.CLOSE_UPS = 0.0  # share of views that are close-ups, most of them of clear skin
    augment.FAR_VIEWS = 0.0  # share of views from two to four times as far
    augment.ON_LESION = 0.7  # share of windows placed on a lesion, in photos larger than the window
    augment.MOSAICS = 0.0  # share of samples made of four quarters, each from another photo and on a lesion
    augment.BACKDROPS = 0.0  # share of samples given a drawn backdrop; needs normal_skin labels
    augment.MARKS = 0.0  # share of samples with lettering or hairs drawn over them
    augment.BRIGHTNESS = 0.0  # this and the next two: gains within 1 ± the value
    augment.CONTRAST = 0.0
    augment.SATURATION = 0.0
    augment.TINT = 0.0  # a gain for each colour channel
    augment.BLUR = 0.0  # the largest deviation in pixels, on a quarter of the samples
    augment.SHARPEN = 0.0  # the largest gain of fine detail, on half of the samples that are not blurred
    augment.NOISE = 0.0  # the largest deviation in grey levels, on a quarter of the samples
    augment.FULL_UP_TO = 0  # with n times as many labelled photos, all but one view in n are mild; 0 for none

    cfg.DATASETS.VAL = ()  # picks the best checkpoint and the thresholds
    cfg.DATASETS.LABEL_FRAME = "auto"  # where EXIF-rotated photos were labelled: "upright" or "raw"
    cfg.DATASETS.CLEAR_DIR = ""  # a folder of photos known to show no lesion; they need no outlines
    cfg.DATALOADER.FILTER_EMPTY_ANNOTATIONS = False
    cfg.DATALOADER.CLEAR_SHARE = 0.3  # of the labelled samples, for sources with no lesion; 0: as they come

    cfg.SOLVER.OPTIMIZER = "sgd"  # or "adamw"
    cfg.SOLVER.ENCODER_LR_FACTOR = 1.0
    cfg.SOLVER.OFFSET_LR_FACTOR = 1.0  # of the layers that move a deformable convolution's taps

    cfg.TEST.DETECTIONS_PER_IMAGE = 1000  # in each window; the evaluators score all of them
    cfg.TEST.PIXEL_THRESHOLDS = (0.5,)  # the lesion probabilities that val chooses among

    bcp = cfg.BCP = CfgNode()
    bcp.ENABLED = False  # unlabelled photos, in a folder or in DATASETS.TRAIN, also switch it on
    bcp.METHOD = "bcp"  # or the controls "mean_teacher" (no copy-paste), "unimatch" and "labelled_only"
    bcp.LABELLED_FRACTION = 1.0  # the rest of DATASETS.TRAIN is used without its labels
    bcp.SPLIT_SEED = -1  # which groups are labelled; -1 for SEED
    bcp.UNLABELLED_DIR = ""  # a folder of photos with no labels
    bcp.GROUP_PATTERN = ""  # this or the next names the folders' patients, as for `skinseg data split`
    bcp.GROUPS_FILE = ""
    # "dinov2", "ema" (the student's moving average) or "both". "auto" is dinov2 for instances, else ema.
    bcp.TEACHER = "auto"
    bcp.PRETRAIN_ITERS = 10000  # the first stage, before a moving average teaches; MAX_ITER counts both
    bcp.MIXED_PRETRAINING = False  # paste between labelled images in the first stage, as original BCP does
    bcp.BOX_SIDE = 2 / 3  # of the pasted box, as a share of the window
    bcp.PASTE_SHARE = 1.0  # of the steps; the others show labelled and unlabelled photos side by side
    bcp.ALPHA = 0.5  # weight of pseudo-labelled regions, in the semantic model
    bcp.GAMMA = 0.5  # weight of the loss on unmixed labelled images
    bcp.EMA_DECAY = 0.99  # λ
    bcp.PSEUDO_THRESHOLD = 0.5
    bcp.STRONG_VIEW = False  # the teacher sees unlabelled photos without the colour changes
    bcp.SAVE_SAMPLES = False  # write mixed images, which are patients' photos, into the run folder

    dinov2 = bcp.DINOV2 = CfgNode()
    dinov2.NAME = "vit_small_patch14_reg4_dinov2.lvd142m"  # any plain ViT in timm
    dinov2.PRETRAINED = True
    dinov2.FILE = ""  # a local file of timm weights, in place of the download
    dinov2.SIZE = 364  # the window that its head learns in; this and the next are multiples of the patch
    dinov2.LABEL_SIZES = (308, 504)  # the windows that it labels in, whose results are averaged
    dinov2.VIEWS = 320  # of the labelled photos, each encoded once
    dinov2.STEPS = 300  # of each head


def framing_of(cfg: CfgNode) -> Framing:
    given = cfg.INPUT
    height, width = given.TILE_SIZE or (0, 0)
    return Framing(
        given.SIZE, given.LONG_SIDE, height, width, given.MAX_STRETCH, given.LOOK_AGAIN, given.SOURCE_SIDE
    )


def class_names_in(cfg: CfgNode) -> tuple[str, ...]:
    """The model's classes are those that `cfg` names, or else those of its training sets."""
    if cfg.MODEL.CLASS_NAMES:
        return tuple(cfg.MODEL.CLASS_NAMES)
    for name in cfg.DATASETS.TRAIN:
        DatasetCatalog.get(name)  # A dataset learns its classes when it is read.
    found = (MetadataCatalog.get(name).thing_classes for name in cfg.DATASETS.TRAIN)
    return order_classes(normalise_name(name) for names in found for name in names)


def metadata_of(cfg: CfgNode) -> Metadata:
    """The metadata names a model's classes for Detectron2's `Visualizer`, as instances and as labels."""
    names = list(class_names_in(cfg))
    return Metadata(thing_classes=names, stuff_classes=["background", *names])
