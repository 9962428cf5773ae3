"""The Ray controllers and the `ray-operator` command. docs/architecture.md is the guide to this package.

The command is the public interface. These modules are internal, and may change in any release.
"""
