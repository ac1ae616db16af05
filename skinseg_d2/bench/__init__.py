"""Each suite of `skinseg bench` has `measure()` or `measure(model)`, which returns `Measurement`s."""
