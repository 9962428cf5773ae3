"""The `ray.io/v1` resources as types, with their names, queries and validation. Nothing here does I/O."""

GROUP = "ray.io"
VERSION = "v1"
API_VERSION = f"{GROUP}/{VERSION}"
