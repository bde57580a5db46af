"""What the declarations of tables share."""

import sqlalchemy as sa

METADATA = sa.MetaData()


def named(*names: str) -> list[sa.Column[str]]:
    """A primary key of names, which outlast nbgrader's row ids."""
    return [sa.Column(name, sa.String(128), primary_key=True) for name in names]
