"""Prints one user's list as JSON, through the C++ loader and session that TF Serving is built on.

Arguments: TensorFlow's library, a version's folder, a user id, k, and three tensor names (user_id,
k, item_ids). It imports only the standard library.
"""

import ctypes
import json
import os
import sys
from ctypes import byref, c_char_p, c_int, c_int32, c_int64, c_size_t, c_void_p

INT32, STRING, STRING_BYTES = 3, 7, 24


class Output(ctypes.Structure):
    _fields_ = (("operation", c_void_p), ("index", c_int))


def main(library, folder, user, k, *names):
    tensorflow = ctypes.CDLL(library)

    def call(name, *arguments):
        function = getattr(tensorflow, f"TF_{name}")
        function.restype = c_void_p
        return c_void_p(function(*arguments))

    def checked(name, *arguments):
        result = call(name, *arguments, status := call("NewStatus"))
        if message := ctypes.string_at(call("Message", status)):
            sys.exit(message.decode())
        return result

    def output(name):
        operation, index = name.split(":")
        return Output(call("GraphOperationByName", graph, operation.encode()), int(index))

    def one_element(dtype, size):
        tensor = call("AllocateTensor", dtype, byref(c_int64(1)), 1, c_size_t(size))
        return tensor, call("TensorData", tensor)

    graph, tags = call("NewGraph"), byref(c_char_p(b"serve"))
    where = call("NewSessionOptions"), None, os.fsencode(folder), tags, 1
    session = checked("LoadSessionFromSavedModel", *where, graph, None)

    (users, text), (ks, number) = one_element(STRING, STRING_BYTES), one_element(INT32, 4)
    call("StringInit", text)
    call("StringCopy", text, user.encode(), c_size_t(len(user.encode())))
    c_int32.from_address(number.value).value = int(k)
    feeds = (Output * 2)(*map(output, names[:2])), (c_void_p * 2)(users, ks), 2
    fetches = byref(output(names[2])), byref(items := c_void_p()), 1
    checked("SessionRun", session, None, *feeds, *fetches, None, 0, None)

    start = call("TensorData", items).value
    cells = (c_void_p(start + place * STRING_BYTES) for place in range(int(k)))
    found = (
        ctypes.string_at(call("StringGetDataPointer", cell), call("StringGetSize", cell).value)
        for cell in cells
    )
    print(json.dumps([id_.decode() for id_ in found]))


if __name__ == "__main__":
    main(*sys.argv[1:])
