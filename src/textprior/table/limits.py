"""The limits on users' input. docs/inputs.md lists them."""

MAX_ROW_CHARACTERS = 32_000_000
MAX_COLUMNS = 20_000
MAX_CLASSES = 10_000
MAX_JSON_CHARACTERS = 1_000_000_000
MAX_SHEET_CELLS = 50_000_000
MAX_VECTOR_DIMENSIONS = 10_000

# A compressed file may grow to FREE_BYTES + MAX_EXPANSION × its size; text grows 3 to 10 times.
FREE_BYTES = 64_000_000
MAX_EXPANSION = 200
