"""The most that a file may hold: more than utilities bring, less than would exhaust a worker."""

MEGABYTE = 1_000_000

FILE_BYTES = 2_000 * MEGABYTE
ZIP_MEMBERS = 10_000
ZIP_UNPACKED_BYTES = 1_000 * MEGABYTE
WORKBOOK_UNPACKED_BYTES = 400 * MEGABYTE
WORKBOOK_CELLS = 20_000_000  # Counted from A1 to the furthest cell, since empty cells take memory too.
PARQUET_UNPACKED_BYTES = 2_000 * MEGABYTE
LINE_CHARACTERS = 1_000_000
COLUMNS = 32_768
HISTORY_ROWS = 50_000_000
HISTORY_CELLS = 300_000_000
LIST_ROWS = 1_000_000  # Fault logs, registers and the other tables that are read whole.
LIST_CELLS = 30_000_000
BUSES = 50_000
METERS = 100_000
TAGS = 300_000
