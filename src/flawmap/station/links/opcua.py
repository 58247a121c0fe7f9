"""An OPC UA server for a PLC: verdicts, counts, a heartbeat, and methods that start and end a coil."""

import asyncio
import logging
import threading
from concurrent.futures import Future
from functools import partial
from typing import Any

from asyncua import Server, ua
from asyncua.crypto.permission_rules import USER_TYPES, User, UserRole
from pydantic import ValidationError

from flawmap.errors import FlawmapError, SettingError
from flawmap.records.station import Description, Right
from flawmap.station import status
from flawmap.station.access import APPLICATION, allows, identify, own_certificate
from flawmap.station.archive import history
from flawmap.station.archive.database import Archive, NotFoundError
from flawmap.station.commands import Ending, Starting
from flawmap.station.line.supervisor import Line

NAMESPACE = "urn:flawmap"
CODES = {"": 0, "pass": 1, "hold": 2, "reject": 3, "not_inspected": 4}
_REFRESH = 0.2  # Seconds.
_WRITE, _CALL = ua.ObjectIds.WriteRequest_Encoding_DefaultBinary, ua.ObjectIds.CallRequest_Encoding_DefaultBinary
_TYPES = {
    bool: ua.VariantType.Boolean,
    int: ua.VariantType.UInt32,
    float: ua.VariantType.Double,
    str: ua.VariantType.String,
}


class _Rights:
    """asyncua's user manager and its rule set. Nobody writes, and only those who may decide call a method."""

    def __init__(self, described: Description) -> None:
        self._users = described.users

    def get_user(
        self, iserver: Any, username: str | None = None, password: str | None = None, certificate: Any = None
    ) -> User | None:
        known = identify(self._users, username or "", password or "")
        return User(UserRole.User, known.name if known else None) if known or not self._users else None

    def check_validity(self, user: User, action: ua.NodeId, body: Any, /) -> bool:
        rights: dict[str | None, Right] = {one.name: one.right for one in self._users} or {None: "manage"}
        if user.role != UserRole.User or user.name not in rights or action.Identifier not in USER_TYPES:
            return False
        return action.Identifier != _WRITE and (action.Identifier != _CALL or allows(rights[user.name], "decide"))


