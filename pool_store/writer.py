"""The one connection that writes a run."""

import os
import socket
import threading
import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Table, bindparam, select
from sqlalchemy.engine import URL

from pool_store import connect, locks, manifests, prompts, schema, versions
from pool_store.errors import Missing, Refused
from pool_store.explain import explained, shown
from pool_store.outage import RECONNECT_SECONDS, Patience
from pool_store.prepared import Prepared
from pool_store.records import Call, Candidate, Header, Measurement, Record
from pool_store.schema import runs, states

# How long an abandoned commit may still take, before its connection is cut.
LAST_SECONDS = 0.5
_REMEMBERED_BLOBS = 10_000
Rows = dict[Table, list[dict[str, Any]]]


class Writer:
    """Holds the run's lock from construction to `close`. With `create`, the run must be new."""

    def __init__(self, address: str | Path | URL, name: str, create: Header | None = None) -> None:
        self.url = connect.parse(address)
        self.name = name
        self.patience = Patience(0 if connect.is_sqlite(self.url) else RECONNECT_SECONDS)
        self._holder = f"evolve {uuid.uuid4().hex}"
        # Digests of texts that were committed lately, which need not be compressed again.
        self._stored: set[str] = set()
        self._committing = threading.Lock()
        self._socket: socket.socket | None = None
        with explained(self.url), ExitStack() as cleanup:
            self._engine = connect.open_engine(self.url, writing=True)
            cleanup.callback(self._engine.dispose)
            if connect.is_sqlite(self.url):
                cleanup.callback(locks.lock_file(self.url, name).release)
            cleanup.callback(self._close_socket)
            self._connection = self._connect()
            cleanup.callback(lambda: self._connection.close())
            with self._connection.begin():
                self._prepare_schema()
                self._run, self._revision = self._create(create) if create else self._find()
            self._cleanup = cleanup.pop_all()
        self._prepare_statements()

    def commit(
        self,
        records: Sequence[Record],
        state: Mapping[str, Any] | None = None,
        header: Header | None = None,
    ) -> None:
        """Stores everything or nothing, waiting out a restart of the database server.

        A `header` replaces the run's problem and settings.
        """
        rows = _rows(records, self._run, self._stored)
        revision = uuid.uuid4().hex
        with self._committing, explained(self.url):
            self.patience.persist(lambda: self._transact(rows, state, header, revision))
        self._revision = revision
        if len(self._stored) > _REMEMBERED_BLOBS:
            self._stored.clear()
        self._stored.update(row["digest"] for row in rows.get(schema.blobs, ()))

    def abandon(self) -> None:
        """From another thread: stop waiting for a server that is down or does not answer."""
        self.patience.abandon()
        if not self._socket:
            return
        if self._committing.acquire(timeout=LAST_SECONDS):
            self._committing.release()
        else:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._cleanup.close()

    def _connect(self) -> Connection:
        connection = self._engine.connect()
        if connect.is_sqlite(self.url):
            return connection
        with ExitStack() as failing:
            failing.callback(connection.invalidate)
            self._close_socket()
            # A handle of our own, by which `abandon` can cut a connection that hangs.
            self._socket = socket.socket(fileno=os.dup(connection.connection.fileno()))
            with connection.begin():
                locks.lock_session(connection, self.name, self._holder)
            failing.pop_all()
        return connection

    def _close_socket(self) -> None:
        if self._socket:
            self._socket.close()

    def _prepare_schema(self) -> None:
        locks.lock_schema(self._connection)
        version = versions.stored_version(self._connection)
        if version is None:
            versions.create(self._connection)
        elif version < schema.VERSION:
            versions.migrate(self._connection)

    def _create(self, header: Header) -> tuple[int, str]:
        if self._connection.scalar(select(runs.c.id).where(runs.c.name == self.name)):
            raise Refused(f"{shown(self.url)} already holds a run named {self.name!r}")
        row = {"name": self.name, "problem": header.problem, "settings": header.settings}
        self._connection.execute(runs.insert().values(revision="", **row))
        run, revision = self._find()
        self._connection.execute(states.insert().values(run=run, state=header.state))
        return run, revision

    def _find(self) -> tuple[int, str]:
        query = select(runs.c.id, runs.c.revision).where(runs.c.name == self.name)
        row = self._connection.execute(query).first()
        if row is None:
            raise Missing(f"{shown(self.url)} holds no run named {self.name!r}")
        return row.id, row.revision

    def _prepare_statements(self) -> None:
        dialect = self._engine.dialect
        # The engine has imported its own dialect. The other would delay the start for nothing.
        insert = import_module(f"sqlalchemy.dialects.{dialect.name}").insert
        once = (schema.candidates, schema.calls, schema.transcripts)
        recurring = (schema.blobs, schema.measurements, schema.events)
        inserts = {table: insert(table) for table in once}
        inserts |= {table: insert(table).on_conflict_do_nothing() for table in recurring}
        self._inserts = {table: Prepared(each, dialect) for table, each in inserts.items()}
        unchanged = runs.c.id == bindparam("own"), runs.c.revision == bindparam("last")
        advance = runs.update().where(*unchanged).values(revision=bindparam("revision"))
        self._advance = Prepared(advance, dialect)
        save = states.update().where(states.c.run == bindparam("own"))
        self._save_state = Prepared(save.values(state=bindparam("state")), dialect)

    def _transact(
        self,
        rows: Rows,
        state: Mapping[str, Any] | None,
        header: Header | None,
        revision: str,
    ) -> None:
        # Left to itself SQLAlchemy would reconnect, but without the run's lock.
        if self._connection.invalidated:
            self._connection = self._connect()
        connection, run = self._connection, self._run
        change = {"own": run, "last": self._revision, "revision": revision}
        with connection.begin():
            if not self._advance.run(connection, change):
                if self._find()[1] == revision:
                    return  # It landed, and only the acknowledgement was lost.
                raise locks.busy(self.url)
            if header:
                terms = {"problem": header.problem, "settings": header.settings}
                connection.execute(runs.update().where(runs.c.id == run), terms)
            for table, batch in rows.items():
                self._inserts[table].run(connection, *batch)
            if state is not None:
                self._save_state.run(connection, {"own": run, "state": state})


def _rows(records: Sequence[Record], run: int, stored: set[str]) -> Rows:
    rows: Rows = defaultdict(list)
    added: set[str] = set()

    def blob(text: str) -> str:
        digest = locks.digest(text)
        if digest not in stored and digest not in added:
            added.add(digest)
            rows[schema.blobs].append({"run": run, "digest": digest, "text": text})
        return digest

    for record in records:
        row = {"run": run, **vars(record)}
        if isinstance(record, Candidate):
            row["files"] = manifests.packed(record.files, blob)
            row["construction"] = record.construction and blob(record.construction)
            rows[schema.candidates].append(row)
        elif isinstance(record, Call):
            texts = {"prompt": prompts.split(row.pop("prompt"), blob), "reply": row.pop("reply")}
            rows[schema.transcripts].append({"run": run, "key": record.key, **texts})
            rows[schema.calls].append(row)
        else:
            table = schema.measurements if isinstance(record, Measurement) else schema.events
            rows[table].append(row)
    return rows
