"""From the command line, the config file and the environment to a running manager."""
