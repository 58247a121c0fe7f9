import asyncio
import json
from itertools import islice

import pytest
from asyncua import Client, ua
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256
from prometheus_client.parser import text_string_to_metric_families

from flawmap.station.access import APPLICATION, own_certificate
from tests.conftest import wait_for
from tests.station.rig import frames, one_coil, serving

USERS = [{"name": right, "password": f"{right}-pass-word", "right": right} for right in ("read", "decide")]


def heard(subscriber, kind):
    return [json.loads(text) for _, topic, text in subscriber.heard if topic == f"flawmap/{kind}"]


def test_mqtt_starts_and_ends_a_coil_and_hears_all_that_happened_while_the_broker_was_away(tmp_path, broker, camera):
    with broker.subscriber() as plant:
        plant.publish("flawmap/commands/start", '{"coil_id": "stale"}', qos=1, retain=True).wait_for_publish()
        with serving(
            tmp_path / "data", {"top": camera}, cameras=[{"name": "top"}], mqtt={"port": broker.port}
        ) as station:
            wait_for(lambda: plant.heard)
            for text in ("nonsense", '{"coil_id": "Ä 1"}', '{"coil_id": "Ä 1"}'):
                plant.publish("flawmap/commands/start", text, qos=1)
            wait_for(lambda: heard(plant, "coil"))
            camera.give(*frames(3, pits=[(99, 99)]))
            plant.publish("flawmap/commands/end", "", qos=1)
            wait_for(lambda: any(event["final"] for event in heard(plant, "verdict")))
            assert heard(plant, "defect")[0]["box"] == [99, 99, 105, 105]
            assert "was refused" in heard(plant, "fault")[0]["message"]

            broker.__exit__()
            wait_for(lambda: "mqtt" in station.ask("health")["alarms"])
            pits = [(20 + 22 * (k % 10), 30 + 25 * k // 10 * 4) for k in range(0, 300, 7)]
            coil = one_coil(station, camera, "B", frames(16, pits=pits))
        # They are held across a restart too.
        broker.__enter__()
        with serving(tmp_path / "data", mqtt={"port": broker.port}) as station:
            stored = station.ask("events", after=0, limit=1000)["items"]
            wait_for(
                lambda: {e["id"] for e in stored} <= {json.loads(t)["id"] for _, _, t in plant.heard if t[0] == "{"}
            )
            assert len({event["id"] for event in heard(plant, "defect")}) == 1 + coil["defects"] > 30
            assert [one["coil_id"] for one in station.closed(2)] == ["Ä 1", "B"]
        wait_for(lambda: plant.heard[-1][1:] == ("flawmap/status", "offline"))


async def read(client, *names):
    space = await client.get_namespace_index("urn:flawmap")
    return [await client.get_node(ua.NodeId(name, space)).read_value() for name in names]


async def call(client, method, *arguments):
    space = await client.get_namespace_index("urn:flawmap")
    await client.get_node(ua.NodeId("Station", space)).call_method(ua.NodeId(method, space), *arguments)


async def until(client, **wanted):
    async with asyncio.timeout(30):
        while await read(client, *wanted) != list(wanted.values()):
            await asyncio.sleep(0.05)


def test_opc_ua_starts_a_coil_and_shows_its_verdict_counts_and_heartbeat(tmp_path, camera):
    async def plc(address):
        async with Client(address) as client:
            (beat,) = await read(client, "Heartbeat")
            with pytest.raises(ua.uaerrors.BadInvalidArgument):
                await call(client, "StartCoil", "A", "unheard of")
            await call(client, "StartCoil", "A", "")
            await until(client, CoilId="A", Open=True, Verdict="not_inspected")
            camera.give(*frames(3, pits=[(99, 99)]))
            await call(client, "EndCoil", "A")
            await until(client, CoilsClosed=1)
            assert await read(client, "LastCoilId", "LastVerdict", "LastVerdictCode", "LastDefects", "CoilsHeld") == [
                "A",
                "hold",
                2,
                1,
                1,
            ]
            assert await read(client, "Heartbeat") > [beat]
            with pytest.raises(ua.uaerrors.BadUserAccessDenied):
                await client.get_node(ua.NodeId("LastVerdict", 2)).write_value("pass")

    with serving(tmp_path, {"top": camera}, cameras=[{"name": "top"}], opcua={"port": 0}) as station:
        assert station.station.opcua.startswith("opc.tcp://127.0.0.1:")
        asyncio.run(plc(station.station.opcua))


def test_opc_ua_with_users_keeps_reading_and_deciding_apart(tmp_path, camera):
    async def attempt(address, name, password):
        client = Client(address)
        client.application_uri = APPLICATION
        await client.set_security(SecurityPolicyBasic256Sha256, *map(str, own_certificate(tmp_path, "localhost")))
        if name:
            client.set_user(name)
            client.set_password(password)
        async with client:
            assert await read(client, "Healthy") == [True]
            await call(client, "StartCoil", name, "")

    with serving(
        tmp_path / "data", {"top": camera}, cameras=[{"name": "top"}], opcua={"port": 0}, users=USERS
    ) as station:
        for name, password in (("", ""), ("decide", "a wrong password"), ("read", "read-pass-word")):
            with pytest.raises(ua.UaStatusCodeError, match=r"Denied|Token"):
                asyncio.run(attempt(station.station.opcua, name, password))
        asyncio.run(attempt(station.station.opcua, "decide", "decide-pass-word"))
        assert [coil.name for coil in station.station.line.open.values()] == ["decide"]


def test_server_sent_events_come_as_they_happen_and_can_be_caught_up_on(station, camera):
    def kinds(answer, count):
        return list(islice((line[7:] for line in answer.iter_lines() if line.startswith("event: ")), count))

    with station.stream("GET", "/api/events/stream") as answer:
        one_coil(station, camera, "A", frames(3, pits=[(99, 99)]))
        assert kinds(answer, 3) == ["coil", "defect", "verdict"]
    with station.stream(
        "GET", "/api/events/stream", headers={"Last-Event-ID": str(station.events("coil")[0]["id"])}
    ) as answer:
        assert kinds(answer, 1) == ["defect"]


def test_metrics(station, camera):
    one_coil(station, camera, 'A"', frames(3, pits=[(99, 99)]))
    families = text_string_to_metric_families(station.get("/metrics").text)
    values = {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}
    assert (
        values["flawmap_coils_total", "hold"]
        == values["flawmap_defects_total",]
        == values["flawmap_camera_up", "top"]
        == 1
    )
    assert values["flawmap_camera_pixels_total", "top"] == 600 * 256