class OpcUaLink:
    def __init__(self, described: Description, archive: Archive, line: Line) -> None:
        assert described.opcua
        self._described, self._listener, self._archive, self._line = described, described.opcua, archive, line
        self._stopping, self._listening = threading.Event(), Future[int]()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), name="opcua", daemon=True)
        self._stored: tuple[int, dict[str, object]] = -1, {}

    def start(self) -> None:
        logging.getLogger("asyncua").setLevel(logging.CRITICAL)
        self._thread.start()

    def address(self) -> str:
        """It waits until the server listens."""
        try:
            return self._url(self._listening.result())
        except OSError as error:
            raise SettingError(f"OPC UA cannot listen on {self._url(self._listener.port)}: {error.strerror}") from None

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(3)

    def _url(self, port: int) -> str:
        return f"opc.tcp://{self._listener.url_host}:{port}/flawmap"

    async def _serve(self) -> None:
        try:
            server = await self._configured()
            nodes = await self._add_nodes(server)
            await server.start()
        except BaseException as error:
            self._listening.set_exception(error)
            return
        self._listening.set_result(server.bserver.port)
        shown, beats = dict[str, object](), 0
        while not self._stopping.is_set():
            beats += 1
            try:
                values = self._values() | {"Heartbeat": int(beats * _REFRESH) % 2**32}
            except Exception:  # A heartbeat that stops is how the PLC learns of it.
                values = shown | {"Healthy": False}
            # In their order: a coil's id changes after its verdict, and `CoilsClosed` after all else.
            for name, value in values.items():
                if shown.get(name) != value:
                    await nodes[name].write_value(value, _TYPES[type(value)])
            shown = values
            await asyncio.sleep(_REFRESH)
        await nodes["Healthy"].write_value(False)
        await server.stop()

    async def _configured(self) -> Server:
        rights = _Rights(self._described)
        await (server := Server(user_manager=rights)).init()
        await server.set_application_uri(APPLICATION)
        server.set_endpoint(self._url(self._listener.port))
        server.set_server_name(self._described.name)
        server.set_identity_tokens([ua.UserNameIdentityToken if self._described.users else ua.AnonymousIdentityToken])
        policies = [ua.SecurityPolicyType.NoSecurity] * self._listener.on_loopback
        if self._described.users:
            certificate, key = own_certificate(self._archive.folder / "keys", self._listener.host)
            await server.load_certificate(certificate)
            await server.load_private_key(key)
            policies.append(ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt)
        server.set_security_policy(policies, rights)
        return server

    async def _add_nodes(self, server: Server) -> dict[str, Any]:
        space = await server.register_namespace(NAMESPACE)

        def named(name: str) -> tuple[ua.NodeId, ua.QualifiedName]:
            return ua.NodeId(name, space), ua.QualifiedName(name, space)

        def texts(*names: str) -> list[ua.Argument]:
            return [ua.Argument(Name=name, DataType=ua.NodeId(ua.ObjectIds.String), ValueRank=-1) for name in names]

        station = await server.nodes.objects.add_object_with_id(*named("Station"))
        await station.add_method_with_id(
            *named("StartCoil"), partial(self._obey, Starting), texts("CoilId", "Product"), []
        )
        await station.add_method_with_id(*named("EndCoil"), partial(self._obey, Ending), texts("CoilId"), [])
        values = self._values() | {"Heartbeat": 0}
        return {
            name: await station.add_variable_with_id(*named(name), ua.Variant(value, _TYPES[type(value)]))
            for name, value in values.items()
        }

    async def _obey(
        self, command: type[Starting | Ending], _: Any, *arguments: ua.Variant
    ) -> ua.StatusCode | list[Any]:
        try:
            asked = command.model_validate(
                dict(zip(command.model_fields, (one.Value for one in arguments), strict=False))
            )
            await asyncio.to_thread(asked.obey, self._line)
        except (ValidationError, NotFoundError):
            return ua.StatusCode(ua.StatusCodes.BadInvalidArgument)
        except FlawmapError:
            return ua.StatusCode(ua.StatusCodes.BadInvalidState)
        return []

    def _values(self) -> dict[str, object]:
        coil, alarms = status.coil_state(status.current(self._line)), self._line.alarms.active
        values: dict[str, object] = {"Healthy": not alarms, "Alarms": "; ".join(f"{k}: {v}" for k, v in alarms.items())}
        values |= _verdict("", coil) | {"Open": bool(coil and coil.open), "Product": coil.product if coil else ""}
        closed = self._line.last_closed
        if self._stored[0] != (key := closed.id if closed else 0):
            totals, last = (
                history.totals(self._archive),
                status.coil_state(closed) or history.last_closed(self._archive),
            )
            names = {"pass": "Passed", "hold": "Held", "reject": "Rejected", "not_inspected": "NotInspected"}
            counts = {f"Coils{names[verdict]}": count for verdict, count in totals.coils.items()}
            self._stored = key, {**_verdict("Last", last), **counts, "CoilsClosed": sum(totals.coils.values())}
        return values | self._stored[1]


def _verdict(prefix: str, coil: status.CoilState | history.Coil | None) -> dict[str, object]:
    values: dict[str, object] = {
        "Verdict": coil.verdict if coil else "",
        "VerdictCode": CODES[coil.verdict if coil else ""],
        "Reason": coil.reason if coil else "",
        "Defects": coil.defects if coil else 0,
        "LengthM": float((coil and coil.length_m) or 0),
        "NotInspectedM": float((coil and coil.not_inspected_m) or 0),
        "CoilId": coil.coil_id if coil else "",
    }
    return {prefix + name: value for name, value in values.items()}
