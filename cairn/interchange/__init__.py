"""Readers and writers of other formats: notes, packs, other tools' data, Obsidian. They know no store."""
