"""Git repositories: dulwich for objects and transport, the git program where only it is safe."""
