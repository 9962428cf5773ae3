"""kind for machines with no image registry, and perhaps no container engine.

The node image and all others are built from Debian, PyPI and conda-forge. The nodes run on a Podman of our
own, in a network namespace with no uplink, so nothing in the cluster can reach the outside.
"""
