"""The names and limits that the exported graph, the server and the client share."""

MODEL_NAME = "tfbivae"
PORT = 8500

EXCLUDING = "_excluding"
"""The suffix of each signature's sibling, which also takes items to leave out.

An input with a default would not do: a default has one shape, and TF Serving's batching refuses a
request whose inputs differ in their first dimension.
"""

LENGTHS_OF = {"item_ids": "lengths", "exclude_ids": "exclude_lengths"}

MAX_ROWS = 4096
MAX_CELLS = 2**21  # ids in one input, or in one reply
MAX_MESSAGE_BYTES = 2**24  # of one request to `tfbivae serve`

WARM_UP_FILE = "assets.extra/tf_serving_warmup_requests"
