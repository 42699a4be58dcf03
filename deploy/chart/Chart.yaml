apiVersion: v2
name: vpa-index
description: Shows what VerticalPodAutoscalers do to a Kubernetes cluster, and keeps the evidence
type: application
version: 0.3.0
appVersion: 0.3.0
keywords: [vpa, autoscaling, audit]
