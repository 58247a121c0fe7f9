import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from flawmap import Recipe, SettingError
from flawmap.sources.cameras.messages import Lost
from flawmap.station.archive import retention
from flawmap.station.archive.database import Archive
from flawmap.station.archive.schema import metadata
from tests.conftest import files_in, wait_for
from tests.station.rig import frames, one_coil, serving

RELEASED = Path(__file__).parent.parent / "released/1"
RELEASE = {"decision": "release", "name": "Ann", "note": "only water"}


def test_the_migrations_make_the_schema_and_a_newer_one_is_refused(tmp_path):
    with closing(Archive(tmp_path)) as archive, archive.writing() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = 'later'")
    with pytest.raises(SettingError, match="newer flawmap"):
        Archive(tmp_path)


def test_a_folder_of_other_files_and_a_second_station_are_refused(station, tmp_path):
    (tmp_path / "mine/frames").mkdir(parents=True)
    with pytest.raises(SettingError, match="already has 'frames'"):
        Archive(tmp_path / "mine")
    with pytest.raises(SettingError, match="another run"), serving(tmp_path / "data"):
        pass


def test_decisions_are_added_once_and_history_cannot_be_edited(station, camera, tmp_path):
    path = f"coils/{one_coil(station, camera, 'A', frames(2, pits=[(99, 99)]))['id']}"
    first = station.tell(f"{path}/decisions", **RELEASE, key="k")
    assert station.tell(f"{path}/decisions", **RELEASE, key="k") == first
    for wrong, status in (({"decision": "hold", "key": "k"}, 409), ({"note": " "}, 422), ({"name": ""}, 422)):
        assert station.post(f"/api/{path}/decisions", json=RELEASE | wrong).status_code == status
    station.tell(f"{path}/decisions", decision="reject", name="Bo", note="a pit after all")
    coil = station.ask(path)
    assert (coil["verdict"], coil["decision"], [one["name"] for one in coil["decisions"]]) == (
        "hold",
        "reject",
        ["Ann", "Bo"],
    )
    with closing(sqlite3.connect(tmp_path / "data/station.sqlite")) as database:
        for change in (
            "UPDATE decisions SET note = ''",
            "DELETE FROM decisions",
            "UPDATE coils SET verdict = 'pass'",
            "DELETE FROM coils",
        ):
            with pytest.raises(sqlite3.IntegrityError, match="history"):
                database.execute(change)


def test_search_and_trends(station, camera):
    one_coil(station, camera, "a_1", frames(10, pits=[(5, 300), (7, 900), (245, 1500)]))
    one_coil(station, camera, "a%2", frames(30, pits=[(5, 300)]), product="coarse")
    one_coil(station, camera, "=B", [Lost(5, "missing"), *frames(10, pits=[(130, 99)])])
    station.tell("coils/1/decisions", **RELEASE)

    def found(**query):
        return [coil["coil_id"] for coil in station.ask("coils", **query)["items"]]

    assert [found(text="A%"), found(verdict="hold", decision="none"), found(product="coarse")] == [
        ["a%2"],
        ["=B"],
        ["a%2"],
    ]
    assert [found(order="worst")[-1], found(until="2001-01-01"), found(limit=1, offset=2)] == ["a%2", [], ["a_1"]]

    def rates(by, **query):
        return {
            point["key"]: point["per_km"]
            for point in station.ask("trends", by=by, **query)["items"]
            if point["defects"]
        }

    # 10, 30 and 10 metres were inspected.
    assert [list(rates("day").values()), rates("product"), rates("kind")] == [[80], {"sheet": 200}, {"": 80}]
    assert rates("lane", product="sheet") == {"1": 100, "11": 50, "20": 50}
    assert station.get("/api/trends.csv?by=product").text.splitlines()[1:] == [
        "1,coarse,0,0.03,0.0",
        "1,sheet,4,0.02,200.0",
    ]
    assert ",'=B,top," in station.get("/api/coils/3/defects.csv").text


