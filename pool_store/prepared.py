"""Statements that every commit runs."""

from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any

from sqlalchemy import Connection, Dialect, Insert, Update


class Prepared:
    """A statement that is compiled once, and whose values are converted a column at a time.

    `Connection.execute` looks up the statement and each of its values anew, which takes several
    times as long as the database does to store a row.
    """

    def __init__(self, statement: Insert | Update, dialect: Dialect) -> None:
        compiled = statement.compile(dialect=dialect)
        self._sql = str(compiled)
        self._by_position = dialect.positional
        self._names = compiled.positiontup or list(compiled.binds)
        kinds = (compiled.binds[name].type.dialect_impl(dialect) for name in self._names)
        self._converters = [kind.bind_processor(dialect) for kind in kinds]
        self._values_of = itemgetter(*self._names)

    def run(self, connection: Connection, *rows: Mapping[str, Any]) -> int:
        """Runs it for each row, which has a value for every parameter. Counts the rows changed."""
        columns = zip(*map(self._values_of, rows), strict=True)
        converted = [
            map(convert, column) if convert else column
            for convert, column in zip(self._converters, columns, strict=True)
        ]
        values: Sequence[Any] = list(zip(*converted, strict=True))
        if not self._by_position:
            values = [dict(zip(self._names, each, strict=True)) for each in values]
        return connection.exec_driver_sql(self._sql, values).rowcount
