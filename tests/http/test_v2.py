"""The Open Inference Protocol, as NVIDIA's client speaks it and as broken clients do."""

import json
import shutil
import struct

import jsonschema_rs
import numpy as np
import onnxruntime
import pytest
import tritonclient.http as triton
from numpy.testing import assert_allclose
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from osdre import example
from osdre.http.v2.envelope import open_body
from osdre.http.v2.inputs import rows_of
from osdre.tables import Column, Schema
from tests.processes import serving

INFER = "/v2/models/example/infer"
LENGTH = "Inference-Header-Content-Length"
NAMES = ["log_ratio", "log_density"]
OUTPUTS = [*NAMES, "percentile", "outlier_score"]
ROWS = np.array([[42, 2, 110, 0, 0], [90, 3, np.nan, 1, -1], [7, 1, 30, np.nan, 3]])
ROW = [42.5, 2, 410, 0, 0]


@pytest.fixture
def nvidia(server):
    with triton.InferenceServerClient(server.url.removeprefix("http://")) as client:
        yield client


@pytest.fixture(scope="module")
def graph():
    """The scores of the ONNX file itself, as another server would give them."""
    session = onnxruntime.InferenceSession(example.BUNDLE / "model.onnx")
    return lambda rows: session.run(NAMES, {"rows": np.array(rows, float)})


def tensor(name, values, binary=True):
    made = triton.InferInput(name, list(values.shape), np_to_triton_dtype(values.dtype))
    return made.set_data_from_numpy(values, binary_data=binary)


def assert_scores(result, expected):
    assert_allclose([result.as_numpy(name) for name in NAMES], expected, atol=1e-4)


def matrix(**changes):
    return {"name": "rows", "shape": [1, 5], "datatype": "FP64", "data": ROW, **changes}


def columns(**changes):
    """The example row, with some of its columns' fields changed."""
    return [
        {"name": name, "shape": [1], "datatype": "BYTES", "data": [str(cell)]}
        | changes.get(name, {})
        for name, cell in example.ROW.items()
    ]


def sized(size, **changes):
    return {"data": None, "parameters": {"binary_data_size": size}, **changes}


def request(*inputs, tail=None, padding=0, **fields):
    head = json.dumps({"inputs": inputs, **fields}).encode() + b" " * padding
    if tail is None:
        return {"content": head}
    return {"content": head + tail, "headers": {LENGTH: str(len(head))}}


def test_the_server_and_its_models_describe_themselves(nvidia, model):
    assert nvidia.is_server_live()
    assert nvidia.is_server_ready()
    assert nvidia.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    for version in ("", model.version):
        assert nvidia.is_model_ready("example", version)
        assert nvidia.get_model_metadata("example", version) == {
            "name": "example",
            "versions": [model.version],
            "platform": "onnx_onnxv1",
            "inputs": [{"name": "rows", "datatype": "FP64", "shape": [-1, 5]}],
            "outputs": [{"name": name, "datatype": "FP32", "shape": [-1]} for name in OUTPUTS],
        }


@pytest.mark.parametrize(
    ("name", "version", "status"),
    [("absent", "", "404"), ("example", "1", "404"), ("broken", "", "503")],
)
def test_what_is_not_served_is_not_ready(nvidia, name, version, status):
    assert not nvidia.is_model_ready(name, version)
    with pytest.raises(InferenceServerException, match=name) as refusal:
        nvidia.infer(name, [tensor("rows", ROWS)], version)
    assert refusal.value.status() == status


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "i8", "i4", "i2", "i1", "u8", "u1"])
def test_a_matrix_scores_as_the_onnx_file_does(nvidia, graph, dtype, binary):
    rows = (ROWS if dtype[0] == "f" else ROWS[:1]).astype(dtype)
    assert_scores(nvidia.infer("example", [tensor("any name", rows, binary)]), graph(rows))


@pytest.mark.parametrize("binary", [(True,), (False,), (True, False)])
@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
def test_columns_are_bound_as_a_table_is(nvidia, graph, binary, shape):
    table = {
        "Country ": np.array(["DE", "Åland", "ES"], object),
        "unused": np.array([True, False, True]),
        "channel": np.array(["web", "app", ""], object),
        "account_age_days": ROWS[:, 2].astype("f4"),
        "items": ROWS[:, 1].astype("i4"),
        "amount": ROWS[:, 0],
    }
    inputs = [
        tensor(name, cells.reshape(shape), binary[i % len(binary)])
        for i, (name, cells) in enumerate(table.items())
    ]
    assert_scores(nvidia.infer("example", inputs), graph(ROWS))


