"""A client for TF Serving and `tfbivae serve`, with the tables that `Recommender` returns."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import grpc
import numpy as np
import pandas as pd
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from tfbivae.data.ids import normalise
from tfbivae.errors import ServingError
from tfbivae.evaluation.ranking import checked_k
from tfbivae.export.messages import decode, predict_request
from tfbivae.export.protocol import EXCLUDING, LENGTHS_OF, MODEL_NAME, PORT

# One request stays below all of these, and so well below gRPC's usual limit of 4 MiB.
_ROWS = 256
_CELLS = 2**16
_BYTES = 2**21

_CURES = {
    grpc.StatusCode.UNAVAILABLE: "Check the address, the TLS settings, and that the server is up.",
    grpc.StatusCode.DEADLINE_EXCEEDED: "Pass a longer timeout.",
    grpc.StatusCode.NOT_FOUND: "Check the client's name and version.",
    grpc.StatusCode.UNAUTHENTICATED: "Check the credentials and metadata.",
}


class Client:
    """Asks a server for lists. It may be shared between threads.

    `timeout` is each request's deadline in seconds. `credentials` turn on TLS, and `metadata` is
    sent with every request. `version` pins one version; by default the newest answers.
    """

    def __init__(
        self,
        address: str = f"127.0.0.1:{PORT}",
        *,
        name: str = MODEL_NAME,
        version: int | None = None,
        timeout: float | None = 30.0,
        credentials: grpc.ChannelCredentials | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> None:
        self.address, self.name, self.version, self.timeout = address, name, version, timeout
        self._metadata = tuple((key.lower(), value) for key, value in (metadata or {}).items())
        options = [("grpc.max_receive_message_length", -1)]  # one list can be a whole catalogue
        self._channel = (
            grpc.insecure_channel(address, options)
            if credentials is None
            else grpc.secure_channel(address, credentials, options)
        )
        self._stub = PredictionServiceStub(self._channel)

    def recommend(self, users: Any, k: int = 10, *, deny: Any = None) -> pd.DataFrame:
        """The best items for one user or many: columns user, item, rank, score, source."""
        users, k = normalise(users), checked_k(k)
        return self._lists("serving_default", users, {"user_id": users.tolist()}, k, deny)

    def recommend_from_history(
        self, history: Any, k: int = 10, *, deny: Any = None
    ) -> pd.DataFrame:
        """The best items for a list of item ids, or for each list in a dict."""
        k = checked_k(k)
        named = history if isinstance(history, Mapping) else {"": history}
        inputs = {"item_ids": [normalise(items).tolist() for items in named.values()]}
        return self._lists("from_history", normalise(named), inputs, k, deny, source="history")

    def rank(self, users: Any, items: Any, *, deny: Any = None) -> pd.DataFrame:
        """The known ones of `items`, seen or not, in each user's order."""
        users = normalise(users)
        inputs = {"user_id": users.tolist(), "item_ids": [normalise(items).tolist()] * len(users)}
        return self._lists("rank", users, inputs, None, deny)

    def similar_items(self, items: Any, k: int = 10, *, deny: Any = None) -> pd.DataFrame:
        """The nearest items by cosine: columns item, similar_item, rank, score, source."""
        items, k = normalise(items), checked_k(k)
        lists = self._lists("similar_items", items, {"item_id": items.tolist()}, k, deny)
        return lists.rename(columns={"user": "item", "item": "similar_item"})

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _lists(
        self,
        signature: str,
        names: pd.Index,
        inputs: dict[str, list],
        k: int | None,
        deny: Any,
        source: str = "model",
    ) -> pd.DataFrame:
        """One table from as many requests as it takes. Each input has one element for each name."""
        if deny is not None:
            signature += EXCLUDING
            inputs["exclude_ids"] = [normalise(deny).tolist()] * len(names)
        parts = list(_parts(list(inputs.values()), k or 0))
        if k is not None:
            inputs["k"] = [k] * len(names)
        replies = [
            self._predict(signature, {name: values[part] for name, values in inputs.items()})
            for part in parts
        ]

        def joined(output: str, dtype: type) -> np.ndarray:
            return np.concatenate(
                [np.empty(0, dtype), *(r[output] for r in replies if output in r)]
            )

        if ignored := joined("ignored", int).sum():
            warnings.warn(f"Ignored {ignored:,} unknown item(s) in the history", stacklevel=3)
        count = joined("count", int)
        row = np.repeat(np.arange(len(names)), count)
        return pd.DataFrame(
            {
                "user": names.take(row),
                "item": pd.Index([id_.decode() for id_ in joined("item_ids", object)], dtype=str),
                "rank": np.arange(len(row)) - (np.cumsum(count) - count)[row] + 1,
                "score": joined("scores", np.float32),
                "source": pd.Index(["popular", source]).take(joined("known", int)[row]),
            }
        )

    def _predict(self, signature: str, inputs: dict[str, list]) -> dict[str, np.ndarray]:
        """One request's outputs, with its lists laid end to end."""
        for ids, lengths in LENGTHS_OF.items():
            if ids in inputs:
                inputs[lengths] = [len(row) for row in inputs[ids]]
                width = max(1, *inputs[lengths])  # TF Serving's batching cannot pad a width of 0
                inputs[ids] = [row + [""] * (width - len(row)) for row in inputs[ids]]
        request = predict_request(signature, inputs, self.name)
        if self.version is not None:
            request.model_spec.version.value = self.version
        try:
            response = self._stub.Predict(request, timeout=self.timeout, metadata=self._metadata)
        except grpc.RpcError as error:
            code, details = error.code(), str(error.details()).rstrip(".")
            message = f"{self.address}: {code.name}: {details}. {_CURES.get(code, '')}"
            raise ServingError(message.strip()) from error
        outputs = {name: decode(name, tensor) for name, tensor in response.outputs.items()}
        filled = np.arange(outputs["scores"].shape[1]) < outputs["count"][:, None]
        return outputs | {name: outputs[name][filled] for name in ("item_ids", "scores")}


def _parts(inputs: Sequence[list], k: int) -> Iterator[slice]:
    """Consecutive rows that fit one request, counting the padding up to its longest row."""
    start = width = size = 0
    for end, row in enumerate(zip(*inputs, strict=True)):
        ids = [id_ for value in row for id_ in ([value] if isinstance(value, str) else value)]
        row_size = len("".join(ids).encode())
        width, size, rows = max(width, k, len(ids)), size + row_size, end - start + 1
        if rows > 1 and (rows > _ROWS or rows * width > _CELLS or size > _BYTES):
            yield slice(start, end)
            start, width, size = end, max(k, len(ids)), row_size
    if start < len(inputs[0]):
        yield slice(start, None)
