import json
import os
import re
import shlex
import shutil

import httpx
import numpy as np
import pyarrow.csv
import pytest

import osdre
from benchmarks.windows import autoregressive
from osdre import example
from tests.processes import WITHOUT_TORCH, run, serving, wait_for


@pytest.fixture
def orders(tmp_path, rng):
    def write(rows=500, drift=0):
        path = tmp_path / f"orders-{rows}-{drift}.csv"
        pyarrow.csv.write_csv(example.orders(rows, rng, drift), path)
        return path

    return write


def test_score_writes_csv(model, orders):
    file = orders()
    result = run("score", example.BUNDLE, file, command=WITHOUT_TORCH, fresh=True)
    header, *lines = result.stdout.splitlines()
    assert header == "log_ratio,log_density,percentile,outlier_score"
    scores = model.score(file)
    expected = [scores.log_ratio, scores.log_density, scores.percentile, scores.outlier_score]
    np.testing.assert_allclose(np.loadtxt(lines, delimiter=",").T, expected, 1e-6)


@pytest.mark.parametrize(("drift", "verdict"), [(0, "Not drifted"), (1, "Drifted")])
def test_drift_gives_its_verdict_first_and_in_its_status(orders, drift, verdict):
    result = run("drift", example.BUNDLE, orders(drift=drift), "--fail-on-drift")
    assert (result.returncode, result.stdout[: len(verdict)]) == (drift, verdict)
    assert re.search(r"amount +\d\.\d{3}", result.stdout)


def test_drift_as_json_is_the_routes_answer(http, orders):
    file = orders(drift=1)
    result = run("drift", example.BUNDLE, file, "--json", command=WITHOUT_TORCH)
    headers = {"Content-Type": "text/csv"}
    answer = http.post("/v1/models/example/drift", content=file.read_bytes(), headers=headers)
    assert (result.returncode, json.loads(result.stdout)) == (0, answer.json())


def test_users_text_cannot_steer_the_terminal(tmp_path):
    rows = [{**example.ROW, "channel": "[bold]\x1b[2J\n"}] * 30
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert r"[bold]\x1b[2J" in run("drift", example.BUNDLE, tmp_path / "rows.jsonl").stdout


def test_bad_input_is_one_line_and_status_2(orders, tmp_path, server):
    (tmp_path / "bad.csv").write_text(orders().read_text() + "abc,1,1,web,DE\n")
    for arguments, words in [
        (["score", example.BUNDLE, tmp_path / "bad.csv"], 'column "amount", row 500'),
        (["score", example.BUNDLE, tmp_path / "absent.csv"], "absent.csv"),
        (["drift", tmp_path, orders()], "osdre train"),
        (["drift", example.BUNDLE, orders(rows=5)], "at least 20 rows"),
        (["serve", "--models", tmp_path / "absent"], "--models"),
        (["demo", "--port", httpx.URL(server.url).port], "in use"),
        (["train", "--reference", orders(), "--out", tmp_path / "m"], "train extra"),
    ]:
        result = run(*arguments, command=WITHOUT_TORCH, cwd=tmp_path)
        assert (result.returncode, result.stdout) == (2, "")
        assert re.fullmatch(f"error: .*{words}.*\n", result.stderr)


def test_training_reads_a_time_series_as_ordered(tmp_path, rng):
    np.save(tmp_path / "series.npy", autoregressive(1000, 0.9, rng, columns=2))
    arguments = "--reference", "series.npy", "--out", "m", "--steps", 20
    result = run("train", *arguments, cwd=tmp_path, fresh=True)
    assert (result.returncode, result.stdout) == (0, "")
    assert "read as ordered" in result.stderr
    assert osdre.load(tmp_path / "m").manifest.ordered


def test_a_failed_training_leaves_the_bundle(model, orders, tmp_path):
    folder = shutil.copytree(example.BUNDLE, tmp_path / "model")
    result = run("train", "--reference", orders(), "--target", orders(rows=3), "--out", folder)
    assert result.returncode == 2
    assert osdre.load(folder).version == model.version


def test_the_demo_answers_its_curl_line_and_pages_without_torch():
    with serving("demo", command=WITHOUT_TORCH, fresh=True) as demo:
        words = shlex.split(re.search("curl .*", demo.log.read_text())[0])
        headers = dict([words[words.index("-H") + 1].split(": ")])
        answer = demo.http.post(words[1], content=words[-1], headers=headers).json()
        wait_for(lambda: "amount, country FR: median" in demo.log.read_text())
        (incident,) = demo.http.get("/v1/monitors/orders").json()["open_incidents"]
        assert incident["segment"] == {"column": "country", "value": "FR"}
    assert len(answer["log_density"]) == 1


def test_adult_from_training_to_serving(data, tmp_path):
    folder = tmp_path / "models/adult"
    trained = run("train", "--reference", data / "adult_train.csv", "--out", folder, "--steps", 100)
    assert trained.returncode == 0, trained.stderr
    request = {
        "content": (data / "adult_test.csv").read_bytes(),
        "headers": {"Content-Type": "text/csv"},
    }
    with serving("serve", "--models", folder.parent) as server:
        scores = server.http.post("/v1/models/adult/score", **request).json()
        drift = server.http.post("/v1/models/adult/drift", **request).json()
    assert np.isfinite(scores["log_density"]).sum() == drift["rows"] == 16_281
    assert not drift["drifted"]
    assert len(drift["columns"]) == 15


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_output_survives_a_locale_without_users_letters(tmp_path, flags):
    (tmp_path / "rows.jsonl").write_text((json.dumps({**example.ROW, "channel": "é"}) + "\n") * 30)
    ascii_only = {**os.environ, "PYTHONIOENCODING": "ascii"}
    result = run("drift", example.BUNDLE, tmp_path / "rows.jsonl", *flags, env=ascii_only)
    assert result.returncode == 0
    assert re.search(r"\\(x|u00)e9", result.stdout)
