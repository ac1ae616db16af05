"""Every figure of a comparison is declared here once, with its decimals and its definition."""

from typing import NamedTuple


class Term(NamedTuple):
    decimals: int
    definition: str


# A column is named by its term, alone or followed by a colon and the photos or lesions that it is of.
TERMS = {
    "photos": Term(0, "The number of photos that the row's figures rest on."),
    "lesion Dice": Term(
        3,
        "Twice the overlap of two outlines of the lesions over the sum of their areas, with the pixels of "
        "all photos pooled. 1 is perfect. It is undefined where the labels have no lesion.",
    ),
    "Dice by photo": Term(3, "The mean of each photo's own lesion Dice, so small lesions count in full."),
    "share error, points": Term(
        1,
        "The mean absolute error of the share: the lesions' percentage of the visible skin. Finding no skin "
        "counts as a share of 0. It is undefined where the labels have no normal skin.",
    ),
    "share ICC": Term(3, "The intraclass correlation ICC(2,1) of the shares, for absolute agreement."),
    "area score kappa": Term(
        3, "Cohen's quadratically weighted kappa of PASI's 0–6 area score, as if each photo were a region."
    ),
    "lesion F1": Term(3, "The F1 score of whole lesions, matched one to one from an IoU of 0.25."),
    "count error": Term(1, "The mean absolute error of a photo's number of lesions."),
    "pixel precision": Term(3, "The share of marked pixels that are right, with all classes added up."),
    "pixel recall": Term(3, "The share of labelled pixels that are marked, with all classes added up."),
    "pixel accuracy": Term(3, "The share of all pixels that are right, with all classes added up."),
    "pixel F1": Term(3, "The harmonic mean of pixel precision and recall: Dice, with all classes added up."),
    "instances": Term(3, "The instances' figures are of the detections' own masks, without a semantic head."),
    "mask AP50": Term(
        1, "COCO's average precision of the masks at an IoU of 0.5, over the labelled classes, skin included."
    ),
    "lesion recall": Term(3, "The share of the true lesions that are matched by a found one."),
    "measured, %": Term(0, "The photos whose figures the model gives. The rest are withheld for review."),
    "withheld": Term(0, "The number of photos withheld for this reason. A photo can have several."),
    "mean share, %": Term(2, "The mean share that the model finds in photos that have no lesion."),
    "mean area, %": Term(2, "The same as the mean share but of the whole photo, where no skin is marked."),
    "over 1 %": Term(0, "The number of photos with no lesion whose found share, or area, is over 1 %."),
    "rank correlation": Term(
        2,
        "Spearman's correlation of each photo's certainty with its error. It is −1 if certainty orders the "
        "errors perfectly, and 0 if it says nothing.",
    ),
    "Dice change": Term(3, "The lesion Dice on the changed photos minus that on the same photos unchanged."),
    "still measured, %": Term(0, "Of the photos measured when unchanged, those measured after the change."),
    "share move, points": Term(1, "The mean absolute change of a photo's share, whether withheld or not."),
    "count move": Term(1, "The mean absolute change of a photo's count, whether withheld or not."),
    "count move, %": Term(0, "The count move as a percentage of the mean count on the unchanged photos."),
    "frames a second": Term(1, "The photos a second that go from decoded pixels to a label map and lesions."),
    "pixel kappa": Term(3, "Cohen's kappa of lesion or no lesion, with the pixels of all photos pooled."),
    "area ICC": Term(3, "ICC(2,1) of the area: the lesions' percentage of the whole photo."),
    "count ICC": Term(3, "ICC(2,1) of the numbers of lesions. A majority's number is its members' median."),
    "bias, points": Term(1, "Bland and Altman's mean difference: the first named minus the second."),
    "lower limit, points": Term(1, "The bias minus 1.96 standard deviations of the differences."),
    "upper limit, points": Term(1, "The bias plus 1.96 standard deviations of the differences."),
}
INSTANCES = "instances' "
DEFINITIONS = {
    "interval": "The range with a figure is its 95 % interval. A dash is a figure that is undefined.",
    "group": "A group is the photos of one patient, or one photo if its patient is not known.",
}


def term_of(figure: str) -> str:
    return figure.partition(":")[0].removeprefix(INSTANCES)
