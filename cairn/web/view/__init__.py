"""The local web view: one page, the calls that it may make, and the galaxy as a file."""