@pytest.mark.parametrize("datatype", ["FP64", "INT32"])
def test_data_may_be_nested_and_null_is_missing(http, graph, datatype):
    data = [[None if np.isnan(cell) else int(cell) for cell in row] for row in ROWS]
    answer = http.post(INFER, **request(matrix(shape=[3, 5], datatype=datatype, data=data))).json()
    assert_allclose([output["data"] for output in answer["outputs"][:2]], graph(ROWS), atol=1e-4)
    assert "id" not in answer


def test_outputs_come_in_the_order_and_the_form_asked_for(nvidia, graph, model):
    outputs = [
        triton.InferRequestedOutput("log_density", binary_data=False),
        triton.InferRequestedOutput("log_ratio"),
    ]
    result = nvidia.infer("example", [tensor("rows", ROWS)], model.version, outputs, "é", timeout=9)
    assert_scores(result, graph(ROWS))
    answer = result.get_response()
    assert (answer["id"], answer["model_version"]) == ("é", model.version)
    forms = [(output["name"], "data" in output) for output in answer["outputs"]]
    assert forms == [("log_density", True), ("log_ratio", False)]


@pytest.mark.parametrize(("own", "binary"), [(None, True), ({"binary_data": False}, False)])
def test_an_output_overrides_the_form_of_the_request(http, own, binary):
    outputs, parameters = [{"name": "log_ratio", "parameters": own}], {"binary_data_output": True}
    response = http.post(INFER, **request(matrix(), outputs=outputs, parameters=parameters))
    assert response.status_code == 200
    assert (LENGTH in response.headers) == binary


def test_outputs_come_in_order_or_by_name(nvidia, http):
    expected = http.post("/v1/models/example/score", json=[example.ROW]).json()
    outputs = http.post(INFER, **request(matrix())).json()["outputs"]
    assert [(o["name"], o["data"]) for o in outputs] == [(name, expected[name]) for name in OUTPUTS]
    asked = [triton.InferRequestedOutput("percentile")]
    result = nvidia.infer("example", [tensor("rows", np.array([ROW]))], outputs=asked)
    assert_allclose(result.as_numpy("percentile"), expected["percentile"], rtol=1e-6)


def test_a_pair_model_gives_its_one_score(nvidia, http):
    answer = http.post("/v2/models/pair/infer", **request(*columns())).json()
    expected = http.post("/v1/models/pair/score", json=[example.ROW]).json()
    assert [output["data"] for output in answer["outputs"]] == [expected["log_ratio"]]
    assert answer["parameters"] == {"numerator": "target", "denominator": "reference"}
    assert [o["name"] for o in nvidia.get_model_metadata("pair")["outputs"]] == ["log_ratio"]


@pytest.mark.parametrize("binary", [True, False])
def test_no_rows_get_no_scores(nvidia, binary):
    by_name = [tensor(name, np.array([], object), binary) for name in example.ROW]
    for inputs in ([tensor("rows", ROWS[:0], binary)], by_name):
        assert nvidia.infer("example", inputs).as_numpy("log_ratio").shape == (0,)


def test_requests_in_flight_together_get_their_own_answers(server, graph):
    batches = [np.tile(ROWS[i % 3], (1 + i, 1)) for i in range(16)]
    with triton.InferenceServerClient(server.url.removeprefix("http://"), concurrency=16) as many:
        pending = [many.async_infer("example", [tensor("rows", rows)]) for rows in batches]
        for rows, sent in zip(batches, pending, strict=True):
            assert_scores(sent.get_result(), graph(rows))


@pytest.mark.parametrize("padding", range(8))
def test_a_binary_matrix_is_read_in_place_at_any_offset(http, graph, padding):
    rows = np.tile(ROWS, (300, 1))
    sent = request(
        matrix(**sized(rows.nbytes, shape=rows.shape)), tail=rows.tobytes(), padding=padding
    )
    answer = http.post(INFER, **sent).json()
    assert_allclose([output["data"] for output in answer["outputs"][:2]], graph(rows), atol=1e-4)

    schema = Schema(columns=[Column(name=name, kind="numeric") for name in example.ROW])
    parsed, binaries = open_body(sent["content"], int(sent["headers"][LENGTH]))
    values = rows_of(parsed.inputs, binaries, schema).values
    assert np.shares_memory(values, np.frombuffer(sent["content"], "u1"))


