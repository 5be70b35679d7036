"""Group-bys, ids and hashing over plain arrays. Nothing here knows of worlds."""
