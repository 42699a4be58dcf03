apiVersion: v2
name: vpa-index
description: Which VerticalPodAutoscaler controls a pod, which ones overlap or do nothing, and what changed
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [vpa, autoscaling, audit]
