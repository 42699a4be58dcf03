# Two new VPAs for the cluster in shop.yaml, as a pull request would add them.
#
#   vpa-index check -f examples/pull-request.yaml --from examples/shop.yaml
---
# Right: checkout's pods get a VPA again.
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata:
  namespace: shop
  name: checkout-rollout
spec:
  targetRef: {apiVersion: argoproj.io/v1alpha1, kind: Rollout, name: checkout}
---
# Wrong: postgres has one already.
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata:
  namespace: data
  name: database
spec:
  targetRef: {apiVersion: apps/v1, kind: StatefulSet, name: postgres}
  updatePolicy: {updateMode: Initial}
