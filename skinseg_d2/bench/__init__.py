"""The suites of `skinseg bench`. Each has `measure()` or `measure(model)`, returning `Measurement`s."""
