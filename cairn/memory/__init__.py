"""The memory record, its file format and the rules about it. Nothing here does I/O."""
