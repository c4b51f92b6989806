"""Save and restore every service's data in MariaDB. The functions are those of on_sqlite.py."""

from contextlib import closing, contextmanager

import pymysql


def prepare_service():
    """The services are made for MariaDB, and need no change."""


prepare_nova = prepare_service


@contextmanager
def transaction(database=None):
    # Tables are restored in any order, and Placement has a resource class with the id 0.
    settings = "SET foreign_key_checks = 0, sql_mode = 'NO_AUTO_VALUE_ON_ZERO'"
    connection = pymysql.connect(unix_socket="mariadb.sock", user="root", database=database, init_command=settings)
    with closing(connection):
        yield connection.cursor()
        connection.commit()


def execute(database, statement):
    with transaction(database) as cursor:
        cursor.execute(statement)
        return cursor.fetchall()


def checksums(cursor, tables):
    cursor.execute(f"CHECKSUM TABLE {', '.join(tables)}")
    return {tables[index]: checksum for index, (_, checksum) in enumerate(cursor.fetchall())}


def save():
    """Return each table's checksum and rows."""
    with transaction() as cursor:
        cursor.execute("SELECT table_schema, table_name FROM information_schema.tables WHERE engine = 'InnoDB'")
        tables = [f"`{database}`.`{name}`" for database, name in cursor.fetchall()]
        copies = {}
        for table, checksum in checksums(cursor, tables).items():
            cursor.execute(f"SELECT * FROM {table}")
            copies[table] = checksum, cursor.fetchall()
    return copies


def restore(copies):
    """Write the tables that have changed anew."""
    with transaction() as cursor:
        for table, checksum in checksums(cursor, list(copies)).items():
            saved_checksum, rows = copies[table]
            if checksum != saved_checksum:
                cursor.execute(f"DELETE FROM {table}")
                if rows:
                    cursor.executemany(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(rows[0]))})", rows)
