"""`ray-operator plan`: what the reconcilers would do, found by their own deciders. It writes nothing."""