@pytest.mark.parametrize(("name", "code"), [("Floor", 0), ("rows", 1)])
def test_a_lone_input_with_a_columns_name_holds_labels_and_not_codes(name, code):
    schema = Schema(columns=[Column(name="floor", kind="categorical", categories=("1", "0"))])
    parsed, binaries = open_body(
        request(matrix(name=name, shape=[1, 1], data=[1]))["content"], None
    )
    assert rows_of(parsed.inputs, binaries, schema).values.tolist() == [[code]]


def text(tail):
    return request(*columns(country=sized(len(tail))), tail=tail)


INFINITE = struct.pack("<5d", 1, -np.inf, 1, 0, 0)
SHARED = {"shared_memory_region": "region"}
MALFORMED = [
    ({"content": b""}, 400, "cannot be read"),
    ({"content": b"\xff{"}, 400, "cannot be read"),
    ({"content": b"[]"}, 422, "request: Input should be an object"),
    ({"content": b"[" * 5000}, 413, "nested"),
    ({"content": b"[[]," * 50_000}, 413, "nested"),
    ({"content": b"[" + b"[]," * 4_000_001}, 413, "lists and objects"),
    ({"content": b"{}", "headers": {LENGTH: "3"}}, 400, "over the 2 bytes"),
    ({"content": b"{}", "headers": {LENGTH: "-1"}}, 422, LENGTH),
    ({"content": b"{}", "headers": {LENGTH: "two"}}, 422, LENGTH),
    ({"content": b"{}", "headers": {"Content-Encoding": "gzip"}}, 415, "compressed"),
    (request(), 422, "request.inputs"),
    (request(*[matrix()] * 8193), 422, "at most 8192"),
    (request(matrix(), id=7), 422, "request.id"),
    (request(matrix(), id="\ud800"), 400, "hex escape"),
    (request(matrix(datatype="BF16")), 422, "inputs.0.datatype"),
    (request(matrix(datatype="BYTES")), 422, "matrix of BYTES"),
    (request(matrix(shape=[5])), 422, "[batch, 5]"),
    (request(matrix(shape=[5, 1])), 422, "[batch, 5]"),
    (request(matrix(shape=[2**62, 0], data=[])), 422, "[batch, 5]"),
    (request(matrix(shape=[1, 1, 5])), 422, "inputs.0.shape"),
    (request(matrix(shape=[-1, 5])), 422, "inputs.0.shape"),
    (request(matrix(shape=[2, 5])), 422, "has 5 values"),
    (request(matrix(shape=[2_000_001, 5])), 413, "rows"),
    (request(*[matrix(shape=[2_000_000])] * 13), 413, "cells"),
    (request(matrix(shape=[2, 5], data=[ROW[:4], [*ROW, 0]])), 422, "not nested as"),
    (request(matrix(shape=[2, 5], data=[ROW, 0])), 422, "not nested as"),
    (request(matrix(data=[1, [2], 3, 0, 0])), 422, "a list or an object in row 0"),
    (request(matrix(data=[1, "2", 3, 0, 0])), 422, "not of type FP64"),
    (request(matrix(data=[1, True, 3, 0, 0])), 422, "not of type FP64"),
    (request(matrix(datatype="INT32")), 422, '"42.5" in row 0'),
    (request(matrix(datatype="INT8", data=[1, 200, 3, 0, 0])), 422, "INT8 cannot hold"),
    (request(matrix(datatype="UINT64", data=[1, -2, 3, 0, 0])), 422, "UINT64 cannot hold"),
    (request(matrix(datatype="FP32", data=[1, 1e39, 3, 0, 0])), 422, "FP32 cannot hold"),
    (request(matrix(data=[1, 10**400, 3, 0, 0])), 422, "FP64 cannot hold"),
    (request(matrix(data=[1, 1e39, 3, 0, 0])), 422, 'column "items", row 0'),
    (request(matrix(data=[1, np.inf, 3, 0, 0])), 422, 'column "items", row 0'),
    (request(matrix(**sized(40)), tail=INFINITE), 422, 'column "items", row 0'),
    (request(matrix(data=[1, 2, 3, 3, 0])), 422, 'column "channel", row 0'),
    (request(matrix(data=[1, 2, 3, 0, -2])), 422, 'column "country", row 0'),
    (request(matrix(data=[1, 2, 3, 0, 0.5])), 422, "not a category's code"),
    (request(matrix(data=None)), 422, "needs either"),
    (request(matrix(**sized(40, data=ROW)), tail=bytes(40)), 422, "not both"),
    (request(matrix(**sized(40))), 400, "0 follow"),
    (request(matrix(**sized(40)), tail=bytes(41)), 400, "41 follow"),
    (request(matrix(**sized(-40)), tail=b""), 422, "binary_data_size"),
    (request(matrix(**sized(40, shape=[9, 5])), tail=bytes(40)), 422, "has 360"),
    (request(matrix(data=None, parameters=SHARED)), 422, "shared_memory_region"),
    (request(matrix(), matrix()), 422, "one matrix alone"),
    (request(*columns()[1:]), 422, 'no column "amount"'),
    (request(*columns(), columns()[0]), 422, "could each be"),
    (request(*columns(items={"shape": [2], "data": ["1", "2"]})), 422, "every column as [1]"),
    (request(*columns(items={"data": ["two"]})), 422, "is not a number"),
    (request(*columns(country={"data": ["\ud800"]})), 400, "hex escape"),
    (text(b"\x02\0"), 422, "4-byte length"),
    (text(b"\xff\xff\xff\xffDE"), 422, "4-byte length"),
    (text(b"\x01\0\0\0DE"), 422, "4-byte length"),
    (text(b"\x02\0\0\0\xff\xff"), 400, "UTF-8"),
    (request(matrix(), outputs=[{"name": "encoded"}]), 422, 'no output "encoded"'),
    (request(matrix(), outputs=[{"name": "log_ratio"}] * 2), 422, "twice"),
    (request(matrix(), outputs=[{"name": "log_ratio", "parameters": SHARED}]), 422, "extension"),
    (request(matrix(), parameters={"binary_data_output": "yes"}), 422, "binary_data_output"),
]


