"""Snapshots of named bytes, kept in a folder or a bucket. Nothing here knows what a memory is."""
