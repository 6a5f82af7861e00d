"""What can be checked of the Helm chart without a cluster."""

import json
import os
import re
import threading
import tomllib
from base64 import b64decode, b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from osdre.watch.file import read_watch_file
from tests.processes import run, serving
from tests.tools import ROOT, tool

CHART = ROOT / "docker/helm/osdre"
POSTGRES = {"store": {"postgres": {"secret": "database"}}}
EVERYTHING = POSTGRES | {
    "image": {"repository": "team/osdre", "tag": "cuda", "pullSecrets": ["pull"]},
    "apiKey": {"secret": "access"},
    "notify": {"secret": "pagers"},
    "publicUrl": "https://osdre.example.com",
    "models": {"volume": {"persistentVolumeClaim": {"claimName": "bundles"}}, "folder": "live"},
    "gpu": {"enabled": True, "runtimeClassName": "nvidia"},
    "autoscaling": {"enabled": True},
    "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
    "env": [{"name": "TZ", "value": "UTC"}],
    "tolerations": [{"key": "spot", "operator": "Exists"}],
    "nodeSelector": {"pool": "serving"},
    "podAnnotations": {"team": "risk"},
}


def helm(*arguments, values, kubeconfig=os.devnull):
    return run(
        *(*arguments, CHART, "--values", "-"),
        command=[tool("helm")],
        input=json.dumps({"image": {"repository": "team/osdre"}} | values),
        env=os.environ | {"KUBECONFIG": str(kubeconfig)},
    )


def render(**values):
    """The release's objects, by kind."""
    done = helm("template", "shop", values=values)
    assert done.returncode == 0, done.stderr
    return {x["kind"]: x for x in yaml.safe_load_all(done.stdout) if x}


def pod(objects):
    return objects["Deployment"]["spec"]["template"]["spec"]


def container(objects):
    (only,) = pod(objects)["containers"]
    return only


def variables(objects):
    return {x["name"]: x.get("value") or x["valueFrom"] for x in container(objects)["env"]}


def volume_at(objects, path):
    (mount,) = [x for x in container(objects)["volumeMounts"] if x["mountPath"] == path]
    (volume,) = [x for x in pod(objects)["volumes"] if x["name"] == mount["name"]]
    return volume | mount


@pytest.fixture(scope="module")
def plain():
    return render()


@pytest.fixture(scope="module")
def full():
    return render(**EVERYTHING)


@pytest.fixture
def cluster(tmp_path):
    """A kubeconfig for a stand-in API server, which has two Secrets and little else."""

    def resources(version, *kinds):
        listed = [{"name": f"{kind.lower()}s", "kind": kind, "namespaced": True} for kind in kinds]
        return {"groupVersion": version, "resources": listed}

    apps = {"name": "apps", "versions": [{"groupVersion": "apps/v1", "version": "v1"}]}
    stored = {"api-key": b"the first key", "url": b"sqlite:////tmp/osdre.db"}
    data = {key: b64encode(value).decode() for key, value in stored.items()}
    secret = {"apiVersion": "v1", "kind": "Secret", "data": data}
    answers = {
        "/version": {"major": "1", "minor": "33", "gitVersion": "v1.33.0"},
        "/api": {"versions": ["v1"]},
        "/apis": {"groups": [apps]},
        "/apis/apps/v1": resources("apps/v1", "Deployment"),
        "/api/v1": resources("v1", "Secret", "Service", "PersistentVolumeClaim"),
        "/api/v1/namespaces/default/secrets/shop-osdre-api-key": secret,
        "/api/v1/namespaces/default/secrets/database": secret,
    }

    class Api(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = answers.get(self.path.partition("?")[0])
            self.send_response(200 if answer else 404)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Api) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}"
        settings = {
            "clusters": [{"name": "own", "cluster": {"server": url}}],
            "contexts": [{"name": "own", "context": {"cluster": "own"}}],
            "current-context": "own",
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(settings))
        yield tmp_path / "kubeconfig"
        server.shutdown()


@pytest.mark.parametrize("values", [{}, EVERYTHING], ids=["defaults", "everything"])
def test_the_chart_passes_lint(values):
    done = helm("lint", "--strict", values=values)
    assert done.returncode == 0, done.stdout


