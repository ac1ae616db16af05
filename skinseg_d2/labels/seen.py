"""A run keeps this record of what it has seen, which holds no pixels, file names or patients' names."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..utils.notes import Notes
from .dataset import LabelledPhoto
from .duplicates import SOURCE_PREFIX, prints_of, source_group
from .fingerprint import SAME, Fingerprint, fingerprint_all, likeness
from .groups import evident_group, patient_keys

OVERLAP_REMEDY = (
    "Test on other patients' photos. If two clinics only number their patients alike, tell them apart with "
    "`skinseg data convert coco TEST_DATASET --patient-prefix CLINIC --out NEW`."
)


@dataclass(frozen=True)
class Seen:
    """The record has fingerprints of whole `photos`, digests of `tiles`, and of `patients` by their salt.

    A salt keeps two records from being matched up by patient. It does not hide whether a guessed id is there.
    """

    photos: frozenset[Fingerprint] = frozenset()
    tiles: frozenset[str] = frozenset()
    patients: Mapping[str, frozenset[str]] = field(default_factory=dict, hash=False)

    @classmethod
    def of(cls, photos: Iterable[LabelledPhoto]) -> "Seen":
        photos = list(photos)
        found = _fingerprints(photos)
        prints = [entry for photo in photos for entry in prints_of(photo, found)]
        salt = _digest(sorted({value.digest for value in found.values()}))
        groups = {*(photo.group for photo in photos if photo.has_group), *map(evident_group, photos)} - {""}
        keys = {key for group in groups for key in patient_keys(group)}
        return cls(
            frozenset(value for value, is_tile in prints if not is_tile),
            frozenset(value.digest for value, is_tile in prints if is_tile),
            {salt: frozenset(_digest([salt, key]) for key in keys)} if keys else {},
        )

    def __or__(self, other: "Seen") -> "Seen":
        patients = dict(self.patients)
        for salt, digests in other.patients.items():
            patients[salt] = digests.union(patients.get(salt, ()))
        return Seen(self.photos | other.photos, self.tiles | other.tiles, patients)

    def to_json(self) -> dict:
        return {
            "photos": [value.to_json() for value in sorted(self.photos)],
            "tiles": sorted(self.tiles),
            "patients": {salt: sorted(digests) for salt, digests in sorted(self.patients.items())},
        }

    @classmethod
    def from_json(cls, record: dict) -> "Seen":
        """A damaged record raises ValueError."""
        try:
            patients = {salt: frozenset(digests) for salt, digests in record["patients"].items()}
            photos = frozenset(map(Fingerprint.from_json, record["photos"]))
            return cls(photos, frozenset(record["tiles"]), patients)
        except (KeyError, TypeError, AttributeError):
            raise ValueError("it is not a record of photos, tiles and patients") from None

    def overlaps(self, photos: Iterable[LabelledPhoto]) -> list[str]:
        """Each photo that was seen, in whole or in part, or whose patient was, gets one short phrase."""
        photos = list(photos)
        found = _fingerprints(photos)
        prints = list({value for photo in photos for value, _ in prints_of(photo, found)})
        copies = {prints[index] for index, _, alike in likeness(prints, list(self.photos)) if alike >= SAME}
        digests = self.tiles | {value.digest for value in self.photos}
        sources = {source_group(value) for value in self.photos}

        def relation(photo: LabelledPhoto) -> str:
            own = found[photo.path]
            if own.digest in digests or self._has_patient(source_group(own)):
                return "seen, whole or in tiles"
            if own in copies:
                return "a copy of a seen photo"
            if photo.cut_from and (photo.cut_from.digest in digests or photo.cut_from in copies):
                return "cut from a seen photo"
            if photo.group.startswith(SOURCE_PREFIX) and (
                photo.group in sources or self._has_patient(photo.group)
            ):
                return "from a seen photo"
            return f"patient {group}" if (group := evident_group(photo)) and self._has_patient(group) else ""

        return [f"{photo.name} ({words})" for photo in photos if (words := relation(photo))]

    def _has_patient(self, group: str) -> bool:
        keys = patient_keys(group)
        return any(_digest([salt, key]) in known for salt, known in self.patients.items() for key in keys)


def dataset_digest(photos: Iterable[LabelledPhoto]) -> str:
    """The digest changes with the photos' bytes, labels, statuses and patients, and with nothing else."""
    photos = list(photos)
    found = _fingerprints(photos)

    def facts(photo: LabelledPhoto) -> list:
        labels = sorted((name, rle["counts"]) for name, rle in photo.annotations)
        patients = sorted(patient_keys(photo.group)) if photo.has_group else []
        ignored = photo.ignored and photo.ignored["counts"]
        return [found[photo.path].digest, labels, ignored, photo.status, patients]

    return _digest(sorted(_digest(facts(photo)) for photo in photos))


def _fingerprints(photos: list[LabelledPhoto]) -> dict[Path, Fingerprint]:
    notes = Notes()
    found = fingerprint_all([photo.path for photo in photos], notes)
    notes.report()
    return found


def _digest(value: list) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]
