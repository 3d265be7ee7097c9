"""Whether a change fixed a failure: build, replay, compare."""
