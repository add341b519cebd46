"""The stated limits. Each is far above real use, and refusing at it costs little time or memory."""

CLASSES = 10_000
COLUMNS = 100_000  # of a file or a frame; a sparse matrix may be wider
CELL_BYTES = 32 * 2**20
TABLE_CELLS = 2**26  # classes times categories, over all categorical columns
UNPACKED_GROWTH = 256 * 2**20  # what a model file may unpack to, beyond its own size
MANIFEST_BYTES = 128 * 2**20  # of a model file's names and categories
NESTING = 100  # of lists and objects within each other, in a piece of JSON or in a cell
CONTRIBUTIONS = 2**29  # rows times columns, which take 4 GiB
NGRAMS = 8
DIMENSIONS = 4096  # of a vector
MAGNITUDE = 1e150  # of a number that is learned: its square must stay finite
FEWEST_TUNING_ROWS = 60
TUNING_ROWS = 100_000  # Tuning looks at a sample of at most this many rows.