def test_a_retention_keeps_verdicts_decisions_trends_labels_and_the_users_own_files(station, camera, tmp_path):
    coil = one_coil(station, camera, "A", frames(12, pits=[(99, 99), (50, 700)]))
    station.tell("coils/1/decisions", **RELEASE)
    station.tell("labels", defects=[{"coil": 1, "number": 1}], label="pit", name="Ann")
    wait_for(lambda: len(station.ask("frames")["items"]) == 2)
    station.tell("misses", frame=1, box=[5, 5, 20, 20], label="dent", name="Ann")
    wait_for((tmp_path / "data/coils/0/1/report.html").exists)
    (tmp_path / "data/coils/0/1/claim.txt").touch()
    before, trend = files_in(tmp_path / "data"), station.ask("trends")
    retention.expire(station.station.archive, 1)
    assert files_in(tmp_path / "data") == before
    retention.expire(station.station.archive, 1e-9)
    assert before - files_in(tmp_path / "data") == {
        *(
            "coils/0/1/defects.jsonl",
            "coils/0/1/report.html",
            "coils/0/1/page/0.js",
            "coils/0/1/crops/0/1.png",
            "coils/0/1/crops/0/2.png",
            "frames/0/2.png",
            "frames/0/2.jpg",
        )
    }
    after = station.ask("coils/1")
    assert (after["expired"], after["verdict"], len(after["decisions"]), station.defects(coil)) == (True, "hold", 1, [])
    assert (station.ask("trends"), station.ask("labels/counts", product="sheet")["counts"]) == (trend, {"pit": 1})


def test_runs_of_format_1_are_imported_once(cli, tmp_path):
    runs, before = shutil.copytree(RELEASED, tmp_path / "runs"), files_in(RELEASED)
    command = (
        "serve",
        "--data",
        tmp_path / "data",
        "--import",
        runs / "coil",
        "--import",
        runs / "scan",
        "--product",
        "old",
    )
    assert "coil C-7, reject" in cli(*command)[1]
    assert (cli(*command)[1].count("imported before"), files_in(runs)) == (2, before)
    with serving(tmp_path / "data") as station:
        (coil,) = station.closed()
        assert (coil["product"], coil["verdict"], len(station.defects(coil))) == ("old", "reject", 11)
        assert station.get(station.defects(coil)[0]["crop"]).is_success
        assert "C-7" in station.get("/coils/1/").text
        assert station.ask("trends")["items"][0]["defects"] == 11
        assert len(station.ask("parts")["items"]) == len((RELEASED / "scan/results.jsonl").read_text().splitlines())


def test_a_backup_of_a_running_station_is_a_data_folder(cli, station, camera, tmp_path):
    command = ("serve", "--data", tmp_path / "data", "--backup", tmp_path / "copy")
    one_coil(station, camera, "A", frames(2, pits=[(99, 99)]))
    assert cli(*command)[0] == 0
    station.tell("coils/1/decisions", **RELEASE)
    station.tell("line/start", coil_id="B")
    assert cli(*command)[0] == 0
    with serving(tmp_path / "copy") as restored:
        first, second = restored.closed(2)
        assert (first["decision"], second["verdict"]) == ("release", "not_inspected")
        assert restored.get(restored.defects(first)[0]["crop"]).is_success
    assert "is in use" in cli(*command[:-1], tmp_path)[2]


def test_a_stored_coil_is_a_run_whose_trial_the_station_does_not_show(cli, station, camera, tmp_path):
    one_coil(station, camera, "A", frames(2, pits=[(99, 99)]))
    wait_for((tmp_path / "data/coils/0/1/report.html").exists)
    assert "A: hold -> pass" in cli("report", tmp_path / "data/coils/0/1", "--threshold", 99)[1]
    assert 'class="notice trial"' not in station.get("/coils/1/").text


def test_a_changed_recipe_file_is_a_new_version_but_does_not_undo_an_edit(tmp_path):
    def active(recipe, edit=None):
        with serving(tmp_path, recipes={"sheet": recipe}) as station:
            if edit:
                station.tell(
                    f"versions/{station.tell('versions/1/edits', name='Ann', settings=edit)['id']}/activations",
                    name="Ann",
                )
            (product,) = station.ask("products")["items"]
            return product["active"], len(product["versions"])

    steps = [
        active(Recipe()),
        active(Recipe()),
        active(Recipe(min_area=9), "min_area = 20"),
        active(Recipe(min_area=5)),
    ]
    assert steps == [(1, 1), (1, 1), (3, 3), (3, 4)]
