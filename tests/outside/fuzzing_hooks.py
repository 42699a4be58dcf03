"""Steers schemathesis past the first check, which made-up names and bodies never get through."""

import zlib

import schemathesis
from objects import BODIES, NAMES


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
