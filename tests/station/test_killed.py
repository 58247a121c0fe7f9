"""kill -9 at random moments, while coils come and an operator decides."""

import json
import random
import threading
import time
from collections import Counter
from contextlib import suppress
from itertools import count

import httpx

from tests.conftest import save, wait_for
from tests.station.rig import frames, serving_process

STATION = "[[cameras]]\nname = 'top'\nfolder = 'in'\n[mqtt]\nport = {port}\n[storage]\nalarm_gb = 0"


def test_all_that_was_acknowledged_is_there_once_and_no_cut_coil_passes(tmp_path, broker):
    (tmp_path / "station.toml").write_text(STATION.format(port=broker.port))
    # Every coil has pits, but only in its last frames: one that passes was cut short.
    shots = frames(30, pits=[(30 + 17 * k, 5000 + 61 * k + k * k) for k in range(12)], width=512)
    template = [save(tmp_path / f"template/{number}.bmp", shot) for number, shot in enumerate(shots)]
    names, verdicts, decisions, chance = count(), {}, {}, random.Random(0)

    def write_coils():
        for folder in (tmp_path / f"in/C{next(names)}" for _ in range(8)):
            folder.mkdir(parents=True)
            for path in template:
                (folder / path.name).write_bytes(path.read_bytes())
            (folder / "END").touch()

    def operate(station):
        with suppress(httpx.TransportError):
            while True:
                for coil in station.ask("coils", limit=5)["items"]:
                    verdicts.update({coil["id"]: coil["verdict"]} if not coil["open"] else {})
                    made = station.tell(
                        f"coils/{coil['id']}/decisions", decision="hold", name="Ann", note=f"{chance.random()}"
                    )
                    decisions[made["id"]] = made

    with broker.subscriber() as plant:
        for pause in (0.0, 0.15, 0.4, 0.7):
            write_coils()
            with serving_process(tmp_path / "station.toml") as station:
                (operator := threading.Thread(target=operate, args=(station,))).start()
                wait_for(lambda station=station: station.ask("health")["cameras"][0]["frames"] > 20)
                time.sleep(pause)
                station.process.kill()
                operator.join()
            wait_for(lambda: ("flawmap/status", "offline") in [one[1:] for one in plant.heard[-3:]])

        with serving_process(tmp_path / "station.toml") as station:

            def everything():
                coils = station.ask("coils", limit=1000)["items"]
                return (
                    coils
                    if len({coil["coil_id"] for coil in coils}) == 32 and not any(coil["open"] for coil in coils)
                    else None
                )

            wait_for(everything, pause=0.2)
            coils = [station.ask(f"coils/{coil['id']}") for coil in everything()]
            assert verdicts.items() <= {coil["id"]: coil["verdict"] for coil in coils}.items()
            stored = [one for coil in coils for one in coil["decisions"]]
            assert len({one["note"] for one in stored}) == len(stored) >= len(decisions) > 0
            assert all(one in stored for one in decisions.values())
            assert "pass" not in {coil["verdict"] for coil in coils}
            assert any("station stopped" in coil["reason"] for coil in coils)
            assert all(len(station.defects(coil)) == coil["defects"] for coil in coils)

            def heard(kind):
                unique = {text for _, topic, text in plant.heard if topic == f"flawmap/{kind}"}
                return list(map(json.loads, unique))

            wait_for(lambda: sum(event["final"] for event in heard("verdict")) >= len(coils), pause=0.2)
            finals = sorted((event["coil"], event["verdict"]) for event in heard("verdict") if event["final"])
            assert finals == sorted((coil["id"], coil["verdict"]) for coil in coils)
            assert Counter(event["coil"] for event in heard("defect")) == +Counter(
                {coil["id"]: coil["defects"] for coil in coils}
            )
