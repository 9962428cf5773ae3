apiVersion: v2
name: ray-operator
description: A Kubernetes operator for RayClusters, RayServices, RayJobs and RayCronJobs. It takes the values of KubeRay's kuberay-operator chart.
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.25.0-0"
keywords: [ray, kuberay, operator]
