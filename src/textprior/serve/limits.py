"""What one request may cost, and how much may wait. Together they bound the server's memory."""

BODY_BYTES = 10_000_000
BODY_VALUES = 500_000  # parsed, `[],` takes thirty times its bytes
ROWS = 10_000
ROW_CHARACTERS = 1_200_000
FIELD_CHARACTERS = 100_000
EXPLAINED_ROWS = 100
EXPLAINED_ROW_CHARACTERS = 100_000
ANSWER_PROBABILITIES = 1_000_000
ANSWER_BYTES = 64_000_000

SMALL_BYTES = 32_000  # a body up to this is parsed at once, and never waits for a large one
WAITING_BYTES = 100_000_000  # of the larger bodies
WAITING_PREDICTIONS = 1_000
WAITING_EXPLANATIONS = 64

HEAD_BYTES = 65_536
STALL_SECONDS = 10
IDLE_SECONDS = 620  # longer than load balancers hold an idle connection, so that they close it
SLOWEST_BYTES_A_SECOND = 10_000
SHUTDOWN_SECONDS = 25
