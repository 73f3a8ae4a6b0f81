"""What a start that was cut short leaves in the stand-in's cluster."""

import json

from support import kube

NAME = "things.example.com"
KEY = f"/registry/apiextensions.k8s.io/customresourcedefinitions/{NAME}"
PATH = f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{NAME}"
VERSION = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
SPEC = {"group": "example.com", "scope": "Cluster", "names": {"plural": "things", "kind": "Thing"}}


def established(crd):
    conditions = crd.get("status", {}).get("conditions") or []
    return next((each for each in conditions if each["type"] == "Established"), {})


def test_a_crd_that_was_accepted_but_not_established_is_established_before_the_tenant_is_ready(node):
    instance = kube.Instance(node, "acme", kube.OLD, "kubernetes.agent = false").start().wait_for_api()
    instance.create(
        "CustomResourceDefinition", NAME, apiVersion="apiextensions.k8s.io/v1", spec=SPEC | {"versions": [VERSION]}
    )
    instance.wait_for(lambda: established(instance.get(PATH)).get("status") == "True", "the CRD")

    instance.tenant.sh("kill -STOP $(pidof kube-apiserver)")
    stored = json.loads(instance.tenant.exec("etcdctl", "get", "--print-value-only", KEY).stdout)
    established(stored).update(status="False", reason="Installing")
    instance.tenant.exec("etcdctl", "put", KEY, json.dumps(stored))
    instance.tenant.kill()

    instance.start().tenant.wait_ready(kube.PATIENCE)
    instance.wait_for_api()
    condition = established(instance.get(PATH))
    assert condition["status"] == "True" and "not established" not in condition["message"]
