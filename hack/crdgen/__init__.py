"""Generates config/crd from the types in ray_api and Kubernetes' own schemas: `python -m hack.crdgen`."""
