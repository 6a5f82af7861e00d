"""Alembic runs this, inside the transaction that `Database` has opened."""

import sqlalchemy as sql
from alembic import context

_VERSIONS = "osdre_version"


def _take_version(connection: sql.Connection) -> None:
    """Schema 1 had its version in Alembic's default table, which other applications use too."""
    tables = set(sql.inspect(connection).get_table_names())
    if _VERSIONS in tables or not tables >= {"alembic_version", "bundles", "chunks", "receipts"}:
        return
    ours = "FROM alembic_version WHERE version_num IN ('1', '2')"
    connection.exec_driver_sql(f"CREATE TABLE {_VERSIONS} AS SELECT version_num {ours}")
    connection.exec_driver_sql(f"DELETE {ours}")
    if not connection.exec_driver_sql("SELECT count(*) FROM alembic_version").scalar():
        connection.exec_driver_sql("DROP TABLE alembic_version")


def _migrate(connection: sql.Connection) -> None:
    _take_version(connection)
    context.configure(connection, version_table=_VERSIONS, transactional_ddl=True)
    context.run_migrations()


_migrate(context.config.attributes["connection"])
