"""Everything that Cairn can do, each written once. An operation takes a `Session` and returns plain data."""
