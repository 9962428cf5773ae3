"""An asyncio port of controller-runtime. It knows nothing of Ray.

From the wire up: `credentials` and `transport` talk HTTP, `api` speaks in typed objects, `informer`
and `cache` mirror them, `client` gives one reconcile a view that shows its own writes, `controller`
feeds a reconciler from a `workqueue`, and `manager` runs all of it while it holds the lease.

The package is internal to the `ray-operator` distribution. Import from its modules: this file stays
empty so that an entry point can call `lean_imports` before kubernetes-asyncio loads.
"""
