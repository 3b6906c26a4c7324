"""Version 1 of a ladder's file. Its rungs were a chain of matches, in which every draw counted."""

from typing import Any


def migrate_ladder(stored: dict[str, Any]) -> None:
    """It did not store the rungs' ratings, so the reader fits them."""
    if str(stored["version"]) == "1":
        matches = stored["matches"]
        stored["unrated_rungs"] = [matches[0]["second"], *(match["first"] for match in matches)]
        stored["matches"] = [match | {"seed": None, "drawn_pairs": 0} for match in matches]
        stored |= {"ladder_version": 1, "ties": []}
