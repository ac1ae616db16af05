"""Models are trained, validated and scored here."""

from .. import runs  # noqa: F401 (it registers the models and the datasets)
