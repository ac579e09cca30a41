"""Time the compiled epoch of the paper preset on a GPU machine that has JAX and no TensorFlow.

    python benchmarks/stablehlo.py write FOLDER --data DATA    # where TensorFlow is
    python benchmarks/stablehlo.py time FOLDER                 # where JAX is

This runs the program that TensorFlow compiles through JAX's build of XLA. It does not exercise
TensorFlow's own GPU runtime. Where TensorFlow sees the GPU, use speed.py instead.
"""

import argparse
import re
import timeit
from pathlib import Path

import numpy as np


def compiled_epoch(model):
    """The epoch as a function, as StableHLO, and the tensors or variables that are its inputs."""
    import tensorflow as tf

    from tfbivae.training.loop import Loop

    loop = Loop(model)
    epoch = tf.function(
        lambda: (loop._both_blocks(), model.users.means.value + 0), jit_compile=True
    )
    traced = epoch.get_concrete_function()
    program = epoch.experimental_get_compiler_ir()(stage="stablehlo")
    # Inputs must outlive a run to be used again, and StableHLO has no copy operation.
    program = re.sub(r"mhlo.input_output_alias = \[.*\], (?=mhlo.is_dynamic)", "", program)
    program = re.sub(r'"?mhlo\.copy"?', "stablehlo.convert", program)
    variables = {id(variable.handle): variable for variable in traced.variables}
    return epoch, program, [variables.get(id(t), t) for t in traced.captured_inputs]


def write(folder: Path, data: str) -> None:
    from tfbivae.api import prepare

    epoch, program, inputs = compiled_epoch(prepare(data, preset="paper").build())
    folder.mkdir(parents=True)
    (folder / "epoch.mlir").write_text(program)
    np.savez_compressed(folder / "epoch.npz", *(tensor.numpy() for tensor in inputs))
    np.savez(folder / "cpu.npz", *epoch())


def time(folder: Path) -> None:
    import jax.extend

    jax.config.update("jax_enable_x64", True)
    backend = jax.extend.backend.get_backend()
    program = backend.compile_and_load((folder / "epoch.mlir").read_text(), backend.devices()[:1])
    inputs = jax.device_put(list(np.load(folder / "epoch.npz").values()))
    for name, ours, cpu in zip(
        ("loss", "means"),
        program.execute(inputs),
        np.load(folder / "cpu.npz").values(),
        strict=False,
    ):
        print(f"{name}: {np.linalg.norm(ours - cpu) / np.linalg.norm(cpu):.3%} from the CPU's")
    seconds = timeit.repeat(lambda: jax.block_until_ready(program.execute(inputs)), number=1)
    print(f"{backend.devices()[0].device_kind}: {np.median(seconds):.5f} s an epoch")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("step", choices=("write", "time"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--data")
    args = parser.parse_args()
    if args.step == "write":
        write(args.folder, args.data)
    else:
        time(args.folder)


if __name__ == "__main__":
    main()