@pytest.mark.parametrize(("sent", "status", "words"), MALFORMED, ids=[c[2] for c in MALFORMED])
def test_a_malformed_request_is_told_why(http, sent, status, words):
    response = http.post(INFER, **sent)
    assert (response.status_code, set(response.json()) - {"column", "row"}) == (
        status,
        {"error", "code"},
    )
    assert words in response.json()["error"]


def test_the_examples_and_their_answers_fit_the_spec(http):
    spec = http.get("/openapi.json").json()
    operation = spec["paths"]["/v2/models/{model}/infer"]["post"]
    asked = operation["requestBody"]["content"]["application/json"]
    answered = operation["responses"]["200"]["content"]["application/json"]
    bodies = [sample["value"] for sample in asked["examples"].values()]
    bodies.append({"id": "largest", "inputs": [matrix(data=[3e38, -3e38, 3e38, 0, 0])]})
    answers = [http.post(INFER, json=body).json() for body in bodies]
    for body, answer in zip(bodies, answers, strict=True):
        jsonschema_rs.validate(asked["schema"], body)
        jsonschema_rs.validate({**answered["schema"], "components": spec["components"]}, answer)
    assert answers[0] == answers[1]
    versioned = spec["paths"]["/v2/models/{model}/versions/{version}/infer"]["post"]
    assert {p["name"] for p in versioned["parameters"]} == {"model", "version", LENGTH}


def test_only_health_is_open_without_the_key(tmp_path, graph):
    shutil.copytree(example.BUNDLE, tmp_path / "example")
    with (
        serving("serve", "--models", tmp_path, env={"OSDRE_API_KEY": "secret"}) as server,
        triton.InferenceServerClient(server.url.removeprefix("http://")) as nvidia,
    ):
        assert nvidia.is_server_live()
        assert nvidia.is_server_ready()
        inputs = [tensor("rows", ROWS)]
        with pytest.raises(InferenceServerException, match="401"):
            nvidia.infer("example", inputs)
        result = nvidia.infer("example", inputs, headers={"Authorization": "Bearer secret"})
        assert_scores(result, graph(ROWS))
