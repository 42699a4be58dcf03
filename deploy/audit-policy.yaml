# What vpa-index needs of an API server's audit log: see docs/audit.md. To add it to a policy of
# your own, put the rule ahead of any that would match these writes.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
omitManagedFields: true
rules:
  # Leave no user out: a write that is not reported could be credited to another.
  - level: RequestResponse
    verbs: [create, update, patch, delete, deletecollection]
    resources:
      - {group: autoscaling.k8s.io, resources: [verticalpodautoscalers]}
      - {group: autoscaling.katalyst.kubewharf.io, resources: [katalystverticalpodautoscalers]}
      - {group: autoscaling, resources: [horizontalpodautoscalers]}
      - {group: apps, resources: [daemonsets, deployments, replicasets, statefulsets, "*/scale"]}
      - {group: batch, resources: [cronjobs, jobs]}
      - {group: policy, resources: [poddisruptionbudgets]}
      - {group: "", resources: [limitranges, resourcequotas, replicationcontrollers, "*/scale"]}
      - {group: "", resources: [pods, pods/eviction, pods/resize]}
      - {group: admissionregistration.k8s.io, resources: [mutatingwebhookconfigurations]}
      - {group: cluster.x-k8s.io, resources: [machinedeployments, machinepools, machines, machinesets, "*/scale"]}
      # Add your custom owner kinds here.
