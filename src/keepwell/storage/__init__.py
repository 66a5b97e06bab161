"""The database: schema, migrations and cached search indexes."""
