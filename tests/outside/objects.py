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


def pod_of(workload):
    template, metadata = workload["spec"]["template"], workload["metadata"]
    owner = {"apiVersion": workload["apiVersion"], "kind": workload["kind"], "name": metadata["name"], "controller": True}
    metadata = {**metadata, **template["metadata"], "ownerReferences": [owner]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}


def vpa(namespace, name, target, container="main", policy="*", cpu="250m", mode=None, **metadata):
    return {
        "apiVersion": "autoscaling.k8s.io/v1",
        "kind": "VerticalPodAutoscaler",
        "metadata": {"namespace": namespace, "name": name, **metadata},
        "spec": {
            "targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": target},
            **({"updatePolicy": {"updateMode": mode}} if mode else {}),
            "resourcePolicy": {"containerPolicies": [{"containerName": policy, "minAllowed": {"cpu": "10m"}, "maxAllowed": {"cpu": "4"}}]},
        },
        "status": {"recommendation": {"containerRecommendations": [{"containerName": container, "target": {"cpu": cpu}}]}},
    }


def checkpoint(namespace, vpa_name, hours, container="main"):
    last = f"2026-03-{1 + hours // 24:02}T{hours % 24:02}:00:00Z"
    return {
        "apiVersion": "autoscaling.k8s.io/v1",
        "kind": "VerticalPodAutoscalerCheckpoint",
        "metadata": {"namespace": namespace, "name": f"{vpa_name}-{container}"},
        "spec": {"vpaObjectName": vpa_name, "containerName": container},
        "status": {"firstSampleStart": "2026-03-01T00:00:00Z", "lastSampleStart": last, "totalSamplesCount": 60 * hours},
    }


# Path parameters and bodies that examples/shop.yaml can answer.
NAMES = {"ns": "shop", "vpa": "web", "workload": "web", "pod": "web-6d4b9-x7k2p", "key": "webhook-key"}
VPA = vpa("shop", "third", "web")
REVIEW = {"request": {"uid": "1", "operation": "CREATE", "namespace": "shop", "object": VPA,
                      "kind": {"group": "autoscaling.k8s.io", "kind": "VerticalPodAutoscaler"}}}
OWNER = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-6d4b9", "controller": True}
POD = {"apiVersion": "v1", "kind": "Pod",
       "metadata": {"namespace": "shop", "name": "new", "labels": {"app": "web"}, "ownerReferences": [OWNER]}}
ENTRY = {"level": "Metadata", "stage": "ResponseComplete", "verb": "patch", "stageTimestamp": "2026-03-01T03:00:00Z",
         "user": {"username": "team-a"}, "responseStatus": {"code": 200},
         "objectRef": {"apiGroup": "apps", "resource": "deployments", "namespace": "shop", "name": "web"}}
BODIES = {"/v1/match": POD, "/v1/check": VPA, "/v1/overlaps/check": VPA, "/v1/admission": REVIEW, "/v1/admission/{key}": REVIEW,
          "/v1/audit": ENTRY, "/v1/audit/{key}": ENTRY}