def test_the_chart_is_for_this_version(plain):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert container(plain)["image"] == f"team/osdre:{version}"


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"replicas": 2}, "replicas is 2, but replicas cannot share a SQLite store; set store."),
        ({"autoscaling": {"enabled": True}}, "autoscaling is on, but replicas cannot share"),
        ({"image": {}}, "set image.repository"),
        (POSTGRES | {"autoscaling": {"enabled": True, "minReplicas": 9}}, "minReplicas is above"),
        ({"resources": {"limits": None, "requests": None}}, "set resources.limits.cpu"),
        ({"apiKey": {"secretName": "access"}}, "secretName"),
        ({"apiKey": {"secret": "access", "disabled": True}}, "unset one of them"),
        ({"publicUrl": "osdre.example.com"}, "publicUrl"),
    ],
)
def test_values_that_would_go_wrong_are_refused(values, message):
    done = helm("template", "shop", values=values)
    assert done.returncode != 0
    assert message in done.stderr


def test_sqlite_has_one_pod_at_a_time_and_a_claim_that_is_kept(plain):
    assert set(plain) == {"Deployment", "Service", "Secret", "PersistentVolumeClaim"}
    spec, claim = plain["Deployment"]["spec"], plain["PersistentVolumeClaim"]["metadata"]
    assert (spec["replicas"], spec["strategy"]) == (1, {"type": "Recreate"})
    assert variables(plain)["OSDRE_STORE"].startswith("sqlite:////data/")
    assert volume_at(plain, "/data")["persistentVolumeClaim"] == {"claimName": claim["name"]}
    assert claim["annotations"] == {"helm.sh/resource-policy": "keep"}
    assert pod(plain)["securityContext"]["fsGroup"] == pod(plain)["securityContext"]["runAsGroup"]


def test_sqlite_can_do_without_a_claim():
    objects = render(store={"sqlite": {"persistent": False}})
    assert set(objects) == {"Deployment", "Service", "Secret"}
    assert volume_at(objects, "/data")["emptyDir"] == {}


def test_replicas_on_postgres_roll_without_a_gap():
    objects = render(replicas=3, **POSTGRES)
    assert set(objects) == {"Deployment", "Service", "Secret", "PodDisruptionBudget"}
    spec = objects["Deployment"]["spec"]
    assert (spec["replicas"], spec["strategy"]["rollingUpdate"]["maxUnavailable"]) == (3, 0)


def test_the_autoscaler_alone_sets_the_number_of_replicas(full):
    target = full["HorizontalPodAutoscaler"]["spec"]["scaleTargetRef"]
    assert full[target["kind"]]["metadata"]["name"] == target["name"]
    assert "replicas" not in full["Deployment"]["spec"]


def test_each_selector_finds_what_it_is_for(full):
    pods = full["Deployment"]["spec"]["template"]["metadata"]["labels"]
    for selector, labels in [
        (full["Deployment"]["spec"]["selector"]["matchLabels"], pods),
        (full["PodDisruptionBudget"]["spec"]["selector"]["matchLabels"], pods),
        (full["Service"]["spec"]["selector"], pods),
        (
            full["ServiceMonitor"]["spec"]["selector"]["matchLabels"],
            full["Service"]["metadata"]["labels"],
        ),
    ]:
        assert "shop" in selector.values()
        assert selector.items() <= labels.items()


def test_secrets_are_given_by_reference(plain, full):
    assert variables(full)["OSDRE_STORE"] == {"secretKeyRef": {"name": "database", "key": "url"}}
    assert variables(full)["OSDRE_API_KEY"]["secretKeyRef"]["name"] == "access"
    assert variables(full)["OSDRE_NOTIFY"] == {"secretKeyRef": {"name": "pagers", "key": "notify"}}
    assert "OSDRE_NOTIFY" not in variables(plain)
    assert "Secret" not in full


