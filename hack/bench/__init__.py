"""The benchmark: an operator and a bare client do the same work, each on a fresh control plane.

The control plane is etcd with `fsync` off, an API server and a controller manager, on loopback with TLS. A
separate process simulates the nodes, and marks each Pod ready as soon as it appears. All share the machine's
cores, so it must be otherwise idle. The programs take turns, and both use an administrator's token.

Memory is the resident set. Writes, rejected ones too, are counted by the API server's own metrics, without
renewals of the Lease. Another operator's command gets $KUBECONFIG and must exit on SIGTERM, and its restart
includes any wait for its own lease.
"""
