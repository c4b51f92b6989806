"""Make SQLite behave enough like a server database, and save and restore every service's data."""

import itertools
import sqlite3
from contextlib import closing
from pathlib import Path


def prepare_service():
    """SQLite fails a reader that turns writer while another writes, so writers lock up front."""
    from oslo_db.sqlalchemy import enginefacade
    from sqlalchemy import event
    from sqlalchemy.engine import Engine

    @event.listens_for(Engine, "connect")
    def tune(connection, _record):
        if isinstance(connection, sqlite3.Connection):
            connection.executescript("PRAGMA busy_timeout=60000; PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF")

    create_session = enginefacade._TransactionFactory._create_session

    def marking_writers(self, mode, *args, **kwargs):
        session = create_session(self, mode, *args, **kwargs)
        if mode is enginefacade._WRITER:
            session.bind = session.bind.execution_options(writer=True)
        return session

    enginefacade._TransactionFactory._create_session = marking_writers

    @event.listens_for(Engine, "before_cursor_execute", retval=True)
    def begin(connection, _cursor, statement, parameters, _context, _many):
        writer = statement == "BEGIN" and connection.get_execution_options().get("writer")
        return "BEGIN IMMEDIATE" if writer else statement, parameters


def prepare_nova():
    never_reuse_row_ids()
    create_servers_in_one_transaction()


def never_reuse_row_ids():
    """SQLite hands a deleted row's id to the next row; Nova would take a replaced flavor for the old one."""
    from nova.db.api import models
    from sqlalchemy import event

    for model in (models.Flavors, models.Aggregate):
        ids = itertools.count(1)
        event.listen(model, "before_insert", lambda _mapper, _conn, row, ids=ids: setattr(row, "id", next(ids)))


def create_servers_in_one_transaction():
    """Nova opens a second transaction inside a server's creation, and SQLite has one writer at a time."""
    from nova.db.main import api

    api.security_group_ensure_default = api._security_group_ensure_default


def execute(database, statement):
    with closing(sqlite3.connect(f"{database}.db", timeout=60)) as connection, connection:
        return connection.execute(statement).fetchall()


def save():
    """A copy in memory of every database in the lab's folder."""
    copies = {path: sqlite3.connect(":memory:", check_same_thread=False) for path in Path.cwd().glob("*.db")}
    for path, copy in copies.items():
        with closing(sqlite3.connect(path, timeout=60)) as live:
            live.backup(copy)
    return copies


def restore(copies):
    """SQLite's backup is one transaction, so the services keep their connections."""
    for path, copy in copies.items():
        with closing(sqlite3.connect(path, timeout=60)) as live:
            live.execute("PRAGMA synchronous=OFF")
            copy.backup(live)