def test_the_chart_makes_a_key_for_the_service_and_for_prometheus(plain):
    objects = render(serviceMonitor={"enabled": True})
    secret, reference = objects["Secret"], variables(objects)["OSDRE_API_KEY"]["secretKeyRef"]
    assert reference["name"] == secret["metadata"]["name"]
    assert re.fullmatch(rb"\w{48}", b64decode(secret["data"][reference["key"]]))
    assert secret["data"] != plain["Secret"]["data"]
    (endpoint,) = objects["ServiceMonitor"]["spec"]["endpoints"]
    assert endpoint["authorization"]["credentials"] == reference
    assert "OSDRE_NO_KEY" not in variables(objects)


def test_an_upgrade_keeps_the_key(cluster):
    options = "--is-upgrade", "--dry-run=server", "--disable-openapi-validation"
    done = helm("template", *options, "shop", values={}, kubeconfig=cluster)
    assert done.returncode == 0, done.stderr
    (secret,) = [x for x in yaml.safe_load_all(done.stdout) if x and x["kind"] == "Secret"]
    assert b64decode(secret["data"]["api-key"]) == b"the first key"


def test_a_secret_that_names_sqlite_is_refused(cluster):
    done = helm("template", "--dry-run=server", "shop", values=POSTGRES, kubeconfig=cluster)
    assert "does not hold a PostgreSQL URL" in done.stderr


def test_the_notes_say_how_to_read_the_key():
    notes = helm("install", "--dry-run=client", "shop", values={}).stdout.partition("NOTES:")[2]
    assert "get secret shop-osdre-api-key" in notes
    assert '{{index .data "api-key" | base64decode}}' in notes


def test_without_a_key_the_services_names_are_allowed():
    objects = render(apiKey={"disabled": True})
    assert "Secret" not in objects
    assert "OSDRE_API_KEY" not in variables(objects)
    assert variables(objects)["OSDRE_NO_KEY"] == "1"
    names = variables(objects)["OSDRE_ALLOW_HOST"].split()
    assert {"shop-osdre", "shop-osdre.default.svc.cluster.local"} <= set(names)


def test_a_pod_on_postgres_can_keep_no_store_of_its_own(plain, full):
    assert [volume_at(x, "/data")["readOnly"] for x in (plain, full)] == [False, True]


def test_links_go_to_the_public_url_or_else_to_the_service(plain, full):
    name = plain["Service"]["metadata"]["name"]
    assert variables(plain)["OSDRE_PUBLIC_URL"] == f"http://{name}.default.svc:8000"
    assert variables(full)["OSDRE_PUBLIC_URL"] == "https://osdre.example.com"


def test_prometheus_sends_the_key_when_there_is_one(full):
    (endpoint,) = full["ServiceMonitor"]["spec"]["endpoints"]
    key = variables(full)["OSDRE_API_KEY"]["secretKeyRef"]
    assert endpoint["authorization"] == {"type": "Bearer", "credentials": key}
    assert endpoint["port"] == full["Service"]["spec"]["ports"][0]["name"]
    assert full["ServiceMonitor"]["metadata"]["labels"]["release"] == "prometheus"
    keyless = render(serviceMonitor={"enabled": True}, apiKey={"disabled": True})
    (endpoint,) = keyless["ServiceMonitor"]["spec"]["endpoints"]
    assert "authorization" not in endpoint


def test_the_job_is_the_one_that_the_alerts_name(full):
    job = full["Service"]["metadata"]["labels"][full["ServiceMonitor"]["spec"]["jobLabel"]]
    rules = (ROOT / "docker/prometheus/alerts.yml").read_text()
    assert set(re.findall(r'job="(\w+)"', rules)) == {job}


