"""The commands that need no training, and the exit status of any command."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.csv
import pytest

import osdre
from osdre import example
from osdre.cli.commands.score import score
from osdre.cli.status import explain
from osdre.tables.messages import reading
from osdre.tables.read import pieces
from tests.postgres import free_port
from tests.processes import OSDRE, WITHOUT_TORCH, run


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("tables"), np.random.default_rng(1)
    past = example.orders(500, rng).append_column("id", [np.arange(500)])
    pyarrow.csv.write_csv(past, folder / "past.csv")
    pyarrow.csv.write_csv(example.orders(300, rng, drift=1.5), folder / "now.csv")
    return folder / "past.csv", folder / "now.csv"


def test_compare_reports_and_imports_only_what_it_uses(files):
    done = run("compare", *files, "--fail-on-drift", command=[sys.executable, "-v", "-m", "osdre"])
    assert done.returncode == 1
    assert done.stdout.startswith('Drifted, most of all in "amount": median')
    assert 'column "id" is left out' in done.stderr
    imported = set(re.findall(r"^import '(\w+)'", done.stderr, re.MULTILINE))
    assert "numpy" in imported
    assert not imported & {"torch", "onnxruntime", "fastapi", "sqlalchemy", "uvicorn", "httpx"}


def test_compare_and_baseline_agree_without_torch(files, tmp_path):
    options = "--categorical", "items", "--ignore", "country", "--seed", 2
    made = run(
        "baseline", "--reference", files[0], "--out", tmp_path, *options, command=WITHOUT_TORCH
    )
    assert (made.returncode, made.stdout) == (0, ""), made.stderr
    done = run("compare", *files, "--json", "--min-kl", 0.1, *options, command=WITHOUT_TORCH)
    expected = osdre.load(tmp_path).drift(files[1], min_kl=0.1)
    assert (done.returncode, json.loads(done.stdout)["columns"][0]["name"]) == (0, "amount")
    found = type(expected).model_validate_json(done.stdout)
    assert (found.kl, found.p_value) == pytest.approx((expected.kl, expected.p_value), rel=1e-3)

    for arguments in (["score", tmp_path, files[1]], ["sample", tmp_path, "--rows", 5]):
        refused = run(*arguments, command=WITHOUT_TORCH)
        assert (refused.returncode, refused.stdout) == (2, "")
        assert re.fullmatch("error: .* is a baseline.*`osdre train`\n", refused.stderr)


def test_compare_reads_both_files_in_the_encoding_given(tmp_path, rng):
    rows = "".join(f"{x:.2f};é\n" for x in rng.normal(size=200)).replace(".", ",")
    (tmp_path / "a.csv").write_text(f"größe;art\n{rows}", "cp1252")
    (tmp_path / "b.csv").write_text(f"größe;art\n{rows}abc;é\n", "cp1252")
    done = run("compare", "a.csv", "b.csv", "--encoding", "cp1252", "--decimal", ",", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith('error: in the current rows, column "größe", row 200')


def test_score_counts_unseen_categories_once_for_all_pieces(tmp_path, monkeypatch, caplog, capfd):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 256)
    monkeypatch.setattr("osdre.cli.commands.score.end_quietly_under_head", lambda: None)
    rows = [example.ROW, example.ROW | {"country": "XX"}] * 50
    pyarrow.csv.write_csv(pyarrow.Table.from_pylist(rows), tmp_path / "rows.csv")
    score(example.BUNDLE, tmp_path / "rows.csv")
    assert len(capfd.readouterr().out.splitlines()) == 101
    (notice,) = caplog.messages
    assert 'in 50 of 100 rows: 50 in "country"' in notice


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux")
def test_a_full_disk_is_one_sentence_and_status_3(files):
    with Path("/dev/full").open("w") as full:
        command = [*OSDRE, "compare", files[1], files[1], "--json"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (3, "error: [Errno 28] No space left on device\n")


def test_a_service_that_does_not_answer_is_status_3():
    url = f"http://127.0.0.1:{free_port()}"
    done = run("rebase", "--url", url, "--monitor", "m", env=os.environ | {"NO_PROXY": "*"})
    assert (done.returncode, len(done.stderr.splitlines())) == (3, 1)


def test_lack_of_memory_is_not_blamed_on_the_input():
    with pytest.raises((osdre.OsdreError, MemoryError)) as caught, reading("it", "mend it"):
        np.empty(2**60, np.uint8)
    status, sentence = explain(caught.value)
    assert (status, "not enough memory" in sentence) == (3, True)
    assert explain(KeyError("a")) == (3, "osdre failed unexpectedly (KeyError: 'a')")
