"""relnet's own DuckDB instance, where all joins and conversions run."""

import duckdb


def open_workspace(spill_folder: str = "") -> duckdb.DuckDBPyConnection:
    # Extensions are downloads, and relnet works offline.
    workspace = duckdb.connect(
        config={"autoinstall_known_extensions": False, "temp_directory": spill_folder}
    )
    workspace.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return workspace
