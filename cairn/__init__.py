"""Git-native shared memory for coding agents. `Store` is the way in."""

__version__ = "0.1.0"
__all__ = ["Anchor", "CairnError", "Hit", "Listing", "Memory", "Saved", "Source", "Store", "plain"]

PLACES = ("HOME", "CAIRN_HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")
"""The variables that decide where the user's folders are."""

# The command line's fast path imports this package, so it imports nothing, not even `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from cairn.errors import CairnError
    from cairn.memory.record import Anchor, Source
    from cairn.results import Hit, Listing, Memory, Saved, plain
    from cairn.store import Store
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'cairn' has no attribute {name!r}")
        homes = {
            "Store": "store",
            "CairnError": "errors",
            "Anchor": "memory.record",
            "Source": "memory.record",
        }
        return getattr(__import__(f"cairn.{homes.get(name, 'results')}", fromlist=[name]), name)
