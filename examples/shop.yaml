# A small cluster with the mistakes that people really make, as `kubectl get -o yaml` would show
# it, cut down to the fields that matter.
#
#   vpa-index findings -A --from examples/shop.yaml
---
# web has two active VPAs. The older sizes its pods, and the newer evicts them.
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: shop
  name: web
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, resources: {requests: {cpu: 250m, memory: 256Mi}}}]}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  namespace: shop
  name: web-6d4b9
  ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, controller: true}]
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, resources: {requests: {cpu: 250m, memory: 256Mi}}}]}
---
apiVersion: v1
kind: Pod
metadata:
  namespace: shop
  name: web-6d4b9-x7k2p
  labels: {app: web}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-6d4b9, controller: true}]
spec:
  nodeName: worker-1
  containers: [{name: web, resources: {requests: {cpu: 250m, memory: 256Mi}}}]
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata:
  namespace: shop
  name: web-6d4b9-m9qzt
  labels: {app: web}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-6d4b9, controller: true}]
spec:
  nodeName: worker-2
  containers: [{name: web, resources: {requests: {cpu: 250m, memory: 256Mi}}}]
status: {phase: Running}
---
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata:
  namespace: shop
  name: web
  creationTimestamp: "2024-03-11T09:12:44Z"
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  updatePolicy: {updateMode: Initial}
status:
  recommendation:
    containerRecommendations:
      - containerName: web
        lowerBound: {cpu: 287m, memory: "286261248"}
        target: {cpu: 410m, memory: "408944640"}
        upperBound: {cpu: 738m, memory: "736100352"}
---
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata:
  namespace: shop
  name: web-autoscaler
  creationTimestamp: "2025-08-02T14:30:05Z"
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  updatePolicy: {updateMode: Recreate}
status:
  recommendation:
    containerRecommendations:
      - containerName: web
        lowerBound: {cpu: 266m, memory: "308281344"}
        target: {cpu: 380m, memory: "440401920"}
        upperBound: {cpu: 684m, memory: "792723456"}
---
# checkout moved to Argo Rollouts, and its VPA still names the Deployment.
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  namespace: shop
  name: checkout
spec:
  replicas: 1
  selector: {matchLabels: {app: checkout}}
  template:
    metadata: {labels: {app: checkout}}
    spec: {containers: [{name: checkout, resources: {requests: {cpu: 500m, memory: 512Mi}}}]}
status: {replicas: 1, selector: app=checkout}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  namespace: shop
  name: checkout-7f8c5
  ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: Rollout, name: checkout, controller: true}]
spec:
  replicas: 1
  selector: {matchLabels: {app: checkout}}
  template:
    metadata: {labels: {app: checkout}}
    spec: {containers: [{name: checkout, resources: {requests: {cpu: 500m, memory: 512Mi}}}]}
---
apiVersion: v1
kind: Pod
metadata:
  namespace: shop
  name: checkout-7f8c5-b4n6w
  labels: {app: checkout}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: checkout-7f8c5, controller: true}]
spec:
  nodeName: worker-1
  containers: [{name: checkout, resources: {requests: {cpu: 500m, memory: 512Mi}}}]
status: {phase: Running}
---
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata:
  namespace: shop
  name: checkout
  creationTimestamp: "2024-05-20T08:01:17Z"
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: checkout}
  updatePolicy: {updateMode: Recreate}
status:
  recommendation:
    containerRecommendations:
      - containerName: checkout
        lowerBound: {cpu: 503m, memory: "660602880"}
        target: {cpu: 720m, memory: "943718400"}
        upperBound: {cpu: 1296m, memory: "1698693120"}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: rollouts.argoproj.io}
spec:
  group: argoproj.io
  scope: Namespaced
  names: {kind: Rollout, plural: rollouts}
  versions:
    - name: v1alpha1
      served: true
      subresources:
        scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas, labelSelectorPath: .status.selector}
---
# search has a VPA and an HPA that both react to CPU.
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: shop
  name: search