@pytest.mark.parametrize("dockerfile", ["Dockerfile", "Dockerfile.cuda"])
def test_the_pod_is_the_images_user_and_cannot_write_to_the_image(plain, dockerfile):
    user = pod(plain)["securityContext"]
    text = (ROOT / "docker" / dockerfile).read_text()
    assert f"USER {user['runAsUser']}:{user['runAsGroup']}\n" in text
    assert user["runAsNonRoot"]
    assert container(plain)["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }


def test_models_come_from_a_volume_that_is_only_read(full):
    volume = volume_at(full, "/models")
    assert (volume["persistentVolumeClaim"], volume["readOnly"]) == ({"claimName": "bundles"}, True)
    assert variables(full)["OSDRE_MODELS"] == "/models/live"
    assert pod(full)["securityContext"]["supplementalGroups"] == [1000]


def test_a_gpu_is_asked_for_and_insisted_on(plain, full):
    limits = container(plain)["resources"]["limits"]
    assert set(limits) == {"cpu", "memory"}
    assert container(full)["resources"]["limits"] == limits | {"nvidia.com/gpu": 1}
    assert [variables(x)["OSDRE_DEVICE"] for x in (plain, full)] == ["cpu", "cuda"]
    assert variables(full)["OSDRE_WORKERS"] == "1"
    assert [x["key"] for x in pod(full)["tolerations"]] == ["spot", "nvidia.com/gpu"]


@pytest.mark.parametrize("name", ["OSDRE_WORKERS", "OSDRE_THREADS"])
def test_workers_and_threads_follow_the_cpu_limit_or_else_the_request(plain, name):
    unlimited = render(resources={"limits": {"cpu": None}})
    fields = [variables(x)[name]["resourceFieldRef"] for x in (plain, unlimited)]
    assert [field["resource"] for field in fields] == ["limits.cpu", "requests.cpu"]


def test_the_grace_period_covers_the_pause_and_the_requests():
    objects = render(shutdown={"pauseSeconds": 7, "drainSeconds": 100})
    assert container(objects)["lifecycle"]["preStop"]["exec"]["command"] == ["sleep", "7"]
    assert pod(objects)["terminationGracePeriodSeconds"] == 107


def test_a_variable_that_comes_again_replaces_the_first():
    again = [
        {"name": name, "value": value}
        for name, value in [("OSDRE_DEVICE", "auto"), ("A", "1"), ("A", "2")]
    ]
    names = [(each["name"], each.get("value")) for each in container(render(env=again))["env"]]
    assert [each for each in names if each[0] in ("OSDRE_DEVICE", "A")] == [
        ("OSDRE_DEVICE", "auto"),
        ("A", "2"),
    ]


def test_the_service_reads_every_variable_and_answers_the_probes_without_a_key(full):
    spec = container(full)
    assert variables(full)["OSDRE_PORT"] == str(spec["ports"][0]["containerPort"])
    source = "".join(path.read_text() for path in (ROOT / "service").rglob("*.py"))
    assert [x for x in variables(full) if x.startswith("OSDRE_") and x not in source] == []
    env = {"OSDRE_MODELS": str(ROOT / "models/example"), "OSDRE_API_KEY": "a key"}
    with serving(*spec["args"], env=env) as server:
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            assert server.http.get(spec[probe]["httpGet"]["path"]).status_code == 200


def test_a_watch_file_gets_a_pod_that_can_read_it_and_takes_no_requests(tmp_path, monkeypatch):
    file = (
        "monitors:\n  a: {source: '${WAREHOUSE_URL}', table: a, columns: {time: at}, rules: r.yaml}"
    )
    watch = {"file": file, "rules": {"r.yaml": "- {min_rows: 5}"}, "secret": "warehouse"}
    done = helm("template", "shop", values={"watch": watch})
    objects = {(x["kind"], x["metadata"]["name"]): x for x in yaml.safe_load_all(done.stdout) if x}
    template = objects["Deployment", "shop-osdre-watch"]["spec"]["template"]
    selector = objects["Service", "shop-osdre"]["spec"]["selector"]
    assert not selector.items() <= template["metadata"]["labels"].items()
    (watcher,) = template["spec"]["containers"]
    assert watcher["args"] == ["watch", "/watch/watch.yaml", "--url", "http://shop-osdre:8000"]
    assert watcher["envFrom"] == [{"secretRef": {"name": "warehouse"}}]
    assert ("Secret", watcher["env"][0]["valueFrom"]["secretKeyRef"]["name"]) in objects

    for name, text in objects["ConfigMap", "shop-osdre-watch"]["data"].items():
        (tmp_path / name).write_text(text)
    monkeypatch.setenv("WAREHOUSE_URL", "postgresql://reader@warehouse/shop")
    (table,), _ = read_watch_file(tmp_path / "watch.yaml")
    assert table.settings.rules[0].min_rows == 5
