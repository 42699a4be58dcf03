"""The OpenAPI document against the answers, by schemathesis."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import schemathesis
from objects import BODIES, NAMES

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_the_document_is_valid_openapi(shop):
    schemathesis.openapi.from_url(f"{shop}/openapi.json").validate()


@pytest.mark.parametrize("server, names", [("shop", NAMES), ("week", {"ns": "shop", "vpa": "checkout"})], ids=["shop", "week"])
def test_real_answers_fit_their_schemas(request, server, names):
    """Fuzzing alone could pass on nothing but errors."""
    schema = schemathesis.openapi.from_url(f"{request.getfixturevalue(server)}/openapi.json")
    checks = [getattr(schemathesis.checks, name) for name in CHECKS.split(",")]
    for operation in (result.ok() for result in schema.get_all_operations()):
        needed = [it.name for it in operation.path_parameters]
        if server == "week" and "vpa" not in needed and operation.path != "/v1/events":
            continue
        # Only a replica can word its body.
        if operation.path == "/v1/peer":
            continue
        body = {"body": BODIES[operation.path], "media_type": "application/json"} if operation.method == "post" else {}
        case = operation.Case(path_parameters={name: names[name] for name in needed}, **body)
        response = case.call_and_validate(checks=checks)
        # Without --auth kubernetes, nobody has the right to it.
        assert response.status_code == (403 if operation.path == "/v1/audit" else 200), f"{operation.label}: {response.text}"


def test_fuzzing_finds_no_server_error_and_no_answer_off_the_schema(shop, tmp_path):
    examples = "300" if os.environ.get("VPA_INDEX_TEST_LONG") else "25"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{shop}/openapi.json", f"--checks={CHECKS}",
               "--phases=coverage,fuzzing", "--seed=1", f"--max-examples={examples}", "--generation-database=none",
               "--suppress-health-check=all", "--max-redirects=0", "--request-timeout=60", "--no-color"]
    env = {**os.environ, "SCHEMATHESIS_HOOKS": "fuzzing_hooks", "PYTHONPATH": str(Path(__file__).parent)}
    subprocess.run(command, env=env, cwd=tmp_path, check=True)
