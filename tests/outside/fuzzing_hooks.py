"""Steers schemathesis past the first check, which made-up names and bodies never get through."""

import zlib

import schemathesis
from objects import vpa

NAMES = {"ns": "shop", "vpa": "web", "pod": "web-6d4b9-x7k2p", "key": "webhook-key"}
VPA = vpa("shop", "third", "web")
REVIEW = {"request": {"uid": "1", "operation": "CREATE", "namespace": "shop", "object": VPA,
                      "kind": {"group": "autoscaling.k8s.io", "kind": "VerticalPodAutoscaler"}}}
OWNER = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-6d4b9", "controller": True}
POD = {"apiVersion": "v1", "kind": "Pod",
       "metadata": {"namespace": "shop", "name": "new", "labels": {"app": "web"}, "ownerReferences": [OWNER]}}
BODIES = {"/v1/match": POD, "/v1/check": VPA, "/v1/overlaps/check": VPA, "/v1/admission": REVIEW, "/v1/admission/{key}": REVIEW}


@schemathesis.hook
def before_call(context, case, kwargs):
    # A stream ends only once its `until` has passed.
    if isinstance(case.query, dict) and "follow" in case.query:
        case.query["until"] = "2000-01-01T00:00:00Z"
    # By the case's content, so that a seed repeats a run.
    choice = zlib.crc32(ascii([case.path_parameters, case.query]).encode())
    if choice % 4 and case.path_parameters:
        case.path_parameters = {name: NAMES[name] for name in case.path_parameters}
    if choice % 3 == 1 and case.path in BODIES:
        case.body, case.media_type = BODIES[case.path], "application/json"
