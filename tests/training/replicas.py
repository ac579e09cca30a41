"""What test_distribution.py compares between strategies, each of which needs a new process.

python replicas.py DATA OUT DEVICES
"""

import sys

import numpy as np
import tensorflow as tf

import tfbivae
from tfbivae import api
from tfbivae.models.bivae import Step
from tfbivae.training.loop import Loop
from tfbivae.training.schedule import train

# Between them: both presets, both table optimizers, exact and sampled zeros, and every prior but
# the standard Gaussian, under which test_resuming.py trains. Batches do not divide evenly.
CASES = {
    "paper": {"user_prior": "vamp", "item_prior": "hprior", "learning_rate": 0.01, "epochs": 40},
    "default": {"user_prior": "mixture", "item_prior": "cap", "sampled_columns": 64},
}


def first_step(model, block):
    """The loss of one step, and the optimizers' first moments: a tenth of the gradients."""
    strategy = model.distribute_strategy

    @tf.function(autograph=False)
    def run():
        strategy.run(block.begin)
        logs = strategy.run(model.train_step, (Step(block, tf.constant(1), block.shards),))
        return strategy.reduce("SUM", logs["loss"], None)

    loss = run().numpy()
    moments = [v for v in block.optimizer_variables if "momentum" in v.path]
    table = block.side.table  # row updates keep no first moment, so their result is compared
    return [loss, *(variable.numpy() for variable in moments + table.weights * (not table.dense))]


def measure(path, devices):
    data, _, test = tfbivae.random_split(tfbivae.read_interactions(path), seed=0)
    vectors = np.random.default_rng(0).standard_normal((len(data.compact().items), 8), np.float32)
    results, strategy = {}, None
    for preset, changes in CASES.items():
        options = {"preset": preset, "dimensions": 8, "batch_size": 101} | changes
        job = api.prepare(data, devices=devices, strategy=strategy, **options)
        job.parts["item_features"], strategy = vectors / 10, job.strategy
        model = job.build()
        steps = [array for block in model.blocks for array in first_step(model, block)]
        results |= {f"{preset}.step.{number}": array for number, array in enumerate(steps)}
        model.reset(job.settings)
        report = tfbivae.evaluate(api.to_recommender(model, train(Loop(model))), test, 50)
        results[f"{preset}.ndcg"] = report["ndcg@50"], report.as_dict()["popularity"]["ndcg@50"]
        copies = [strategy.experimental_local_results(weight.value) for weight in model.weights]
        results[f"{preset}.weights"] = [
            np.concatenate([np.ravel(copy) for copy in replica])
            for replica in zip(*copies, strict=True)
        ]
    return results


if __name__ == "__main__":
    np.savez(sys.argv[2], **measure(sys.argv[1], int(sys.argv[3])))
