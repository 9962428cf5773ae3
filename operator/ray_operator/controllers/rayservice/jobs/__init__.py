"""Ray jobs that do inside a cluster what Serve has no call for."""
