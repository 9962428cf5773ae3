# What kubeadm must do differently on our node image. kind merges each document into its own.
kind: InitConfiguration
patches:
  directory: /kind/patches
---
kind: ClusterConfiguration
dns:
  imageTag: v1.8.4
etcd:
  local:
    imageTag: 3.4.16
    extraArgs:
      unsafe-no-fsync: "true"
# There is one of each, and on a busy machine it would lose its lease and exit.
controllerManager:
  extraArgs:
    leader-elect: "false"
    kube-api-qps: "500"
    kube-api-burst: "1000"
scheduler:
  extraArgs:
    leader-elect: "false"
---
kind: KubeletConfiguration
cgroupDriver: cgroupfs
cgroupRoot: /
cpuCFSQuota: false
failCgroupV1: false
# This lets the kubelet run without CAP_SYS_RESOURCE.
featureGates:
  KubeletInUserNamespace: true
resolvConf: /run/pods-resolv.conf
