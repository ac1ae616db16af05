"""A class's name says whether it is a lesion, skin, ignored or something else."""

import re

from ..photo.classes import NORMAL_SKIN, normalise_name

IGNORED = "ignore"
BACKGROUND = "background"

_HEALTHY = (
    "normal healthy unaffected uninvolved intact clear nonlesion nonlesional nolesion nonaffected nonwound "
    "periwound perilesional surrounding gesund gesunde sana saine sain saudável normale gezonde здоровая"
)
_SKIN = (
    "skin haut piel pele pelle peau huid кожа 皮肤 正常皮肤 皮膚 피부 "
    "body limb arm leg hand foot face torso trunk"
)
_IGNORED = (
    "ignore ignored void unsure uncertain unclear ambiguous unlabelled unlabeled dontcare exclude excluded"
)
# These are things wherever they stand in a name. `scale` is not among them: it is a sign of psoriasis.
_THINGS = "background backdrop ruler marker aruco sticker calibration colorchecker colourchecker scalebar"
# These are things only alone, so that `hair_loss` and `nail_psoriasis` stay lesions.
_PLAIN_THINGS = (
    "bg hair beard eyebrow eye lip mouth nail nipple navel tattoo ink pen coin card chart tape measure bar "
    "clothing clothes cloth underwear glove dressing bandage gauze jewellery jewelry watch shadow glare "
    "reflection artefact artifact bubble nonskin notskin"
)
_FILLERS = "area region tissue visible other colour color reference scale measuring mark marking left right"


def resolve_class(name: str) -> str:
    """The result is NORMAL_SKIN, IGNORED, BACKGROUND, or else the name of a lesion in its one spelling."""
    spelled = normalise_name(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.replace("'", "")))
    words = set(re.findall(r"[^\W\d_]+", re.sub(r"(?<![a-z])(non|no|not|peri|dont)_", r"\1", spelled)))
    if words <= set(_FILLERS.split()) and words & {"reference", "measuring"}:
        return BACKGROUND
    words -= set(_FILLERS.split())

    def among(*lists: str) -> set[str]:
        known = " ".join(lists).split()
        return {word for word in words if word in known or word.removesuffix("s") in known}

    if words and words == among(_HEALTHY, _SKIN):
        return NORMAL_SKIN
    if words and words == among(_IGNORED, _SKIN):
        return IGNORED
    if among(_THINGS) or (words and words == among(_PLAIN_THINGS, "body")):
        return BACKGROUND
    return normalise_name(name)


def is_lesion(resolved: str) -> bool:
    return resolved not in (NORMAL_SKIN, IGNORED, BACKGROUND)
