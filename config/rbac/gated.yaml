# The rules of role.yaml that only one feature gate uses, each named by some of its fields. The chart and
# `make deploy` leave them out while that gate is off.
RayServiceIncrementalUpgrade:
  stage: AllBeta
  rules:
    - {apiGroups: [gateway.networking.k8s.io]}
RayCronJob:
  stage: AllAlpha
  rules:
    - {resources: [rayjobs], verbs: [create]}
    - {resources: [raycronjobs/finalizers]}
