"""Manifests for the tests."""

MARKUP = "<img src=x onerror=alert(1)></script>'\"&amp;"

VPA_CRD = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {
        "name": "verticalpodautoscalers.autoscaling.k8s.io",
        "annotations": {"api-approved.kubernetes.io": "unapproved, for tests"},
    },
    "spec": {
        "group": "autoscaling.k8s.io",
        "scope": "Namespaced",
        "names": {"kind": "VerticalPodAutoscaler", "plural": "verticalpodautoscalers"},
        "versions": [{
            "name": "v1", "served": True, "storage": True,
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
        }],
    },
}


def deployment(namespace, name, container="main"):
    labels = {"app": "web"}
    containers = [{"name": container, "resources": {"requests": {"cpu": "100m"}}}]
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": {"containers": containers}}},
    }


def vpa(namespace, name, target, container="main", policy="*", cpu="250m", **metadata):
    return {
        "apiVersion": "autoscaling.k8s.io/v1",
        "kind": "VerticalPodAutoscaler",
        "metadata": {"namespace": namespace, "name": name, **metadata},
        "spec": {
            "targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": target},
            "resourcePolicy": {"containerPolicies": [{"containerName": policy, "minAllowed": {"cpu": "10m"}, "maxAllowed": {"cpu": "4"}}]},
        },
        "status": {"recommendation": {"containerRecommendations": [{"containerName": container, "target": {"cpu": cpu}}]}},
    }
