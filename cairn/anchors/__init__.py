"""What a memory cites, and whether that code is still as it was."""
