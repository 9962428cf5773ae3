"""Development tooling. Each command is a module: `python -m hack.NAME`."""
