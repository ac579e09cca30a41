"""TF Serving's gRPC protocol from a Python process, for where there is no Docker."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import grpc
from google.protobuf.message import DecodeError
from tensorflow_serving.apis import get_model_metadata_pb2 as metadata_pb2
from tensorflow_serving.apis import get_model_status_pb2 as status_pb2
from tensorflow_serving.apis.model_pb2 import ModelSpec
from tensorflow_serving.apis.predict_pb2 import PredictRequest, PredictResponse

from tfbivae.errors import InputError, ServingError
from tfbivae.export.protocol import MAX_MESSAGE_BYTES, MODEL_NAME, PORT
from tfbivae.export.servable import UnknownSignatureError
from tfbivae.export.versions import Loaded, Versions

_THREADS = 8
_MAX_WAITING = 256  # requests; further ones get RESOURCE_EXHAUSTED
_POLL_SECONDS = 0.5


class NotServedError(InputError):
    """A request for another model or version."""


_CODES = {
    NotServedError: grpc.StatusCode.NOT_FOUND,
    UnknownSignatureError: grpc.StatusCode.FAILED_PRECONDITION,
}


class Server:
    """Serves the newest version in a folder from background threads, until `close`.

    Port 0 picks a free port; `address` is where to connect.
    """

    def __init__(
        self,
        directory: str | os.PathLike[str],
        port: int = PORT,
        host: str = "127.0.0.1",
        name: str = MODEL_NAME,
    ) -> None:
        if not 0 <= port < 2**16:
            raise InputError(f"--port must be from 0 to 65535, not {port}.")
        self.name = name
        self._versions = Versions(Path(directory).expanduser())
        self._grpc = grpc.server(
            ThreadPoolExecutor(_THREADS),
            self._services(),
            # By default a second server on one port would silently take half of the requests.
            options=[
                ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
                ("grpc.so_reuseport", 0),
            ],
            maximum_concurrent_rpcs=_MAX_WAITING,
        )
        host = f"[{host.strip('[]')}]" if ":" in host else host
        try:
            self.address = f"{host}:{self._grpc.add_insecure_port(f'{host}:{port}')}"
        except RuntimeError:
            raise ServingError(
                f"{host}:{port}: cannot listen there. It may be in use: pass another --port."
            ) from None
        self._closed = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()
        self._grpc.start()

    @property
    def version(self) -> int:
        """The version that answers now."""
        return self._versions.current.number

    def wait(self) -> None:
        """Block until the server is closed."""
        self._closed.wait()

    def close(self) -> None:
        """Stop, giving the requests under way a few seconds to finish."""
        self._closed.set()
        self._grpc.stop(grace=5).wait()
        self._watcher.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _watch(self) -> None:
        while not self._closed.wait(_POLL_SECONDS):
            self._versions.refresh()

    def _services(self) -> list[grpc.GenericRpcHandler]:
        services = {
            "tensorflow.serving.PredictionService": {
                "Predict": _method(PredictRequest, self._predict),
                "GetModelMetadata": _method(metadata_pb2.GetModelMetadataRequest, self._metadata),
            },
            "tensorflow.serving.ModelService": {
                "GetModelStatus": _method(status_pb2.GetModelStatusRequest, self._status),
            },
        }
        return [grpc.method_handlers_generic_handler(*service) for service in services.items()]

    def _predict(self, request: PredictRequest) -> PredictResponse:
        loaded = self._find(request.model_spec)
        response = loaded.servable(request)
        response.model_spec.name, response.model_spec.version.value = self.name, loaded.number
        return response

    def _metadata(self, request: Any) -> metadata_pb2.GetModelMetadataResponse:
        if set(request.metadata_field) != {"signature_def"}:
            raise InputError('metadata_field must be ["signature_def"].')
        loaded = self._find(request.model_spec)
        spec = ModelSpec(name=self.name, version={"value": loaded.number})
        response = metadata_pb2.GetModelMetadataResponse(model_spec=spec)
        signatures = metadata_pb2.SignatureDefMap(signature_def=dict(loaded.servable.signatures))
        response.metadata["signature_def"].Pack(signatures)
        return response

    def _status(self, request: Any) -> status_pb2.GetModelStatusResponse:
        states: dict[int, dict] = {
            number: {"state": "END", "status": {"error_code": "UNKNOWN", "error_message": cause}}
            for number, cause in self._versions.failures.copy().items()
        }
        states[self.version] = {"state": "AVAILABLE", "status": {}}
        numbers = self._asked_for(request.model_spec, list(states))
        return status_pb2.GetModelStatusResponse(
            model_version_status=[{"version": number, **states[number]} for number in numbers]
        )

    def _find(self, spec: ModelSpec) -> Loaded:
        loaded = self._versions.current
        self._asked_for(spec, [loaded.number])
        return loaded

    def _asked_for(self, spec: ModelSpec, numbers: list[int]) -> list[int]:
        """Which of these versions a request means."""
        if not spec.name:
            raise InputError(f"the request names no model. Set model_spec.name to {self.name!r}.")
        if spec.version_label:
            raise InputError("this server has no version labels. Ask by number, or for none.")
        if spec.name != self.name:
            raise NotServedError(f"the model here is {self.name!r}, not {spec.name!r:.80}.")
        if not spec.HasField("version"):
            return sorted(numbers, reverse=True)
        if spec.version.value not in numbers:
            raise NotServedError(f"version {self.version} is served, not {spec.version.value}.")
        return [spec.version.value]


def _method(request_type: Any, answer: Callable[[Any], Any]) -> grpc.RpcMethodHandler:
    """A handler that turns faults in the request into status codes."""

    def handle(message: bytes, context: grpc.ServicerContext) -> bytes:
        try:
            return answer(request_type.FromString(message)).SerializeToString()
        except (DecodeError, InputError) as error:
            context.abort(_CODES.get(type(error), grpc.StatusCode.INVALID_ARGUMENT), str(error))
            raise

    return grpc.unary_unary_rpc_method_handler(handle)
