"""Agent hosts: the hooks that they call, and the files that set them up."""
