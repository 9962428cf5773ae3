# Without this file, kind would add a StorageClass that nothing here provisions volumes for.
apiVersion: v1
kind: ConfigMap
metadata:
  name: storage
  namespace: kube-system
data:
  note: This cluster has no StorageClass. A claim needs a PersistentVolume that you create.