spec:
  replicas: 1
  selector: {matchLabels: {app: search}}
  template:
    metadata: {labels: {app: search}}
    spec: {containers: [{name: search, resources: {requests: {cpu: 1, memory: 1Gi}}}]}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  namespace: shop
  name: search-59c7d
  ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: search, controller: true}]
spec:
  replicas: 1
  selector: {matchLabels: {app: search}}
  template:
    metadata: {labels: {app: search}}
    spec: {containers: [{name: search, resources: {requests: {cpu: 1, memory: 1Gi}}}]}
---
apiVersion: v1
kind: Pod
metadata:
  namespace: shop
  name: search-59c7d-r2d8h
  labels: {app: search}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: search-59c7d, controller: true}]
spec:
  nodeName: worker-1
  containers: [{name: search, resources: {requests: {cpu: 1, memory: 1Gi}}}]
status: {phase: Running}
---
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata:
  namespace: shop
  name: search
  creationTimestamp: "2025-01-14T11:45:00Z"
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: search}
  updatePolicy: {updateMode: InPlaceOrRecreate}
status:
  recommendation:
    containerRecommendations:
      - containerName: search
        lowerBound: {cpu: 588m, memory: "1026555904"}
        target: {cpu: 840m, memory: "1468006400"}
        upperBound: {cpu: 1512m, memory: "2642411520"}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  namespace: shop
  name: search
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: search}
  maxReplicas: 8
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}]
---
# postgres is sized by its VPA, but one policy is for a sidecar that is gone.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  namespace: data
  name: postgres
spec:
  replicas: 1
  selector: {matchLabels: {app: postgres}}
  template:
    metadata: {labels: {app: postgres}}
    spec: {containers: [{name: postgres, resources: {requests: {cpu: 2, memory: 4Gi}}}]}
---
apiVersion: v1
kind: Pod
metadata:
  namespace: data
  name: postgres-0
  labels: {app: postgres}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: postgres, controller: true}]
spec:
  nodeName: worker-2
  containers: [{name: postgres, resources: {requests: {cpu: 2, memory: 4Gi}}}]
status: {phase: Running}
---
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata:
  namespace: data
  name: postgres
  creationTimestamp: "2024-09-30T16:20:31Z"
spec:
  targetRef: {apiVersion: apps/v1, kind: StatefulSet, name: postgres}
  updatePolicy: {updateMode: Initial}
  resourcePolicy:
    containerPolicies: [{containerName: exporter, mode: "Off"}]
status:
  recommendation:
    containerRecommendations:
      - containerName: postgres
        lowerBound: {cpu: 1120m, memory: "3815768064"}
        target: {cpu: 1600m, memory: "5452595200"}
        upperBound: {cpu: 2880m, memory: "9814671360"}
---
# Two node groups. The one at zero gives no capacity, so it is never scaled up.
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  namespace: fleet
  name: workers
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "1"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "10"
spec: {clusterName: prod, replicas: 2}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  namespace: fleet
  name: gpu
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "4"
spec: {clusterName: prod, replicas: 0}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata:
  namespace: fleet
  name: workers-8kq2d
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, name: workers, controller: true}]
spec: {clusterName: prod, replicas: 2}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  namespace: fleet
  name: workers-8kq2d-c5v7j
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineSet, name: workers-8kq2d, controller: true}]
spec: {clusterName: prod, providerID: "aws:///eu-west-1a/i-01f3c9a7"}
status: {phase: Running, nodeRef: {name: worker-1}}
---
apiVersion: v1
kind: Node
metadata: {name: worker-1}
spec: {providerID: "aws:///eu-west-1a/i-01f3c9a7"}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  namespace: fleet
  name: workers-8kq2d-t3w9x
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineSet, name: workers-8kq2d, controller: true}]
spec: {clusterName: prod, providerID: "aws:///eu-west-1a/i-02f3c9a7"}
status: {phase: Running, nodeRef: {name: worker-2}}
---
apiVersion: v1
kind: Node
metadata: {name: worker-2}
spec: {providerID: "aws:///eu-west-1a/i-02f3c9a7"}
