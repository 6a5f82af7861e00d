"""The example of docs/logger.md, against a real service."""

from examples.checkout import tour


def test_the_checkout_goes_through_a_canary_to_its_promotion(server, client, monkeypatch, tmp_path):
    for name, value in {"OSDRE_URL": server.url, "SPOOL": tmp_path, "CANARY_SHARE": 0}.items():
        monkeypatch.setenv(name, str(value))
    tour.main()

    windows = client.windows("checkout")
    rows = [{version.value: version.rows for version in each.versions} for each in windows]
    assert rows == [{"v1": 200}, *[{"v1": 180, "v2": 20}] * 2, {"v2": 200}]
    assert [each.performance["accuracy"].labelled_rows for each in windows] == [200] * 4
    assert (client.incidents("checkout"), client.alarms("checkout")) == ([], [])
    assert {"user.age", "user.country", "note"} <= {*client.rows("checkout").column_names}
    client.delete_monitor("checkout")
