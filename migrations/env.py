"""Run the revisions on the connection, and in the transaction, that `migrate` has opened."""

from alembic import context

from slipmap.service.tables import metadata

# The revisions take their constraints' names from the tables' convention.
context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
