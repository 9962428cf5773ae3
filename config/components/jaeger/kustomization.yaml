apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - jaeger.yaml
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: ray-operator
        namespace: ray-system
      spec:
        template:
          spec:
            containers:
              - name: operator
                env:
                  - {name: OTEL_TRACES_EXPORTER, value: zipkin}
                  - {name: OTEL_EXPORTER_ZIPKIN_ENDPOINT, value: "http://ray-operator-jaeger:9411/api/v2/spans"}
