# Not KubeRay's chart. It was written for these tests, to have the same values, objects, names and flags.
apiVersion: v2
name: kuberay-operator
version: 1.8.0
