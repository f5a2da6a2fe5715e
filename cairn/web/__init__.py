"""Doors that speak HTTP: the server for teams, and the local web view."""
