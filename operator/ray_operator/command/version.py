from importlib import metadata

VERSION = metadata.version("ray-operator")
USER_AGENT = f"ray-operator/v{VERSION}"
